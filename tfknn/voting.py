"""From neighbours to predictions. Each neighbour casts one ballot, of some weight.

A ballot's weight depends only on the neighbours up to its own, so the first k ballots of a longer
list are the ballots for k. With `running=True`, the functions here answer for every such k at once.
"""

from collections.abc import Callable

import tensorflow as tf

from tfknn._internal.examples import require
from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import map_chunks

_MOST_HYPERPLANE_NEIGHBORS = 256
_PIECE_ELEMENTS = 2**20
# Sums that are equal on paper differ by less than this share.
_ROUNDING = 1e-12
_RIDGE = 0.25  # Times the squared distance of the nearest neighbour.


def distance_ballots(distances: tf.Tensor) -> tf.Tensor:
    """1 / distance for `[queries, k]`. Where a query equals some examples, they alone vote."""
    matches = tf.cast(distances == 0, tf.float64)
    return tf.where(distances[:, :1] == 0, matches, tf.math.reciprocal_no_nan(distances))


def check_hyperplane_k(k: int | tf.Tensor) -> int | tf.Tensor:
    """Refuses a k for which the hyperplane vote, whose cost grows as k³, would take too long."""
    limit = _MOST_HYPERPLANE_NEIGHBORS
    return require(k <= limit, f"the hyperplane vote takes a k of at most {limit}; got ", k, of=k)


def hyperplane_ballots(
    offsets: Callable[[slice], tf.Tensor], classes: tf.Tensor, columns: int
) -> tf.Tensor:
    """Ballots that add up, in each class, to 1 / the squared distance to its neighbours' plane.

    That distance is the least |Σ aᵢ(xᵢ - q)|² + ridge |a|² with Σ aᵢ = 1, and its inverse is the
    sum of the entries of (G + ridge I)⁻¹, for the Gram matrix G of the offsets xᵢ - q. With the
    Cholesky factor L, that sum is |L⁻¹1|², which has one term for each neighbour.

    Args:
        offsets: gives `[queries, k, columns]` neighbours minus queries, for a slice of them.
        classes: `[queries, k]`, each neighbour's class.
        columns: the width of an example.
    """
    count, k = tf.unstack(tf.shape(classes), 2)
    k = check_hyperplane_k(k)

    def solve(piece: slice) -> tf.Tensor:
        away = offsets(piece)
        gram = tf.matmul(away, away, transpose_b=True)
        gram *= tf.cast(classes[piece, :, None] == classes[piece, None, :], tf.float64)
        squares = tf.linalg.diag_part(gram)
        # The ridge follows the nearest distance, so the data's scale does not matter. The second
        # term keeps the matrix positive definite in floating point.
        ridge = _RIDGE * squares[:, :1] + 1e-9 * squares + 1e-300
        factor = tf.linalg.cholesky(tf.linalg.set_diag(gram, squares + ridge))
        terms = tf.linalg.triangular_solve(factor, tf.ones_like(squares)[..., None])[..., 0]
        return tf.where(squares[:, :1] == 0, distance_ballots(squares), tf.square(terms))

    return map_chunks(
        solve, count, tf.maximum(_PIECE_ELEMENTS // (k * (columns + k)), 1), tf.float64
    )


@shared_graph
def winners(
    classes: tf.Tensor, ballots: tf.Tensor, class_count: tf.Tensor, ties: str, running: bool = False
) -> tf.Tensor:
    """The winning class for `[queries, k]` ballots: `[queries]`, or `[queries, k]` if running."""

    def choose(one_hot: tf.Tensor, votes: tf.Tensor) -> tf.Tensor:
        tallies = tf.cumsum(votes, axis=1) if running else tf.reduce_sum(votes, 1, keepdims=True)
        tied = tallies >= tf.reduce_max(tallies, axis=2, keepdims=True) * (1 - _ROUNDING)
        if ties == "lowest":
            preference = tf.ones([], tf.float64)  # argmax takes the first of equals.
        elif ties == "highest":
            preference = tf.cast(tf.range(1, class_count + 1), tf.float64)
        else:
            nearness = tf.cast(tf.range(tf.shape(one_hot)[1], 0, -1), tf.float64)
            preference = tf.reduce_max(one_hot * nearness[:, None], axis=1, keepdims=True)
        chosen = tf.argmax(tf.cast(tied, tf.float64) * preference, axis=2, output_type=tf.int32)
        return chosen if running else chosen[:, 0]

    return _count(choose, classes, ballots, class_count, tf.int32)


@shared_graph
def shares(classes: tf.Tensor, ballots: tf.Tensor, class_count: tf.Tensor) -> tf.Tensor:
    """`[queries, classes]`: each class's share of `[queries, k]` ballots."""
    tallies = _count(lambda _, votes: tf.reduce_sum(votes, 1), classes, ballots, class_count)
    return tallies / tf.reduce_sum(ballots, axis=1, keepdims=True)


def share_of(chosen: tf.Tensor, classes: tf.Tensor, ballots: tf.Tensor) -> tf.Tensor:
    """`[queries]`: the share of one chosen class for each query."""
    theirs = ballots * tf.cast(classes == chosen[:, None], tf.float64)
    return tf.reduce_sum(theirs, axis=1) / tf.reduce_sum(ballots, axis=1)


def means(targets: tf.Tensor, ballots: tf.Tensor, running: bool = False) -> tf.Tensor:
    """Weighted means of `[queries, k]` or `[queries, k, targets]` values, over the neighbours."""
    total = tf.cumsum if running else tf.reduce_sum
    weights = ballots if targets.shape.rank == 2 else ballots[..., None]
    return total(targets * weights, axis=1) / total(weights, axis=1)


def _count(
    summarise: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    classes: tf.Tensor,
    ballots: tf.Tensor,
    class_count: tf.Tensor,
    dtype: tf.DType = tf.float64,
) -> tf.Tensor:
    """Summarises the one-hot labels and the votes, `[queries, k, classes]`, piece by piece."""
    count, k = tf.unstack(tf.shape(classes), 2)

    def of_piece(piece: slice) -> tf.Tensor:
        one_hot = tf.one_hot(classes[piece], class_count, dtype=tf.float64)
        return summarise(one_hot, one_hot * ballots[piece, :, None])

    return map_chunks(of_piece, count, tf.maximum(_PIECE_ELEMENTS // class_count // k, 1), dtype)
