"""Runs model calls off the event loop, and merges those that wait at the same time into one."""

import asyncio
import collections
import contextlib
import dataclasses
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tfknn.errors import InputError
from tfknn.serving.saved_model import Arrays, Signature

# Past this, a larger batch is hardly cheaper for each row, and its first request waits longer.
MAX_MERGED_ROWS = 256


@dataclasses.dataclass(eq=False)
class _Call:
    signature: Signature
    inputs: Arrays
    rows: int
    kind: Hashable  # Calls of one kind can be merged. None merges with nothing.
    result: asyncio.Future[Arrays]


class Runner:
    """Calls signatures. No call is held back to wait for companions."""

    def __init__(self) -> None:
        self._waiting: collections.deque[_Call] = collections.deque()
        # Large calls have a thread of their own, so that small ones do not queue behind them.
        self._small = ThreadPoolExecutor(1, "tfknn-small-calls")
        self._large = ThreadPoolExecutor(1, "tfknn-large-calls")

    async def run(self, signature: Signature, inputs: Arrays) -> Arrays:
        """The signature's outputs for these inputs, or its refusal, just as if called alone."""
        loop = asyncio.get_running_loop()
        rows = max((len(array) for array in inputs.values() if array.ndim), default=1)
        if rows > MAX_MERGED_ROWS:
            return await loop.run_in_executor(self._large, signature, inputs)
        call = _Call(signature, inputs, rows, _kind(signature, inputs), loop.create_future())
        self._waiting.append(call)
        self._small.submit(self._run_next, loop)
        return await call.result

    def close(self) -> None:
        """Drops the calls that have not begun, and waits for those that have."""
        self._small.shutdown(cancel_futures=True)
        self._large.shutdown(cancel_futures=True)

    def _run_next(self, loop: asyncio.AbstractEventLoop) -> None:
        if not self._waiting:  # An earlier turn took this turn's call along.
            return
        calls = [self._waiting.popleft()]
        room = MAX_MERGED_ROWS - calls[0].rows
        for call in self._waiting.copy() if calls[0].kind else ():
            if call.kind == calls[0].kind and call.rows <= room:
                room -= call.rows
                calls.append(call)
                self._waiting.remove(call)
        loop.call_soon_threadsafe(_deliver, calls, _outcomes(calls))


def _kind(signature: Signature, inputs: Arrays) -> Hashable:
    if signature.values_per_row and len(inputs) == 1 and inputs["inputs"].ndim > 1:
        return signature, inputs["inputs"].shape[1:]
    return None


def _outcomes(calls: list[_Call]) -> list[Arrays | Exception]:
    if len(calls) > 1:
        # One bad request must not fail the others: on any failure each is run alone.
        with contextlib.suppress(Exception):
            return list(_run_merged(calls))
    return [_run_alone(call) for call in calls]


def _run_merged(calls: list[_Call]) -> list[Arrays]:
    batch = np.concatenate([call.inputs["inputs"] for call in calls])
    outputs = calls[0].signature({"inputs": batch})
    if any(len(array) != len(batch) for array in outputs.values()):
        raise InputError("the rows were not read as a batch")
    ends = np.cumsum([call.rows for call in calls]).tolist()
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
