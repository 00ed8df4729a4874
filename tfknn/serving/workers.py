"""Threads that keep slow work off the event loop."""

import asyncio
import concurrent.futures
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Job = tuple[concurrent.futures.Future[Any], Callable[..., Any], tuple[Any, ...]]


class Workers:
    """Named pools of daemon threads.

    Python waits for a ThreadPoolExecutor as it exits, so one long call would keep the process up.
    """

    def __init__(self) -> None:
        self._threads: list[tuple[threading.Thread, Pool]] = []

    def pool(self, name: str, threads: int = 1) -> "Pool":
        """Starts a pool."""
        pool = Pool()
        for _ in range(threads):
            thread = threading.Thread(target=pool.work, name=f"tfknn-{name}", daemon=True)
            thread.start()
            self._threads.append((thread, pool))
        return pool

    def close(self, seconds: float) -> None:
        """Ends the threads. Those that are still busy after `seconds` end when their job does."""
        deadline = time.monotonic() + seconds
        for _, pool in self._threads:
            pool.jobs.put(None)
        for thread, _ in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))


class Pool:
    """A queue of jobs, which run in the order in which they came."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()

    def submit(
        self, function: Callable[..., _Result], *arguments: Any
    ) -> concurrent.futures.Future[_Result]:
        """Queues a call."""
        future: concurrent.futures.Future[_Result] = concurrent.futures.Future()
        self.jobs.put((future, function, arguments))
        return future

    async def run(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Queues a call and waits for it. Cancelling drops the call unless it has begun."""
        return await asyncio.wrap_future(self.submit(function, *arguments))

    def work(self) -> None:
        """Runs jobs until it is given None."""
        while job := self.jobs.get():
            _run(*job)
            del job  # It may hold a version that has since been unloaded.


def _run(
    future: concurrent.futures.Future[Any], function: Callable[..., Any], arguments: tuple[Any, ...]
) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
