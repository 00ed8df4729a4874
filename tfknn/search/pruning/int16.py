"""The kernel for L1 that XLA compiles, on int16 points.

It has the methods of `products.FloatProducts`. Rounding points to integers moves them by a known
amount, which is added to the limits; the rest is exact integer arithmetic.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div
from tfknn.search.pruning.bounds import Summary
from tfknn.search.pruning.scores import BLOCK, PADDING, Scores
from tfknn.search.pruning.visits import Visits

USUAL_BATCH = 128
LARGE_BATCH = 2048
# Every new shape is compiled anew, so a batch of queries is padded to one of these sizes.
BATCH_SIZES = (1, 16, 64, USUAL_BATCH, LARGE_BATCH)
# A large batch is scored in groups of this many, and any other in one.
_GROUP = 64
# The columns in one elementwise expression.
# In a loop with fewer, or with a single step, XLA stops vectorising it.
STEP = 16
_TOP = 2**15 - 1

_compiled = functools.partial(tf.function, jit_compile=True, autograph=False)
_sum = functools.partial(functools.reduce, tf.add)


class Int16Differences(NamedTuple):
    """The score is 32,767 less the L1 distance in units. One that wraps round is only higher."""

    unit: tf.Tensor
    narrow: int = 0  # If not 0, the points are padded to this width, and need no loop of steps.
    codes: tf.Tensor | None = None  # [tiles * steps, columns in a step, rows]
    terms: tf.Tensor | None = None  # [tiles, 2, rows]: a row's sum, and its highest score
    error: tf.Tensor | None = None  # the farthest that rounding moved a row, in units
    low: tf.Tensor | None = None  # [width], the least of the rows' points
    high: tf.Tensor | None = None

    @property
    def takes_runs(self) -> bool:
        """As `FloatProducts.takes_runs`."""
        return False

    @property
    def takes_groups(self) -> bool:
        """As `FloatProducts.takes_groups`."""
        return True

    def encode(self, points: tf.Tensor, bonuses: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """As `FloatProducts.encode`."""
        codes, sums, errors = self.quantise(points)
        highest = tf.cast(tf.where(bonuses == PADDING, -_TOP - 1, _TOP), tf.int16)
        terms = tf.stack([sums, highest], axis=1)
        extremes = tf.reduce_max(errors, 1), tf.reduce_min(points, 1), tf.reduce_max(points, 1)
        return tf.transpose(codes, [0, 2, 1]), terms, *extremes

    def holding(self, tiles: int, *parts: tf.Tensor) -> "Int16Differences":
        """As `FloatProducts.holding`."""
        codes, terms, errors, low, high = parts
        codes = tf.reshape(codes, [-1, self.narrow or STEP, codes.shape[2]])
        low, high = tf.reduce_min(low[:tiles], axis=0), tf.reduce_max(high[:tiles], axis=0)
        return Int16Differences(*self[:2], codes, terms, tf.reduce_max(errors[:tiles]), low, high)

    def without(self, gone: np.ndarray) -> "Int16Differences":
        """As `FloatProducts.without`."""
        return self._replace(terms=with_last(self.terms, gone, -_TOP - 1))

    def probe(self, queries: Summary, most_scores: int) -> "Int16Probe":
        """As `FloatProducts.probe`."""
        return Int16Probe(self, queries, most_scores)

    def quantise(self, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The codes of `[..., width]` points, their wrapped sums, and their rounding errors."""
        scaled = tf.maximum(tf.minimum(points / self.unit, _TOP), -_TOP)
        rounded, width = tf.math.rint(scaled), tf.shape(points)[-1]
        # The division's own rounding is under 1/256 in each column.
        errors = tf.reduce_sum(tf.abs(scaled - rounded), -1) + tf.cast(width, tf.float32) / 256
        spare = -width % (self.narrow or STEP)
        padding = [[0, 0]] * (points.shape.rank - 1) + [[0, spare]]
        codes = tf.pad(tf.cast(rounded, tf.int32), padding)
        return tf.cast(codes, tf.int16), tf.cast(tf.reduce_sum(codes, -1), tf.int16), errors


