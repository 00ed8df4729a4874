"""Decides where each call runs: small calls are batched dynamically, and large ones are split."""

import asyncio
import contextlib
import dataclasses
import os
import threading
import time
import weakref
from collections.abc import Hashable

import numpy as np

from tfknn.errors import InputError
from tfknn.serving.signature import Arrays, Signature
from tfknn.serving.workers import Workers

# Past this, a larger batch is hardly cheaper for each row, and its first request waits longer.
MAX_BATCH_ROWS = 256
# A call with a larger answer is large whatever its rows, since a high k makes a search slow.
MAX_BATCH_VALUES = 2**15
# A large call runs in chunks, so that large calls take turns and a shutdown need not wait.
CHUNK_ROWS = 1024
CHUNK_VALUES = 2**18

# A lone call that is this quick runs on the event loop, which saves two switches of thread.
_QUICK_SECONDS = 0.005
# Fewer waiting rows than this do better to join the next batch than to take another core.
_PARALLEL_BATCH_ROWS = 64
_THREADS = 4


@dataclasses.dataclass(eq=False)
class _Call:
    signature: Signature
    inputs: Arrays
    rows: int
    key: Hashable  # Calls with equal keys can share a batch.
    result: asyncio.Future[Arrays]


class Scheduler:
    """Runs calls. None is held back to wait for a fuller batch."""

    def __init__(self, workers: Workers) -> None:
        self._lock = threading.Lock()  # For the next two.
        self._waiting: list[_Call] = []
        self._running_batches = 0
        self._open_calls = 0
        # The rows in a signature's last batch if that was quick, and else 0.
        self._quick_rows: weakref.WeakKeyDictionary[Signature, int] = weakref.WeakKeyDictionary()
        self._batches = workers.pool("batches", min(os.cpu_count() or 1, _THREADS))
        self._unbatched = workers.pool("unbatched", _THREADS)
        self._large = workers.pool("large-calls")

    async def run(self, signature: Signature, inputs: Arrays) -> Arrays:
        """The signature's outputs for these inputs, or its refusal, just as if called alone."""
        rows, values = signature.rows(inputs), signature.output_values(inputs)
        self._open_calls += 1
        try:
            if rows > MAX_BATCH_ROWS or values > MAX_BATCH_VALUES:
                return await self._run_in_chunks(signature, inputs, rows, values)
            if signature.k_input or not _has_independent_rows(signature, inputs, rows):
                return await self._unbatched.run(signature, inputs)
            return await self._run_in_batch(signature, inputs, rows)
        finally:
            self._open_calls -= 1

    async def _run_in_batch(self, signature: Signature, inputs: Arrays, rows: int) -> Arrays:
        loop = asyncio.get_running_loop()
        key = signature, *(array.shape[1:] for array in inputs.values())
        call = _Call(signature, inputs, rows, key, loop.create_future())
        quick = self._open_calls == 1 and rows <= self._quick_rows.get(signature, 0)
        if quick:
            await asyncio.sleep(0)  # Lets requests that arrived with this one be counted.
        if quick and self._open_calls == 1:
            _deliver([call], self._timed_outcomes([call]))
        else:
            with self._lock:
                self._waiting.append(call)
            self._batches.submit(self._run_batches, loop)
        return await call.result

    async def _run_in_chunks(
        self, signature: Signature, inputs: Arrays, rows: int, values: int
    ) -> Arrays:
        if not _has_independent_rows(signature, inputs, rows):
            return await self._large.run(signature, inputs)
        size = min(max(CHUNK_VALUES * rows // values, 1), CHUNK_ROWS)
        chunks = []
        for start in range(0, rows, size):
            chunk = {n: a[start : start + size] for n, a in signature.row_inputs(inputs).items()}
            try:
                chunks.append(await self._large.run(signature, inputs | chunk))
            except InputError as error:  # It may name a row by its number in the chunk.
                raise (
                    InputError(f"counting from row {start}: {error}") if start else error
                ) from None
        return await self._large.run(_concatenate, chunks)

    def _run_batches(self, loop: asyncio.AbstractEventLoop) -> None:
        while calls := self._take_batch():
            outcomes = self._timed_outcomes(calls)
            with self._lock:
                self._running_batches -= 1
            loop.call_soon_threadsafe(_deliver, calls, outcomes)

    def _take_batch(self) -> list[_Call]:
        """The oldest waiting call, with those that fit beside it; or none for now."""
        with self._lock:
            least = _PARALLEL_BATCH_ROWS if self._running_batches else 1
            if sum(call.rows for call in self._waiting) < least:
                return []
            key, room, calls, left = self._waiting[0].key, MAX_BATCH_ROWS, [], []
            for call in self._waiting:
                if call.key == key and call.rows <= room:
                    room -= call.rows
                    calls.append(call)
                else:
                    left.append(call)
            self._waiting = left
            self._running_batches += 1
            return calls

    def _timed_outcomes(self, calls: list[_Call]) -> list[Arrays | Exception]:
        start = time.perf_counter()
        outcomes = _outcomes(calls)
        # A refusal is quick too, but says nothing of the search.
        quick = time.perf_counter() - start < _QUICK_SECONDS and isinstance(outcomes[0], dict)
        self._quick_rows[calls[0].signature] = sum(call.rows for call in calls) if quick else 0
        return outcomes


def _has_independent_rows(signature: Signature, inputs: Arrays, rows: int) -> bool:
    """Whether each input is a batch of `rows` rows that do not affect each other."""
    # A flat list is a batch for a table's column, but is one example without its batch axis.
    least_rank = 1 if signature.keyed else 2
    return signature.values_per_row is not None and all(
        array.ndim >= least_rank and len(array) == rows
        for array in signature.row_inputs(inputs).values()
    )


def _concatenate(chunks: list[Arrays]) -> Arrays:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _outcomes(calls: list[_Call]) -> list[Arrays | Exception]:
    if len(calls) > 1:
        # One bad request must not fail the others: on any failure each is run alone.
        with contextlib.suppress(Exception):
            return list(_run_batch(calls))
    return [_run_alone(call) for call in calls]


def _run_batch(calls: list[_Call]) -> list[Arrays]:
    outputs = calls[0].signature(_concatenate([call.inputs for call in calls]))
    ends = np.cumsum([call.rows for call in calls]).tolist()
    if any(len(array) != ends[-1] for array in outputs.values()):
        raise InputError("the rows were not read as a batch")
    return [
        {name: array[end - call.rows : end] for name, array in outputs.items()}
        for call, end in zip(calls, ends, strict=True)
    ]


def _run_alone(call: _Call) -> Arrays | Exception:
    try:
        return call.signature(call.inputs)
    except Exception as error:
        return error


def _deliver(calls: list[_Call], outcomes: list[Arrays | Exception]) -> None:
    for call, outcome in zip(calls, outcomes, strict=True):
        if call.result.cancelled():
            continue
        if isinstance(outcome, Exception):
            call.result.set_exception(outcome)
        else:
            call.result.set_result(outcome)
