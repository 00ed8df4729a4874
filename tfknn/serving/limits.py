"""Bounds the memory and the time that clients can take."""

import asyncio
import dataclasses
import gzip
import io
import zlib

from starlette.exceptions import HTTPException
from starlette.requests import Request

from tfknn.errors import InputError

MAX_BODY_BYTES = 64 * 2**20
MAX_HEAD_BYTES = 2**20
MAX_OUTPUT_VALUES = 16_000_000
# What all the requests under way may hold together.
BUDGET_BYTES = 256 * 2**20
BUDGET_REQUESTS = 1024
# A transfer has this long, and more for each byte that it moves.
TRANSFER_SECONDS = 20.0
SLOWEST_BYTES_PER_SECOND = 100_000

_BYTES_PER_OUTPUT_VALUE = 12
_UNPACK_BYTES = 2**18


@dataclasses.dataclass
class Usage:
    """What the requests under way hold together."""

    requests: int = 0
    bytes: int = 0


class Reservation:
    """One request's part of the budget, held from its first byte in to its last byte out."""

    def __init__(self, total: Usage) -> None:
        self._total = total
        self._held = Usage()

    def add(self, size: int, requests: int = 0) -> None:
        """Reserves more, or refuses the request with status 429."""
        total = self._total
        if total.requests + requests > BUDGET_REQUESTS or total.bytes + size > BUDGET_BYTES:
            raise HTTPException(429, "the server is busy; try again soon", {"Retry-After": "1"})
        for usage in (self._held, total):
            usage.requests += requests
            usage.bytes += size

    def release(self) -> None:
        """Gives back all that was reserved."""
        self._total.requests -= self._held.requests
        self._total.bytes -= self._held.bytes


async def read_body(request: Request) -> bytes:
    """The body of a request, unpacked if it is gzipped, and reserved as it arrives."""
    reservation: Reservation = request.scope["reservation"]
    encoding = request.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise HTTPException(415, "the Content-Encoding must be gzip or none")
    _check_body_size(int(request.headers.get("content-length", 0)))
    chunks, size, start = [], 0, asyncio.get_running_loop().time()
    try:
        async with asyncio.timeout(TRANSFER_SECONDS) as timeout:
            async for chunk in request.stream():
                size += len(chunk)
                _check_body_size(size)
                reservation.add(len(chunk))
                chunks.append(chunk)
                if size > SLOWEST_BYTES_PER_SECOND:
                    timeout.reschedule(start + time_allowed(size))
    except TimeoutError:
        raise HTTPException(408, "the body arrived too slowly", {"Connection": "close"}) from None
    # Counted only now, so that stalled clients do not use up the places.
    reservation.add(0, requests=1)
    body = b"".join(chunks)
    return await _gunzip(body, reservation) if encoding.endswith("gzip") else body


def reserve_output(request: Request, values: int) -> None:
    """Reserves room for an answer of so many values, before it is worked out."""
    if values > MAX_OUTPUT_VALUES:
        raise InputError(
            f"the answer would hold {values:,} values and the limit is {MAX_OUTPUT_VALUES:,};"
            " send fewer rows, ask for a smaller k, or use the label_only signature"
        )
    request.scope["reservation"].add(values * _BYTES_PER_OUTPUT_VALUE)


def time_allowed(size: int) -> float:
    """The seconds in which a client must send or read so many bytes."""
    return TRANSFER_SECONDS + size / SLOWEST_BYTES_PER_SECOND


async def _gunzip(body: bytes, reservation: Reservation) -> bytes:
    chunks, size = [], 0
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            while chunk := file.read(_UNPACK_BYTES):
                size += len(chunk)
                _check_body_size(size, " when unpacked")
                reservation.add(len(chunk))
                chunks.append(chunk)
                await asyncio.sleep(0)  # Lets other requests run.
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the Content-Encoding is gzip, but the body is not: {error}") from None
    return b"".join(chunks)


def _check_body_size(size: int, when: str = "") -> None:
    if size > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES >> 20} MiB{when}"
        raise HTTPException(413, f"the body is over {limit}; send fewer or smaller examples")
