"""The kernels that XLA compiles: L1 on int16 points, and squared L2 on int8 points.

They have the methods of `products.FloatProducts`. Rounding points to integers moves them by a known
amount, which is added to the limits; the rest is exact integer arithmetic.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfknn._internal.loops import ceil_div
from tfknn.search.pruning import products
from tfknn.search.pruning.bounds import Summary, projection_error
from tfknn.search.pruning.scores import BLOCK, PADDING, Scores

# Every new shape is compiled anew, so a batch of queries is padded to one of these sizes.
BATCH_SIZES = (1, 16, 64, 128)
# The columns in one elementwise expression. With fewer, XLA stops vectorising it.
STEP = 16
_ROUND_ELEMENTS = 2**22
_TOP = 2**15 - 1

_compiled = functools.partial(tf.function, jit_compile=True, autograph=False)


class Int16Differences(NamedTuple):
    """The score is 32,767 less the L1 distance in units. One that wraps round is only higher."""

    unit: tf.Tensor
    codes: tf.Tensor | None = None  # [tiles, steps, STEP, 1, rows]
    terms: tf.Tensor | None = None  # [tiles, 2, 1, rows]: a row's sum, and its highest score
    error: tf.Tensor | None = None  # the farthest that rounding moved a row, in units
    low: tf.Tensor | None = None  # [width], the least of the rows' points
    high: tf.Tensor | None = None

    def encode(self, points: tf.Tensor, bonuses: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """As `FloatProducts.encode`."""
        codes, sums, errors = self.quantise(points)
        tiles, rows, width = codes.shape
        codes = tf.reshape(tf.transpose(codes, [0, 2, 1]), [tiles, width // STEP, STEP, 1, rows])
        highest = tf.cast(tf.where(bonuses == PADDING, -_TOP - 1, _TOP), tf.int16)
        terms = tf.stack([sums, highest], axis=1)[:, :, None]
        extremes = tf.reduce_max(errors, 1), tf.reduce_min(points, 1), tf.reduce_max(points, 1)
        return codes, terms, *extremes

    def holding(self, tiles: int, *parts: tf.Tensor) -> "Int16Differences":
        """As `FloatProducts.holding`."""
        codes, terms, errors, low, high = parts
        low, high = tf.reduce_min(low[:tiles], axis=0), tf.reduce_max(high[:tiles], axis=0)
        return Int16Differences(self.unit, codes, terms, tf.reduce_max(errors[:tiles]), low, high)

    def probe(self, queries: Summary) -> "Int16Probe":
        """As `FloatProducts.probe`."""
        return Int16Probe(self, queries)

    def quantise(self, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The codes of `[..., width]` points, their wrapped sums, and their rounding errors."""
        scaled = tf.maximum(tf.minimum(points / self.unit, _TOP), -_TOP)
        rounded, width = tf.math.rint(scaled), tf.shape(points)[-1]
        # The division's own rounding is under 1/256 in each column.
        errors = tf.reduce_sum(tf.abs(scaled - rounded), -1) + tf.cast(width, tf.float32) / 256
        padding = [[0, 0]] * (points.shape.rank - 1) + [[0, -width % STEP]]
        codes = tf.pad(tf.cast(rounded, tf.int32), padding)
        return tf.cast(codes, tf.int16), tf.cast(tf.reduce_sum(codes, -1), tf.int16), errors


class Int16Probe:
    """As `products.FloatProbe`."""

    def __init__(self, kernel: Int16Differences, queries: Summary) -> None:
        self._kernel, self.summary = kernel, queries
        # What lies beyond all the rows adds the same to each distance, and need not be scored.
        inside = tf.maximum(tf.minimum(queries.points, kernel.high), kernel.low)
        self._beyond = tf.reduce_sum(tf.abs(queries.points - inside), axis=1)
        codes, sums, errors = kernel.quantise(inside)
        self._errors, self._size = errors + kernel.error, tf.size(sums)
        size, self.most_tiles = _padded_sizes(self._size, kernel.codes)
        self._codes = tf.reshape(tf.transpose(_pad(codes, size)), [-1, STEP, size, 1])
        self._starts = _TOP - _pad(sums, size)[:, None]

    def score(self, tiles: tf.Tensor) -> Scores:
        """As `FloatProbe.score`."""
        arguments = (self._kernel.codes, self._kernel.terms, self._codes, self._starts)
        return _run(_l1_scores, tiles, self.most_tiles, self._size, *arguments)

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `FloatProbe.floors`."""
        return _TOP - ((limits - self._beyond) / self._kernel.unit + self._errors)


class Int8Products(NamedTuple):
    """The score is at least that of `FloatProducts`. Each point has a unit of its own."""

    rotation: tf.Tensor  # [width, width], random, to even out the ranges of the components
    codes: tf.Tensor | None = None  # [tiles, width, rows]
    terms: tf.Tensor | None = None  # [tiles, 4, 1, rows]: unit, length, error and offset

    def encode(self, points: tf.Tensor, bonuses: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """As `FloatProducts.encode`."""
        codes, *terms = self.quantise(points)
        terms = tf.stack([*terms, products.offsets(points, bonuses)], axis=1)
        return tf.transpose(codes, [0, 2, 1]), terms[:, :, None]

    def holding(self, tiles: int, *parts: tf.Tensor) -> "Int8Products":
        """As `FloatProducts.holding`."""
        return Int8Products(self.rotation, *parts)

    def probe(self, queries: Summary) -> "Int8Probe":
        """As `FloatProducts.probe`."""
        return Int8Probe(self, queries)

    def quantise(self, points: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The codes of `[..., width]` points, with their units, lengths and rounding errors."""
        turned = tf.matmul(points, self.rotation)
        units = tf.maximum(tf.reduce_max(tf.abs(turned), axis=-1) / 127, 2.0**-60)
        codes = tf.math.rint(turned / units[..., None])
        lengths = tf.math.reduce_euclidean_norm(points, axis=-1)
        errors = tf.math.reduce_euclidean_norm(turned - codes * units[..., None], axis=-1)
        errors += 2 * projection_error(self.rotation) * lengths
        return tf.cast(codes, tf.int8), units, lengths + errors, errors


