"""`dot`, `within`, `add` and `remove`, on a small set and a large one, beside the peers."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import faiss
import numpy as np
import sklearn.neighbors

import tfknn
from benchmarks import inputs
from benchmarks.inputs import Inputs, Task
from benchmarks.search import Contest, check, ready_index
from benchmarks.table import best_time, compare, duration, goal, row, timed

_CHANGED = 100


def rows(_: Inputs) -> Iterator[str]:
    large = inputs.embeddings()
    large = large._replace(queries=large.queries[:2000])
    for task in (
        large._replace(name="2,000 x 768 embeddings", examples=large.examples[:2000]),
        large,
    ):
        yield Contest(task, "dot").search()
        yield _dot_beside_cosine(task)
        yield _within(task)
        yield from _changes(task)


def _dot_beside_cosine(task: Task) -> str:
    indexes = (ready_index(task, metric) for metric in ("dot", "cosine"))
    dot, cosine = (best_time(functools.partial(x.search, task.queries))[0] for x in indexes)
    return compare("- beside our cosine", dot, {"cosine": cosine}, 0.9)


def _within(task: Task) -> str:
    index = ready_index(task, "l2")
    radius = float(np.median(index.search(task.queries[:200], 10).distances[:, -1]))
    ours, found = best_time(lambda: index.within(task.queries, radius))
    flat = faiss.IndexFlatL2(task.examples.shape[1])
    flat.add(task.examples)
    brute = sklearn.neighbors.NearestNeighbors(n_jobs=-1).fit(task.examples)
    theirs = {"faiss flat": best_time(lambda: flat.range_search(task.queries, radius**2))[0]}
    theirs["scikit-learn"], (_, near) = timed(lambda: brute.radius_neighbors(task.queries, radius))
    counts = found.indices.row_lengths().numpy()
    # The peer's expanded square can put a row at the very edge on the other side.
    assert np.abs(counts - [*map(len, near)]).sum() <= 1e-3 * counts.sum()
    case = f"{task.name}, `within`, {len(task.queries):,} queries, {counts.mean():.0f} found each"
    return compare(case, ours, theirs)


def _changes(task: Task) -> Iterator[str]:
    """Each time includes one search, so that none of the work is put off."""
    new, query = task.queries[:_CHANGED], task.queries[-1:]
    gone = np.linspace(0, len(task.examples) - 1, _CHANGED).astype(np.int64)

    def searched(make: Callable[[], Any]) -> Any:
        (index := make()).search(query, 5)
        return index

    def built() -> tfknn.Index:
        (index := tfknn.Index(task.examples, "cosine")).prepare(10**6)
        return index

    build, index = best_time(lambda: searched(built))
    flat = faiss.index_factory(task.examples.shape[1], "L2norm,Flat")
    flat.add(task.examples)
    for name, ours, theirs, left in [
        ("add", lambda: index.add(new), lambda: flat.add(new), np.vstack([task.examples, new])),
        (
            "remove",
            lambda: index.remove(gone),
            lambda: flat.remove_ids(gone),
            np.delete(task.examples, gone, axis=0),
        ),
    ]:
        seconds, changed = best_time(functools.partial(searched, ours))
        check(Task("", left, task.queries[:200]), changed, 5)
        peer = best_time(lambda theirs=theirs: (theirs(), flat.search(query, 5)))[0]
        yield compare(f"{task.name}, `{name}` {_CHANGED} rows", seconds, {"faiss, in place": peer})
        if len(task.examples) >= 100_000:
            share = seconds / build
            yield row(
                "- beside our build",
                "",
                duration(build),
                f"{share:.2f} of it",
                goal("under 0.2", share < 0.2),
            )
