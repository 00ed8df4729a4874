"""Short summaries of placed rows, whose distances never exceed those of the rows.

Summaries are float32, so each bound says how much rounding can add: two rows at distance d have
summaries within `growth * d + slack`, where the slack is that of either row.
"""

from typing import NamedTuple

import tensorflow as tf

from tfknn.search.pruning.space import ROUNDOFF

# Tiles are sorted and skipped by at most this many coordinates.
COORDINATES = 12


class Summary(NamedTuple):
    """Some rows' summaries."""

    points: tf.Tensor  # [rows, width], which a kernel compares for every pair
    sketches: tf.Tensor | None  # [rows, more], a tighter bound for the pairs that remain
    growth: tf.Tensor
    slack: tf.Tensor  # [rows]

    def widened(self, growth: tf.Tensor, slack: tf.Tensor) -> "Summary":
        """The same, allowing for one more step that has this growth and slack."""
        return self._replace(growth=self.growth * growth, slack=self.slack * growth + slack)


class WholeRows(NamedTuple):
    """For L2 where no projection pays: the point is the row itself."""

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]`."""
        return Summary(placed, None, *_after_moving(placed, tf.constant(2 * ROUNDOFF)))

    def coordinates(self, placed: tf.Tensor) -> tf.Tensor:
        """A few numbers for each row, whose distances are within the summaries' limits too."""
        return placed[:, :COORDINATES]


class PrincipalComponents(NamedTuple):
    """For L2. The sketch is a row's leading components (PCA), and the point is the first few."""

    basis: tf.Tensor  # [columns, sketch width], orthonormal
    leading: tf.Tensor | None  # None if the point is all of them

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]`."""
        sketches, rounding = tf.matmul(placed, self.basis), _after_projection(placed, self.basis)
        if self.leading is None:
            return Summary(sketches, None, *rounding)
        rest = tf.math.reduce_euclidean_norm(sketches[:, self.leading :], axis=1, keepdims=True)
        return Summary(tf.concat([sketches[:, : self.leading], rest], 1), sketches, *rounding)

    def coordinates(self, placed: tf.Tensor) -> tf.Tensor:
        """As `WholeRows.coordinates`."""
        return tf.matmul(placed, self.basis[:, :COORDINATES])


class ComponentsAndRest(NamedTuple):
    """For L2, where no sketch is needed. The point ends with the length of what PCA leaves out."""

    basis: tf.Tensor  # [columns, width - 1], orthonormal

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]`."""
        components = tf.matmul(placed, self.basis)
        rest = placed - tf.matmul(components, self.basis, transpose_b=True)
        length = tf.math.reduce_euclidean_norm(rest, axis=1, keepdims=True)
        # The length has the errors of both products and of its own sum: under three of the first.
        rounding = _after_moving(placed, 3.2 * projection_error(self.basis))
        return Summary(tf.concat([components, length], 1), None, *rounding)

    def coordinates(self, placed: tf.Tensor) -> tf.Tensor:
        """As `WholeRows.coordinates`."""
        return tf.matmul(placed, self.basis[:, :COORDINATES])


class GroupSums(NamedTuple):
    """For L1. The point sums groups of columns, within which differences can only cancel."""

    groups: tf.Tensor | None  # [columns, width], one 1 or -1 in each row; None keeps the columns
    coarse: tf.Tensor  # [columns, coordinates], alike

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]`."""
        points = placed if self.groups is None else tf.matmul(placed, self.groups)
        error = 5 * sum_error(tf.shape(placed)[1])
        return Summary(points, None, 1 + error, error * tf.reduce_sum(tf.abs(placed), axis=1))

    def coordinates(self, placed: tf.Tensor) -> tf.Tensor:
        """As `WholeRows.coordinates`."""
        return tf.matmul(placed, self.coarse)


class UnaryCodes(NamedTuple):
    """For L1 by matmul. The sketch is the group sums, and the point is the PCA of their codes.

    Write a number as a run of ones of that length, and the L1 distance of two numbers becomes the
    squared L2 distance of their codes. Averaging the code over a few intervals keeps it short.
    """

    sums: GroupSums
    edges: tf.Tensor  # [intervals + 1, sketch width]
    middles: tf.Tensor  # [intervals, sketch width], the mean of the sketches clipped to each
    basis: tf.Tensor  # [intervals * sketch width, width], orthonormal

    def summarise(self, placed: tf.Tensor) -> Summary:
        """Summarises `[rows, columns]`."""
        summed = self.sums.summarise(placed)
        codes = unary_codes(summed.points, self.edges, self.middles)
        summary = summed._replace(points=tf.matmul(codes, self.basis), sketches=summed.points)
        return summary.widened(*_after_projection(codes, self.basis))

    def coordinates(self, placed: tf.Tensor) -> tf.Tensor:
        """As `WholeRows.coordinates`."""
        return self.sums.coordinates(placed)


Bound = WholeRows | PrincipalComponents | ComponentsAndRest | GroupSums | UnaryCodes


def unary_codes(sketches: tf.Tensor, edges: tf.Tensor, middles: tf.Tensor) -> tf.Tensor:
    """`[rows, intervals * sketch width]`: how far each value reaches into each interval."""
    low, high = tf.reshape(edges[:-1], [-1]), tf.reshape(edges[1:], [-1])
    repeated = tf.tile(sketches, [1, tf.shape(middles)[0]])
    reach = tf.minimum(tf.maximum(repeated, low), high) - tf.reshape(middles, [-1])
    return reach * tf.math.reciprocal_no_nan(tf.sqrt(high - low))


def sum_error(terms: tf.Tensor) -> tf.Tensor:
    """The most that float32 can be off in a sum of products, as a share of the terms' sizes."""
    return tf.cast(terms + 8, tf.float32) * ROUNDOFF


def projection_error(basis: tf.Tensor) -> tf.Tensor:
    """How far a float32 product with an orthonormal basis can move a row of length 1."""
    terms, width = tf.unstack(tf.shape(basis), 2)
    return sum_error(terms) * (tf.sqrt(tf.cast(width, tf.float32)) + 2)


def _after_projection(rows: tf.Tensor, basis: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return _after_moving(rows, projection_error(basis))


def _after_moving(rows: tf.Tensor, error: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The growth and slack of squared distances, if each row moves by `error` times its length.

    A row at distance d from one of length r is no longer than r + d, so they end within
    d + error * (2r + d). Square that, and use 4rd <= r² + 4d².
    """
    lengths = tf.math.reduce_euclidean_norm(rows, axis=1)  # tf.norm would store the squares.
    return (1 + error) * (1 + 5 * error), error * (1 + 5 * error) * tf.square(lengths)
