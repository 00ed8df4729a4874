"""The portable kernel: one float32 matmul gives the squared L2 distances of all the points.

A kernel stores the examples' points in tiles, and scores the visits that a batch asks for.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfknn.search.pruning.bounds import Summary, sum_error
from tfknn.search.pruning.scores import PADDING, Scores
from tfknn.search.pruning.visits import Visits

# For up to this many queries, reading whole points can cost more than a shorter bound loses.
_FEW_QUERIES = 4
# Runs of this many rows are scored one at a time, as a plain matmul is faster than a batched one.
_LONG_RUN = 2**14


class FloatProducts(NamedTuple):
    """The score of a query q and an example x is 2 q.x - |x|², which is |q|² - |q - x|².

    The points of each *run* of consecutive tiles are one matrix, and are scored together.
    """

    short_width: int = 0  # If not 0, a few queries compare only this many of the coordinates.
    targets: tf.Tensor | None = None  # [runs, width + 1, rows]
    short_targets: tf.Tensor | None = None

    @property
    def takes_runs(self) -> bool:
        """Whether it stores runs of tiles, by `in_runs`."""
        return True

    @property
    def takes_groups(self) -> bool:
        """Whether the queries of a batch may make different visits."""
        return True

    def encode(self, points: tf.Tensor, bonuses: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """What to store for `[tiles, rows, width]` points, with an entry for each tile."""
        forms = [points, points[..., : self.short_width]] if self.short_width else [points]
        targets = (tf.concat([form, offsets(form, bonuses)[..., None]], axis=2) for form in forms)
        return tuple(tf.transpose(each, [0, 2, 1]) for each in targets)

    def holding(self, tiles: int, *targets: tf.Tensor) -> "FloatProducts":
        """The kernel that holds what `encode` gave, of which the first `tiles` are real."""
        return FloatProducts(self.short_width, *targets)

    def without(self, gone: np.ndarray) -> "FloatProducts":
        """The kernel in which the `[tiles, rows]` that are true score as padding does."""

        def masked(targets: tf.Tensor) -> tf.Tensor:
            offsets = tf.where(gone.reshape(len(targets), 1, -1), PADDING, targets[:, -1:])
            return tf.concat([targets[:, :-1], offsets], axis=1)

        return FloatProducts(self.short_width, *(masked(t) for t in self[1:] if t is not None))

    def probe(self, queries: Summary, most_scores: int) -> "FloatProbe":
        """The kernel, made ready to give a batch of queries about so many scores at a time."""
        if not self.short_width:
            return FloatProbe(self.targets, queries, most_scores)
        few = tf.shape(queries.points)[0] <= _FEW_QUERIES
        targets = tf.cond(few, lambda: self.short_targets, lambda: self.targets)
        points = queries.points[:, : tf.shape(targets)[1] - 1]
        return FloatProbe(targets, queries._replace(points=points), most_scores)


def in_runs(targets: np.ndarray, span: int) -> np.ndarray:
    """Lays `[tiles, width, rows]` out as `[runs, width, span * rows]`, in the same memory."""
    runs = targets.reshape(-1, span, *targets.shape[1:])
    for run in runs if span > 1 else ():
        run[:] = run.transpose(1, 0, 2).reshape(run.shape)
    return runs.reshape(len(runs), targets.shape[1], -1)


class FloatProbe:
    """Scores visits for a batch of queries.

    Attributes:
        summary: the queries', with this kernel's rounding allowed for.
    """

    def __init__(self, targets: tf.Tensor, queries: Summary, most_scores: int) -> None:
        self._targets, self._most_scores = targets, most_scores
        self._probes = tf.pad(2 * queries.points, [[0, 1], [0, 1]], constant_values=1)
        self.summary, self._sizes = after_expanding(queries)

    def shape(self, wish: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The size of a group, given the one that would suit, and how many make a round."""
        _, width, run = tf.unstack(tf.shape(self._targets), 3)
        copied = tf.where(length == run, 0, width)
        most = self._most_scores // (length * tf.maximum(wish, copied))
        return wish, tf.where((wish > _FEW_QUERIES) & (length >= _LONG_RUN), 1, tf.maximum(most, 1))

    def score(self, visits: Visits) -> Scores:
        """The scores for visits to single tiles, or to whole runs."""
        _, width, run = tf.unstack(tf.shape(self._targets), 3)
        runs, span = visits.starts // run, run // visits.length
        first, count = runs[0], tf.size(runs)

        def copied() -> tf.Tensor:
            lines = runs * width * span + visits.starts % run // visits.length
            targets = tf.reshape(self._targets, [-1, visits.length])
            return tf.gather(targets, lines[:, None] + tf.range(width) * span)

        in_place = (span == 1) & tf.reduce_all(runs == tf.range(first, first + count))
        targets = tf.cond(in_place, lambda: self._targets[first : first + count], copied)
        probes = tf.gather(self._probes, visits.queries)
        scores = tf.cond(
            count == 1,
            lambda: tf.matmul(probes[0], targets[0])[None],
            lambda: tf.matmul(probes, targets),
        )
        return Scores(visits, scores)

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """The least that a row scores if its point is within a query's limit."""
        return self._sizes - limits


def offsets(points: tf.Tensor, bonuses: tf.Tensor) -> tf.Tensor:
    """The part of examples' scores that is the same for every query."""
    return bonuses - tf.reduce_sum(tf.square(points), axis=-1)


def after_expanding(queries: Summary) -> tuple[Summary, tf.Tensor]:
    """The summary with the rounding of an expanded square allowed for, and its points' |q|²."""
    sizes = tf.reduce_sum(tf.square(queries.points), axis=1)
    widest = queries.points if queries.sketches is None else queries.sketches
    error = 5 * sum_error(tf.maximum(tf.shape(widest)[1], tf.shape(queries.points)[1]))
    return queries.widened(1 + error, error * sizes), sizes


def with_growth(bonuses: tf.Tensor | None, expanded: Summary) -> tf.Tensor | None:
    """Bonuses that allow for rounding as the limits do, and for that of adding them to a score."""
    if bonuses is None:
        return None
    return bonuses * (expanded.growth + 2 * sum_error(tf.shape(expanded.points)[-1]))