class Int16Probe:
    """As `products.FloatProbe`."""

    def __init__(self, kernel: Int16Differences, queries: Summary, most_scores: int) -> None:
        self._kernel, self.summary = kernel, queries
        # What lies beyond all the rows adds the same to each distance, and need not be scored.
        inside = tf.maximum(tf.minimum(queries.points, kernel.high), kernel.low)
        self._beyond = tf.reduce_sum(tf.abs(queries.points - inside), axis=1)
        codes, sums, errors = kernel.quantise(inside)
        self._errors, self._size = errors + kernel.error, tf.size(sums)
        size, (tiles, _, rows) = padded_size(self._size), tf.unstack(tf.shape(kernel.terms), 3)
        self._group = tf.where(size == LARGE_BATCH, _GROUP, size)
        self._most = tf.minimum(
            most_scores // (self._group * rows) + 1, size // self._group * tiles
        )
        self._codes, self._starts = pad(codes, size + 1), _TOP - pad(sums, size + 1)[:, None]

    def shape(self, wish: tf.Tensor, length: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """As `FloatProbe.shape`."""
        return self._group, self._most

    def score(self, visits: Visits) -> Scores:
        """As `FloatProbe.score`."""
        rows, tiles = (self._kernel.codes, self._kernel.terms), visits.starts // visits.length
        count, step = tf.size(tiles), self._kernel.narrow or STEP

        def in_one_pass() -> tuple[tf.Tensor, tf.Tensor]:
            scores = tf.gather(
                _l1_scores_of_one(step, *rows, self._codes[0], self._starts[0]), tiles
            )
            blocks = tf.reshape(tf.cast(scores, tf.float32), [count, 1, -1, BLOCK])
            return scores[:, None], tf.reduce_max(blocks, axis=3)

        def group_by_group() -> tuple[tf.Tensor, tf.Tensor]:
            padded = pad(tiles, self._most), pad(visits.queries, self._most)
            ours = self._codes, self._starts
            if self._kernel.narrow:
                theirs = (tf.gather(part, padded[0]) for part in rows)
                ours = tuple(tf.gather(part, padded[1]) for part in ours)
                scores, peaks = _narrow_scores(step, *theirs, *ours)
            else:
                scores, peaks = _l1_scores(*padded, count, *rows, *ours)
            return scores, tf.cast(peaks[:count], tf.float32)

        most_of_them = 2 * count > tf.shape(self._kernel.terms)[0]
        found = tf.cond((self._size == 1) & most_of_them, in_one_pass, group_by_group)
        return Scores(visits, *found)

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `FloatProbe.floors`."""
        return _TOP - ((limits - self._beyond) / self._kernel.unit + self._errors)


@_compiled
def _narrow_scores(
    width: int, codes: tf.Tensor, terms: tf.Tensor, queries: tf.Tensor, starts: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `_l1_scores`, given the rows and the queries of each group."""
    least = _sum(tf.minimum(codes[:, None, c], queries[:, :, c, None]) for c in range(width))
    scores = tf.minimum(starts - terms[:, :1] + least + least, terms[:, 1:])
    return scores, tf.reduce_max(
        tf.reshape(scores, [*tf.unstack(tf.shape(starts), 3)[:2], -1, BLOCK]), axis=3
    )


@_compiled
def _l1_scores(
    tiles: tf.Tensor,
    groups: tf.Tensor,
    count: tf.Tensor,
    codes: tf.Tensor,
    terms: tf.Tensor,
    queries: tf.Tensor,
    starts: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """|x - q| is x + q - 2 min(x, q), so each column costs one minimum and one addition."""
    steps = tf.shape(queries)[1] // STEP

    def of_group(tile: tf.Tensor, group: tf.Tensor) -> tf.Tensor:
        ours = tf.transpose(tf.reshape(tf.gather(queries, group), [-1, steps, STEP]), [1, 0, 2])
        sums, highest = tf.unstack(tf.gather(terms, tile), 2)

        # All the arithmetic is in the loop: XLA would fuse any after it into slower code.
        def add_step(step: tf.Tensor, total: tf.Tensor) -> tuple[Any, ...]:
            x, q = tf.gather(codes, tile * steps + step), tf.gather(ours, step)
            least = _sum(tf.minimum(x[c], q[:, c, None]) for c in range(STEP))
            return step + 1, tf.minimum(total + least + least, highest)

        start = (0, tf.gather(starts, group) - sums)
        return tf.while_loop(lambda step, _: step < steps, add_step, start)[1]

    def add_group(number: tf.Tensor, scores: Any, peaks: Any) -> tuple[Any, ...]:
        # XLA would compile a slice anew for each tile number, so all indexing is by gather.
        found = of_group(tf.gather(tiles, number), tf.gather(groups, number))
        peak = tf.reduce_max(tf.reshape(found, [tf.shape(found)[0], -1, BLOCK]), axis=2)
        return number + 1, scores.write(number, found), peaks.write(number, peak)

    empty = (tf.TensorArray(tf.int16, tf.size(tiles)) for _ in range(2))
    _, scores, peaks = tf.while_loop(lambda number, *_: number < count, add_group, (0, *empty))
    return scores.stack(), peaks.stack()


def _l1_scores_of_one(
    step: int, codes: tf.Tensor, terms: tf.Tensor, query: tf.Tensor, start: tf.Tensor
) -> tf.Tensor:
    """As `_l1_scores` for one query and every tile. Compiled as one, it is six times slower."""
    half = tf.shape(terms)[0] // 2  # Reading the codes takes the time, so two cores share it.
    cut = half * tf.size(query) // step
    parts = [(codes[:cut], terms[:half]), (codes[cut:], terms[half:])]
    return tf.concat([_from_steps(_sums_of_steps(step, c, query), t, start) for c, t in parts], 0)


@_compiled
def _sums_of_steps(step: int, codes: tf.Tensor, query: tf.Tensor) -> tf.Tensor:
    query = tf.reshape(query, [-1, step, 1])
    x = tf.reshape(codes, [-1, tf.shape(query)[0], step, tf.shape(codes)[2]])
    return _sum(tf.minimum(x[:, :, c], query[:, c]) for c in range(step))


@_compiled
def _from_steps(sums: tf.Tensor, terms: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    total = tf.reduce_sum(sums, axis=1)
    return tf.minimum(start - terms[:, 0] + total + total, terms[:, 1])


def narrow_width(width: int) -> int:
    """`Int16Differences.narrow` for points of this width. Each value has a trace of its own."""
    return 4 * ceil_div(width, 4) if width <= 2 * STEP else 0


def padded_size(queries: tf.Tensor) -> tf.Tensor:
    """The batch size that a kernel is compiled for."""
    sizes = tf.constant(BATCH_SIZES)
    return tf.reduce_min(tf.where(sizes >= queries, sizes, sizes[-1]))


def with_last(terms: tf.Tensor, slots: np.ndarray, value: float) -> tf.Tensor:
    """`[tiles, terms, rows]`, with this last term in the `[tiles, rows]` that are true."""
    changed = terms.numpy()
    changed[: len(slots), -1][slots] = value
    return tf.constant(changed)


def pad(rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """`rows` with zeros after them, up to this many."""
    return tf.pad(rows, [[0, size - tf.shape(rows)[0]]] + [[0, 0]] * (rows.shape.rank - 1))