class Int8Probe:
    """As `products.FloatProbe`."""

    def __init__(self, kernel: Int8Products, queries: Summary) -> None:
        self._kernel = kernel
        self.summary, self._sizes = products.after_expanding(queries)
        size, self.most_tiles = _padded_sizes(tf.size(self._sizes), kernel.codes)
        codes, *terms = (_pad(part, size) for part in kernel.quantise(queries.points))
        self._codes, self._terms = codes, 2 * tf.stack(terms)[..., None]

    def score(self, tiles: tf.Tensor) -> Scores:
        """As `FloatProbe.score`."""
        arguments = (self._kernel.codes, self._kernel.terms, self._codes, self._terms)
        return _run(_l2_scores, tiles, self.most_tiles, tf.size(self._sizes), *arguments)

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """As `FloatProbe.floors`."""
        return self._sizes - limits


@_compiled
def _l1_scores(
    tiles: tf.Tensor,
    count: tf.Tensor,
    codes: tf.Tensor,
    terms: tf.Tensor,
    queries: tf.Tensor,
    starts: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """|x - q| is x + q - 2 min(x, q), so each column costs one minimum and one addition."""
    steps, rows = tf.shape(codes)[1], tf.shape(codes)[4]
    every_step = tf.reshape(codes, [-1, STEP, 1, rows])

    def of_tile(tile: tf.Tensor) -> tf.Tensor:
        def add_step(step: tf.Tensor, total: tf.Tensor) -> tuple[Any, ...]:
            x, q = tf.gather(every_step, tile * steps + step), tf.gather(queries, step)
            least = [tf.minimum(x[column], q[column]) for column in range(STEP)]
            return step + 1, total + functools.reduce(tf.add, least)

        zeros = tf.zeros([tf.shape(queries)[2], rows], tf.int16)
        _, total = tf.while_loop(lambda step, _: step < steps, add_step, (0, zeros))
        sums, highest = tf.unstack(tf.gather(terms, tile), 2)
        return tf.minimum(starts - sums + total + total, highest)

    return _over_tiles(of_tile, tiles, count, tf.int16)


@_compiled
def _l2_scores(
    tiles: tf.Tensor,
    count: tf.Tensor,
    codes: tf.Tensor,
    terms: tf.Tensor,
    queries: tf.Tensor,
    doubled: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Rounding changes a dot product by at most each one's error times the other's length."""
    query_units, query_lengths, query_errors = tf.unstack(doubled, 3)

    def of_tile(tile: tf.Tensor) -> tf.Tensor:
        units, lengths, errors, offsets = tf.unstack(tf.gather(terms, tile), 4)
        dots = tf.cast(tf.matmul(queries, tf.gather(codes, tile), output_type=tf.int32), tf.float32)
        slack = query_errors * lengths + query_lengths * errors
        return dots * query_units * units + slack + offsets

    return _over_tiles(of_tile, tiles, count, tf.float32)


def _over_tiles(
    of_tile: Callable[[tf.Tensor], tf.Tensor], tiles: tf.Tensor, count: tf.Tensor, dtype: tf.DType
) -> tuple[tf.Tensor, tf.Tensor]:
    """The scores and the peaks of the first `count` of `tiles`.

    The kernels index by `tf.gather`, for XLA would compile a slice anew for each tile number.
    """

    def step(number: tf.Tensor, scores: tf.TensorArray, peaks: tf.TensorArray) -> tuple[Any, ...]:
        found = of_tile(tf.gather(tiles, number))
        peak = tf.reduce_max(tf.reshape(found, [tf.shape(found)[0], -1, BLOCK]), axis=2)
        return number + 1, scores.write(number, found), peaks.write(number, peak)

    start = (0, tf.TensorArray(dtype, tf.size(tiles)), tf.TensorArray(dtype, tf.size(tiles)))
    _, scores, peaks = tf.while_loop(lambda number, *_: number < count, step, start)
    return scores.stack(), peaks.stack()


def _run(kernel: Any, tiles: tf.Tensor, most: tf.Tensor, queries: tf.Tensor, *rest: Any) -> Scores:
    count = tf.size(tiles)
    scores, peaks = kernel(_pad(tiles, most), count, *rest)
    return Scores(scores, tf.cast(peaks[:count, :queries], tf.float32))


def _padded_sizes(queries: tf.Tensor, codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The numbers of queries and of tiles that the kernel is compiled for."""
    sizes = tf.constant(BATCH_SIZES)
    size = tf.reduce_min(tf.where(sizes >= queries, sizes, sizes[-1]))
    return size, tf.minimum(
        ceil_div(_ROUND_ELEMENTS, size * tf.shape(codes)[-1]), tf.shape(codes)[0]
    )


def _pad(rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.pad(rows, [[0, size - tf.shape(rows)[0]]] + [[0, 0]] * (rows.shape.rank - 1))
