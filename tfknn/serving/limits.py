"""Bounds the memory and the time that clients can take."""

import asyncio
import dataclasses
from collections.abc import Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tfknn.errors import InputError

MAX_BODY_BYTES = 64 * 2**20
MAX_HEAD_BYTES = 2**20
MAX_OUTPUT_VALUES = 16_000_000
# What all the requests under way may hold together.
BUDGET_BYTES = 256 * 2**20
BUDGET_REQUESTS = 1024
# A transfer has this long, and more for each byte that it moves.
PATIENCE_SECONDS = 20.0
SLOWEST_BYTES_PER_SECOND = 100_000

_BYTES_PER_OUTPUT_VALUE = 12
_LARGE_RESPONSE_BYTES = 2**16


@dataclasses.dataclass
class _Usage:
    requests: int = 0
    bytes: int = 0


class Budget:
    """Middleware that counts what requests hold, from first byte in to last byte out."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._total = _Usage()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held = _Usage()

        def claim(requests: int, size: int) -> None:
            total = self._total
            if total.requests + requests > BUDGET_REQUESTS or total.bytes + size > BUDGET_BYTES:
                raise HTTPException(429, "the server is busy; try again soon", {"Retry-After": "1"})
            for usage in (held, total):
                usage.requests += requests
                usage.bytes += size

        async def send_and_drain(message: Message) -> None:
            if len(message.get("body", b"")) > _LARGE_RESPONSE_BYTES and "more_body" not in message:
                # Only the next message waits for the client to read this one.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        scope["claim"] = claim
        try:
            await self._app(scope, receive, send_and_drain)
        finally:
            self._total.requests -= held.requests
            self._total.bytes -= held.bytes


async def read_body(request: Request) -> bytes:
    """The body of a request, charged to the budget as it arrives."""
    claim: Callable[[int, int], None] = request.scope["claim"]
    _check_body_size(int(request.headers.get("content-length", 0)))
    chunks, size, start = [], 0, asyncio.get_running_loop().time()
    try:
        async with asyncio.timeout(PATIENCE_SECONDS) as timeout:
            async for chunk in request.stream():
                size += len(chunk)
                _check_body_size(size)
                claim(0, len(chunk))
                chunks.append(chunk)
                if size > SLOWEST_BYTES_PER_SECOND:
                    timeout.reschedule(start + _time_allowed(size))
    except TimeoutError:
        raise HTTPException(408, "the body arrived too slowly", {"Connection": "close"}) from None
    # Counted only now, so that stalled clients do not use up the places.
    claim(1, 0)
    return b"".join(chunks)


def claim_output(request: Request, values: int) -> None:
    """Charges an answer of so many values to the budget, before it is worked out."""
    if values > MAX_OUTPUT_VALUES:
        raise InputError(
            f"the answer would hold {values:,} values and the limit is {MAX_OUTPUT_VALUES:,};"
            " send fewer rows, ask for a smaller k, or use the label_only signature"
        )
    request.scope["claim"](0, values * _BYTES_PER_OUTPUT_VALUE)


class Connection(HttpToolsProtocol):
    """Drops a client whose headers never end or that never reads, which uvicorn would wait for."""

    _timer: asyncio.TimerHandle | None = None
    _head_bytes: int | None = None  # None except while a request's head arrives.

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:  # Its type differs between uvicorn releases.
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("The request's headers are too long.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self.flow.write_paused:  # Sending another request is no excuse for not reading.
            self._stop_timer()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._start_timer()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._start_timer()

    def _start_timer(self) -> None:
        self._stop_timer()
        unsent = self.transport.get_write_buffer_size()
        self._timer = self.loop.call_later(_time_allowed(unsent), self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()


def _time_allowed(size: int) -> float:
    return PATIENCE_SECONDS + size / SLOWEST_BYTES_PER_SECOND


def _check_body_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; send it in parts")
