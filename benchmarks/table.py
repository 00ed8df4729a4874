"""How a call is timed, and how the table shows it."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

HEADER = "| case | tfknn | peer | ratio | target |\n|---|---:|---|---:|---|"

_RUNS = 3
_ENOUGH_SECONDS = 9
_LONGEST_SECONDS = 25
_PILOT_SECONDS = 2


class Estimate(float):
    """Seconds that were scaled up from fewer queries."""

    def __add__(self, other: float) -> "Estimate":
        return Estimate(float(self) + other)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds of one call, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call: Callable[[], Any]) -> tuple[float, Any]:
    """The least seconds of three calls, or of fewer if they are long, and the last result."""
    times: list[float] = []
    while len(times) < _RUNS and sum(times) < _ENOUGH_SECONDS:
        result = None  # Two large indexes need not be held at once.
        seconds, result = timed(call)
        times.append(seconds)
    return min(times), result


def query_time(ask: Callable[[np.ndarray], Any], queries: np.ndarray, batch: int) -> float:
    """The seconds to answer `batch` queries: for a small batch, the median over different ones."""
    if batch < len(queries):
        times: list[float] = []
        for start in range(0, len(queries) - batch + 1, batch):
            times.append(timed(lambda start=start: ask(queries[start : start + batch]))[0])
            if len(times) >= _RUNS and sum(times) > _PILOT_SECONDS:
                break
        return float(np.median(times))
    ask(queries[:16])
    for count in (32, 128, 512, 1024):
        seconds = timed(lambda count=count: ask(queries[:count]))[0]
        if seconds > _PILOT_SECONDS and seconds * batch / count > _LONGEST_SECONDS:
            return Estimate(seconds * batch / count)
    return best_time(lambda: ask(queries))[0]


def compare(case: str, ours: float, peers: Mapping[str, float], target: float | None = None) -> str:
    """A row beside the fastest of the peers. The target is the least ratio."""
    peer = min(peers, key=peers.__getitem__)
    ratio = peers[peer] / ours
    verdict = "" if target is None else goal(f"{target:g}x", ratio >= target)
    return row(case, duration(ours), f"{duration(peers[peer])} {peer}", f"{ratio:.2f}x", verdict)


def row(case: str, ours: str, peer: str = "", ratio: str = "", target: str = "") -> str:
    return f"| {case} | {ours} | {peer} | {ratio} | {target} |"


def goal(text: str, met: bool) -> str:
    return text if met else f"{text} **missed**"


def duration(seconds: float) -> str:
    text = f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
    return "~" + text if isinstance(seconds, Estimate) else text
