"""`tfknn.Index` beside the peers. Its answers are checked against an exhaustive search."""

import functools
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

import tfknn
from benchmarks import inputs, peers
from benchmarks.inputs import Inputs, Task
from benchmarks.table import best_time, compare, duration, race

_CHECKED_QUERIES = 20


class Contest:
    """Everyone's index of one task's examples."""

    def __init__(self, task: Task, metric: str) -> None:
        self._task, self._metric = task, metric
        self._name = f"{task.name}, {metric.replace('l', 'L')}"
        self._single = task.queries.astype(np.float32)
        rows = task.examples.astype(np.float32)
        self._built = {"tfknn": best_time(lambda: tfknn.Index(task.examples, metric).search)}
        for name, build in peers.builders(metric).items():
            self._built[name] = best_time(functools.partial(build, rows))
        self._times: dict[tuple[int, int], dict[str, float]] = {}

    def search(
        self, batch: int | None = None, k: int = 5, target: float | None = None, peer: str = ""
    ) -> str:
        """The row for a search of `batch` queries, or of all, beside one peer or the fastest."""
        batch = batch or len(self._single)
        case = f"{self._name}, {batch:,} {'query' if batch == 1 else 'queries'}"
        return _row(case + f", k={k}" * (k != 5), self._time(batch, k), target, peer)

    def with_build(
        self, batch: int | None = None, k: int = 5, target: float | None = None, peer: str = ""
    ) -> str:
        """As `search`, with everyone's build added."""
        times = self._time(batch or len(self._single), k)
        totals = {name: seconds + self._built[name][0] for name, seconds in times.items()}
        return _row(f"- with the build ({duration(self._built['tfknn'][0])})", totals, target, peer)

    def both(self, batch: int | None = None, k: int = 5) -> list[str]:
        """The rows for a case with no target of its own."""
        return [self.search(batch, k), self.with_build(batch, k, 1, "scikit-learn")]

    def _time(self, batch: int, k: int) -> dict[str, float]:
        if (batch, k) not in self._times:
            self._check(k)
            entrants = {
                name: (
                    lambda queries, search=search: search(queries, k),
                    self._task.queries if name == "tfknn" else self._single,
                )
                for name, (_, search) in self._built.items()
            }
            self._times[batch, k] = race(entrants, batch)
        return self._times[batch, k]

    def _check(self, k: int) -> None:
        queries = self._task.queries[:_CHECKED_QUERIES]
        name = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine"}[self._metric]
        pieces = np.array_split(self._task.examples, 100)
        true = np.hstack(
            [cdist(queries.astype(float), piece.astype(float), name) for piece in pieces]
        )
        order = np.argsort(true, axis=1, kind="stable")[:, :k]
        distances, indices = self._built["tfknn"][1](queries, k)
        np.testing.assert_array_equal(indices, order)
        np.testing.assert_allclose(distances, np.take_along_axis(true, order, 1), rtol=1e-5)


def _row(case: str, times: dict[str, float], target: float | None, peer: str) -> str:
    others = [peer] if peer else times.keys() - {"tfknn"}
    return compare(case, times["tfknn"], {name: times[name] for name in others}, target)


def images(given: Inputs) -> Iterator[str]:
    """The headline cases."""
    for task, l1_target in [(given.fashion, 4), (given.mnist, 7)]:
        for metric in ("l1", "l2", "cosine"):
            contest = Contest(task, metric)
            yield contest.search(target=l1_target if metric == "l1" else 2)
            yield contest.with_build(target=None if metric == "cosine" else 2.5)
            if metric == "l1":
                yield contest.search(1, target=2)
            if metric == "l2":
                yield contest.search(1, target=4, peer="intelex")
                yield contest.search(1)


def sizes(given: Inputs) -> Iterator[str]:
    """Other k, batches and training sizes."""
    task = given.fashion
    for metric, ks in [("l1", (1, 30)), ("l2", (100,))]:
        contest = Contest(task, metric)
        for k in ks:
            yield from contest.both(k=k)
        yield from contest.both(100)
    contest = Contest(Task("500 rows", task.examples[:500], task.queries), "l1")
    yield from (contest.search(1), contest.search(), contest.with_build())
    many = np.concatenate([*inputs.shifted_copies(task.examples, 10)])
    contest = Contest(Task("600,000 rows", many, task.queries), "l1")
    yield from (contest.search(target=2.5), contest.with_build(target=1, peer="scikit-learn"))


def untuned(given: Inputs) -> Iterator[str]:
    """Data of other kinds."""
    cases = [
        (lambda: inputs.shuffled(given.fashion), ["l1"]),
        (lambda: inputs.colour(given.fashion), ["l1", "l2"]),
        (inputs.embeddings, ["cosine", "l1"]),
        (lambda: inputs.measurements(20), ["l1", "l2"]),
        (lambda: inputs.measurements(3), ["l2"]),
        (inputs.noise, ["l1", "l2"]),
    ]
    for make, metrics in cases:
        task = make()
        for metric in metrics:
            yield from Contest(task, metric).both()
