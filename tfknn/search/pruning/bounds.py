"""Short summaries of rows whose distances never exceed the true ones.

Each row has a *sketch* and a *point*. The metric's own distance between two sketches is a lower
bound of the true distance. The squared L2 distance between two points is a looser one, but a
single matmul gives it for every row. Both are float32, so each comes with a limit: the most that
rounding can make of a bound whose true distance is within a given threshold.
"""

from typing import NamedTuple

import tensorflow as tf

from tfknn.search.pruning.space import Metric

_ROUNDOFF = 2.0**-24
_UNDERFLOW = 2.0**-100
# Clipping never widens a difference, and it keeps the squares of outliers inside float32.
_FARTHEST = 2.0**40


class Frame(NamedTuple):
    """Moves rows near the origin and scales them by a power of two, to where float32 is safe."""

    centre: tf.Tensor  # [columns]; float32 only if the scale is 1
    scale: tf.Tensor  # float64

    def place(self, metric: Metric, rows: tf.Tensor) -> tf.Tensor:
        """`[rows, columns]` as float32 in this frame."""
        dtype = tf.float64 if rows.dtype == tf.float64 else self.centre.dtype
        placed = metric.prepare(rows, dtype) - tf.cast(self.centre, dtype)
        if dtype == tf.float64:
            placed = tf.cast(placed * self.scale, tf.float32)
        if rows.dtype == tf.uint8:
            return placed
        return tf.maximum(tf.minimum(placed, _FARTHEST), -_FARTHEST)

    def measure(self, metric: Metric, distances: tf.Tensor) -> tf.Tensor:
        """True distances in this frame's units."""
        scaled = metric.widened(distances) * self.scale**metric.power
        return tf.cast(scaled, tf.float32) * (1 + 4 * _ROUNDOFF) + _UNDERFLOW


class Summary(NamedTuple):
    """Sketches and points, with the sizes that their rounding errors grow with."""

    sketches: tf.Tensor  # [rows, sketch width]
    points: tf.Tensor  # [rows, point width]
    sketch_radii: tf.Tensor  # [rows]
    point_radii: tf.Tensor  # [rows]


class L2Bounds(NamedTuple):
    """The sketch is the principal components; the point is the first few and the rest's length."""

    basis: tf.Tensor  # [columns, sketch width], orthonormal
    leading: tf.Tensor

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]` that are already in the frame."""
        sketches = tf.matmul(placed, self.basis)
        rest = _lengths(sketches[:, self.leading :])[:, None]
        points = tf.concat([sketches[:, : self.leading], rest], axis=1)
        radii = _lengths(placed)
        return Summary(sketches, points, radii, radii)

    def sketch_limits(self, queries: Summary, thresholds: tf.Tensor) -> tf.Tensor:
        """The largest sketch distance of a row within `[queries]` thresholds."""
        return _after_projection(thresholds, queries.sketch_radii, self.basis)

    def point_limits(self, queries: Summary, thresholds: tf.Tensor) -> tf.Tensor:
        """The largest squared point distance of a row within `[queries]` thresholds."""
        return self.sketch_limits(queries, thresholds)


class L1Bounds(NamedTuple):
    """The sketch sums groups of columns; the point is the principal components of its unary code.

    Write a number as a run of ones of that length, and the L1 distance of two numbers becomes the
    squared L2 distance of their codes. Averaging the code over a few intervals keeps it short.
    """

    groups: tf.Tensor  # [columns, sketch width], a single 1 in each row
    edges: tf.Tensor  # [intervals + 1, sketch width]
    middles: tf.Tensor  # [intervals, sketch width], the mean of the sketches clipped to each
    basis: tf.Tensor  # [intervals * sketch width, point width], orthonormal

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]` that are already in the frame."""
        sketches = tf.matmul(placed, self.groups)
        codes = unary_codes(sketches, self.edges, self.middles)
        points = tf.matmul(codes, self.basis)
        return Summary(sketches, points, tf.norm(placed, ord=1, axis=1), _lengths(codes))

    def sketch_limits(self, queries: Summary, thresholds: tf.Tensor) -> tf.Tensor:
        """The largest sketch distance of a row within `[queries]` thresholds."""
        return after_summing(thresholds, queries.sketch_radii, tf.shape(self.groups)[0])

    def point_limits(self, queries: Summary, thresholds: tf.Tensor) -> tf.Tensor:
        """The largest squared point distance of a row within `[queries]` thresholds."""
        limits = self.sketch_limits(queries, thresholds)
        return _after_projection(limits, queries.point_radii, self.basis)


class WholeRows(NamedTuple):
    """For L2 where no projection pays: the point is the row itself, and there is no sketch."""

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]` that are already in the frame."""
        radii = _lengths(placed)
        return Summary(placed[:, :0], placed, radii, radii)

    def point_limits(self, queries: Summary, thresholds: tf.Tensor) -> tf.Tensor:
        """The largest squared point distance of a row within `[queries]` thresholds."""
        return thresholds  # The slack in `lowest_scores` covers the rounding of the rows too.


Bounds = L1Bounds | L2Bounds | WholeRows


def unary_codes(sketches: tf.Tensor, edges: tf.Tensor, middles: tf.Tensor) -> tf.Tensor:
    """`[rows, intervals * sketch width]`: how far each value reaches into each interval."""
    low, high = tf.reshape(edges[:-1], [-1]), tf.reshape(edges[1:], [-1])
    repeated = tf.tile(sketches, [1, tf.shape(middles)[0]])
    reach = tf.minimum(tf.maximum(repeated, low), high) - tf.reshape(middles, [-1])
    return reach * tf.math.reciprocal_no_nan(tf.sqrt(high - low))


def after_summing(limits: tf.Tensor, sizes: tf.Tensor, terms: tf.Tensor) -> tf.Tensor:
    """Widens limits for float32 sums of `terms` terms, over queries of the given sizes."""
    return limits + 5 * _sum_error(terms) * (sizes + limits)


def _after_projection(limits: tf.Tensor, radii: tf.Tensor, basis: tf.Tensor) -> tf.Tensor:
    """Widens limits of squared distances for a float32 product with an orthonormal basis."""
    terms, width = tf.unstack(tf.shape(basis), 2)
    error = _sum_error(terms) * (tf.sqrt(tf.cast(width, tf.float32)) + 2)
    # The query moves by error * radius at most, and a row within reach is no farther out than
    # radius + reach.
    reach = tf.sqrt(limits)
    return tf.square(reach + error * (2 * radii + reach))


def _lengths(rows: tf.Tensor) -> tf.Tensor:
    return tf.math.reduce_euclidean_norm(rows, axis=1)  # tf.norm would store the squares.


def _sum_error(terms: tf.Tensor) -> tf.Tensor:
    return tf.cast(terms + 8, tf.float32) * _ROUNDOFF


def as_probes(points: tf.Tensor) -> tf.Tensor:
    """Queries' points q as rows (2q, 1), for a matmul with `as_targets`."""
    return tf.pad(2 * points, [[0, 0], [0, 1]], constant_values=1)


def as_targets(points: tf.Tensor) -> tf.Tensor:
    """Examples' points x as rows (x, -|x|²). A *score*, probe times target, is |q|² - |q - x|²."""
    return tf.concat([points, -tf.reduce_sum(tf.square(points), 1, keepdims=True)], axis=1)


def lowest_scores(points: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """The least that a row scores if its squared distance from `points` is within `limits`."""
    sizes = tf.reduce_sum(tf.square(points), axis=1)
    return sizes - after_summing(limits, sizes, tf.shape(points)[1])
