"""How a call is timed, and how the table shows it."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

HEADER = "| case | tfknn | peer | ratio | target |\n|---|---:|---|---:|---|"

_RUNS = 3
_ENOUGH_SECONDS = 3
_PILOT_SECONDS = 0.3
_LONGEST_SECONDS = 6
_FAR_BEHIND = 1.6

# A way to answer queries, and all the queries in the type that it takes.
Entrant = tuple[Callable[[np.ndarray], Any], np.ndarray]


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


def race(entrants: Mapping[str, Entrant], batch: int) -> dict[str, float]:
    """Each one's least seconds for `batch` queries. They take turns, as a machine's speed drifts.

    The first entrant is tfknn. A peer whose pilot run is far behind another's runs no further.
    """
    if all(batch < len(queries) for _, queries in entrants.values()):
        runs = {name: functools.partial(_median, *each, batch) for name, each in entrants.items()}
        times = {}
    else:
        ours, *peers = entrants
        times = {name: _pilot(*entrants[name]) for name in peers}
        cut = _FAR_BEHIND * min(times.values())
        runs = {ours: functools.partial(_whole, *entrants[ours], 0)} | {
            name: functools.partial(_whole, *entrants[name], times[name])
            for name in peers
            if times[name] < cut
        }
    spent = dict.fromkeys(runs, 0.0)
    results: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(_RUNS):
        for name in [name for name in runs if spent[name] < _ENOUGH_SECONDS]:
            seconds, result = timed(runs[name])
            spent[name] += seconds
            results[name].append(result)
    return times | {name: min(each) for name, each in results.items()}


def _median(ask: Callable[[np.ndarray], Any], queries: np.ndarray, batch: int) -> float:
    times: list[float] = []
    for start in range(0, len(queries) - batch + 1, batch):
        times.append(timed(functools.partial(ask, queries[start : start + batch]))[0])
        if sum(times) > _PILOT_SECONDS and len(times) > 2:
            break
    return float(np.median(times))


def _pilot(ask: Callable[[np.ndarray], Any], queries: np.ndarray) -> float:
    """The seconds for all the queries, from how a few more of them add to a call's fixed cost."""
    count, before = 32, 0.0
    ask(queries[:2])
    while True:
        seconds = timed(functools.partial(ask, queries[:count]))[0]
        if count >= len(queries):
            return seconds
        if before and seconds > _PILOT_SECONDS:
            each = max(seconds - before, seconds / 4) / (count * 3 / 4)
            return Estimate(seconds + each * (len(queries) - count))
        count, before = count * 4, seconds


def _whole(ask: Callable[[np.ndarray], Any], queries: np.ndarray, expected: float) -> float:
    """A long run is cut to some seconds' worth of queries, against which fixed costs are slight."""
    count = round(len(queries) * min(_LONGEST_SECONDS / max(expected, 1e-9), 1))
    seconds = timed(lambda: ask(queries[:count]))[0]
    return seconds if count >= len(queries) else Estimate(seconds * len(queries) / count)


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
    amount, unit = (seconds * 1000, "ms") if seconds < 0.9995 else (seconds, "s")
    text = f"{amount:.3g} {unit}" if amount < 100 else f"{amount:.0f} {unit}"
    return "~" + text if isinstance(seconds, Estimate) else text
