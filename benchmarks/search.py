"""`tfknn.Index` beside the peers. Its answers are checked against an exhaustive search."""

import functools
import pathlib
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

import tfknn
from benchmarks import GIVEN_ENVIRONMENT, inputs, peers
from benchmarks.inputs import Inputs, Task
from benchmarks.table import best_time, compare, duration, goal, race, row, timed

_CHECKED_QUERIES = 12
_SETTINGS = {
    "the library's defaults": {"TFKNN_LIBRARY_DEFAULTS": "1"},
    "AVX2, no oneDNN": {"XLA_FLAGS": "--xla_cpu_max_isa=AVX2", "TF_ENABLE_ONEDNN_OPTS": "0"},
}


def ready_index(task: Task, metric: str, k: int = 5, **options: int) -> tfknn.Index:
    """An index of a task's examples, with its fastest filter built."""
    index = tfknn.Index(task.examples, metric, **options)
    index.prepare(10**6 // k, k)
    return index


def check(task: Task, index: tfknn.Index, k: int) -> None:
    """Searches for all the queries, and compares some of the answers with SciPy's."""
    picks = np.linspace(0, len(task.queries) - 1, _CHECKED_QUERIES).astype(int)
    queries, numeric = task.queries[picks].astype(float), task.examples.shape[1] - index.categories

    def measure(rows: np.ndarray) -> np.ndarray:
        if index.metric == "dot":
            return -queries @ rows.T
        name = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine"}[index.metric]
        found = cdist(queries[:, :numeric], rows[:, :numeric], name)
        if not index.categories:
            return found
        unequal = (queries[:, None, numeric:] != rows[:, numeric:]).sum(axis=2)
        return (found**index.distance.power + 2 * unequal) ** (1 / index.distance.power)

    true = np.hstack([measure(rows.astype(float)) for rows in np.array_split(task.examples, 100)])
    distances, indices = (part.numpy()[picks] for part in index.search(task.queries, k))
    order = np.argsort(true, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_allclose(distances, np.take_along_axis(true, order, 1), 1e-9, 1e-12)


class Contest:
    """Everyone's index of one task's examples; `only` names the peers, if not all."""

    def __init__(self, task: Task, metric: str, k: int = 5, only: tuple[str, ...] = ()) -> None:
        self._task, self._k = task, k
        self._name = f"{task.name}, {metric.replace('l', 'L')}" + f", k={k}" * (k != 5)
        self._single = task.queries.astype(np.float32)
        seconds, self._index = timed(lambda: ready_index(task, metric, k))
        if task.examples.nbytes < 10**8 and metric == "l1":  # The first build also compiled.
            seconds, self._index = timed(lambda: ready_index(task, metric, k))
        check(task, self._index, k)
        self._built = {"tfknn": (seconds, self._index.search)}
        rows = task.examples.astype(np.float32)
        for name, build in peers.builders(metric).items():
            if name in only or not only:
                self._built[name] = timed(functools.partial(build, rows))
        self._times: dict[int, dict[str, float]] = {}

    def search(self, target: float | None = None, batch: int | None = None) -> str:
        """The row for a search of `batch` queries, or of all, beside the fastest peer."""
        batch = batch or len(self._single)
        case = f"{self._name}, {batch:,} {'query' if batch == 1 else 'queries'}"
        return _row(case, self._time(batch), target)

    def with_build(self, target: float | None = None) -> str:
        """As `search` for all the queries, with everyone's build added."""
        times = self._time(len(self._single))
        totals = {name: seconds + self._built[name][0] for name, seconds in times.items()}
        return _row(f"- with the build ({duration(self._built['tfknn'][0])})", totals, target)

    def _time(self, batch: int) -> dict[str, float]:
        if batch not in self._times:
            entrants = {
                name: (
                    lambda queries, search=search: search(queries, self._k),
                    self._task.queries if name == "tfknn" else self._single,
                )
                for name, (_, search) in self._built.items()
            }
            self._times[batch] = race(entrants, batch)
        return self._times[batch]


def _row(case: str, times: dict[str, float], target: float | None) -> str:
    others = {name: seconds for name, seconds in times.items() if name != "tfknn"}
    return compare(case, times["tfknn"], others, target)


# On wide rows under L1, scikit-learn takes over twenty times as long as these.
_WIDE_L1 = ("intelex", "faiss flat")


def images(given: Inputs) -> Iterator[str]:
    """The headline cases."""
    for task, targets in [(given.fashion, (7, 2.5, 2.5)), (given.mnist, (15, 3, 2.5))]:
        for metric, target in zip(("l1", "l2", "cosine"), targets, strict=True):
            contest = Contest(task, metric, only=_WIDE_L1 if metric == "l1" else ())
            yield contest.search(target)
            yield contest.with_build(3 if metric == "l1" else 2)
            if task is given.fashion and metric != "cosine":
                yield contest.search(batch=1)
                yield contest.search(batch=100)


def sizes(given: Inputs) -> Iterator[str]:
    """Other k, numbers of queries and numbers of rows."""
    task = given.fashion
    yield Contest(task, "l1", k=100, only=_WIDE_L1).search(2)
    yield Contest(task, "l2", k=100).search(2)

    contest = Contest(Task("500 rows", task.examples[:500], task.queries), "l1", only=_WIDE_L1)
    yield from (contest.search(1), contest.with_build(), contest.search(batch=1))

    few, rows = task.queries[:100], task.examples.astype(np.float32)
    build = peers.builders("l2")["scikit-learn"]
    ours = best_time(lambda: tfknn.Index(task.examples, "l2").search(few, 5))[0]
    theirs = best_time(lambda: build(rows)(few.astype(np.float32), 5))[0]
    yield compare("Fashion, L2, 100 queries with the build", ours, {"scikit-learn": theirs}, 1)

    many = np.concatenate([*inputs.shifted_copies(task.examples, 10)])
    contest = Contest(Task("600,000 rows", many, task.queries[:2500]), "l1", only=("intelex",))
    yield from (contest.search(), contest.with_build())


def untuned(given: Inputs) -> Iterator[str]:
    """Data of other kinds, each with its metrics and their targets."""
    cases = [
        (inputs.noise, {"l1": 2.5, "l2": 2}),
        (inputs.counts, {"l1": 2.5}),
        (inputs.embeddings, {"l1": 2.5, "cosine": 2.5, "l2": 2.5}),
        (lambda: given.banking, {"l1": 2.5, "cosine": None}),
        (lambda: inputs.measurements(20), {"l1": 2, "l2": 2}),
        (lambda: inputs.measurements(3), {"l2": 0.5}),
        (lambda: inputs.colour(given.fashion), {"l1": None}),
    ]
    for make, targets in cases:
        if (task := make()) is None:
            continue
        for metric, target in targets.items():
            wide = task.examples.shape[1] > 100
            some = task._replace(queries=task.queries[:2000]) if wide else task
            contest = Contest(some, metric, only=_WIDE_L1 if wide and metric == "l1" else ())
            yield from (contest.search(target), contest.with_build())

    task = inputs.with_categories(1_000_000)
    task = task._replace(queries=task.queries[:1000])
    for metric in ("l1", "l2"):
        build, index = timed(functools.partial(ready_index, task, metric, categories=5))
        check(task, index, 5)
        ours = timed(functools.partial(index.search, task.queries))[0]
        # No peer takes categories, so this one gets the codes as numbers: the same amount of work.
        search = peers.builders(metric)["intelex"](task.examples)
        theirs = timed(functools.partial(search, task.queries, 5))[0]
        case = f"{task.name}, {metric.upper()}, 1,000 queries (build {duration(build)})"
        yield compare(case, ours, {"intelex, codes as numbers": theirs})


def ties(_: Inputs) -> Iterator[str]:
    """The CPU time of searches in which very many rows are about equally near."""
    for metric in ("l1", "l2"):
        seconds = {}
        for name, task in inputs.ties().items():
            index = tfknn.Index(task.examples, metric)
            index.prepare(10**5)
            check(task, index, 5)
            start = time.process_time()
            index.search(task.queries)
            seconds[name] = time.process_time() - start
            ratio = seconds[name] / seconds["ordinary rows"]
            target = "" if name == "ordinary rows" else goal("under 5", ratio < 5)
            case = f"{task.name}, {metric.upper()}, CPU time"
            yield row(case, duration(seconds[name]), "", f"{ratio:.2f} of ordinary", target)


def settings(given: Inputs) -> Iterator[str]:
    """The main cases in new processes with other settings, and the times of their first calls."""
    for name, variables in {"the commands' settings": {}, **_SETTINGS}.items():
        command = [sys.executable, "-m", "benchmarks.search", str(given.folder), name]
        environment = GIVEN_ENVIRONMENT | variables
        yield from subprocess.check_output(command, env=environment, text=True).splitlines()


def _in_new_process(given: Inputs, setting: str) -> Iterator[str]:
    task = given.fashion
    for metric, target in [("l1", 7), ("l2", 2.5)]:
        for count in (1, len(task.queries)):
            index = tfknn.Index(task.examples, metric)
            seconds = timed(functools.partial(index.search, task.queries[:count]))[0]
            case = f"Fashion, {metric.upper()}, {setting}: first call, {count:,} at once"
            yield row(case, duration(seconds))
        if setting in _SETTINGS:
            only = ("intelex",) if metric == "l1" else ("intelex", "faiss Panorama")
            contest = Contest(task._replace(name=f"Fashion, {setting}"), metric, only=only)
            yield contest.search(target if "AVX2" in setting else None)


if __name__ == "__main__":
    for line in _in_new_process(Inputs(pathlib.Path(sys.argv[1]), pathlib.Path()), sys.argv[2]):
        print(line, flush=True)
