"""From neighbours to predictions: weigh each neighbour, then sum the one-hot labels.

A neighbour's weight depends only on the neighbours up to itself, so the first k weights of a
longer list are the weights for k. The `running` functions use that to answer for every k at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfknn._internal.graphs import shared_graph
from tfknn._internal.loops import map_chunks
from tfknn._internal.values import require
from tfknn.config import MAX_HYPERPLANE_K, TIES, ModelConfig, lookup

_CHUNK_ELEMENTS = 2**20
# Sums that are equal on paper differ by less than this share.
_ROUNDING = 1e-12
_RIDGE = 0.25  # Times the squared distance of the nearest neighbour.


class Neighborhood(NamedTuple):
    """What a weighting may use. All but the distances are worked out on demand.

    Attributes:
        distances: `[queries, k]`, nearest first.
        classes: gives the neighbours' `[queries, k]` class numbers.
        offsets: gives `[queries, k, columns]` neighbours minus queries, for a slice of the queries.
        columns: the width of an offset.
    """

    distances: tf.Tensor
    classes: Callable[[], tf.Tensor]
    offsets: Callable[[slice], tf.Tensor]
    columns: int


# Weightings. Each gives `[queries, k]` weights, and is listed in `config.WEIGHTINGS`.


def uniform(near: Neighborhood, config: ModelConfig) -> tf.Tensor:
    """Every neighbour counts the same."""
    return tf.raw_ops.OnesLike(x=near.distances)  # A fifth of the time of tf.ones_like.


def inverse_distance(near: Neighborhood, config: ModelConfig) -> tf.Tensor:
    """1 / distance. Where a query equals some examples, they alone vote."""
    return _inverse(near.distances)


def softmax(near: Neighborhood, config: ModelConfig) -> tf.Tensor:
    """exp(-distance / temperature), scaled so that the nearest has 1 and not all underflow."""
    return tf.exp((near.distances[:, :1] - near.distances) / config.temperature)


def hyperplane(near: Neighborhood, config: ModelConfig) -> tf.Tensor:
    """Weights that add up, in each class, to 1 / the squared distance to its neighbours' plane.

    This is HKNN (Vincent and Bengio, 2001). The distance is the least
    |Σ aᵢ(xᵢ - q)|² + ridge |a|² with Σ aᵢ = 1, and its inverse is the sum of the entries of
    (G + ridge I)⁻¹, for the Gram matrix G of the offsets xᵢ - q. With the Cholesky factor L, that
    sum is |L⁻¹1|², which has one term for each neighbour.
    """
    classes = near.classes()
    count, k = tf.unstack(tf.shape(classes), 2)
    rule = f"the hyperplane vote takes a k of at most {MAX_HYPERPLANE_K}; got "
    k = require(k <= MAX_HYPERPLANE_K, rule, k, of=k)

    def solve(chunk: slice) -> tf.Tensor:
        return _hyperplane_weights(near.offsets(chunk), classes[chunk])

    size = tf.maximum(_CHUNK_ELEMENTS // (k * (near.columns + k)), 1)
    return map_chunks(solve, count, size, tf.float64)


@shared_graph
def _inverse(distances: tf.Tensor) -> tf.Tensor:
    matches = tf.cast(distances == 0, tf.float64)
    return tf.where(distances[:, :1] == 0, matches, tf.math.reciprocal_no_nan(distances))


@shared_graph
def _hyperplane_weights(offsets: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    gram = tf.matmul(offsets, offsets, transpose_b=True)
    gram *= tf.cast(classes[:, :, None] == classes[:, None, :], tf.float64)
    squares = tf.linalg.diag_part(gram)
    # The ridge follows the nearest distance, so the data's scale does not matter. The second
    # term keeps the matrix positive definite in floating point.
    ridge = _RIDGE * squares[:, :1] + 1e-9 * squares + 1e-300
    factor = tf.linalg.cholesky(tf.linalg.set_diag(gram, squares + ridge))
    terms = tf.linalg.triangular_solve(factor, tf.ones_like(squares)[..., None])[..., 0]
    return tf.where(squares[:, :1] == 0, _inverse(squares), tf.square(terms))


# Tie rules. Each takes the neighbours' one-hot labels, `[queries, k, classes]`, and gives a
# positive preference for each class. They are listed in `config.TIES`.


def prefer_lowest(one_hot: tf.Tensor) -> tf.Tensor:
    """The lowest label wins."""
    return tf.cast(tf.range(tf.shape(one_hot)[2], 0, -1), tf.float64)


def prefer_highest(one_hot: tf.Tensor) -> tf.Tensor:
    """The highest label wins."""
    return tf.cast(tf.range(1, tf.shape(one_hot)[2] + 1), tf.float64)


def prefer_nearest(one_hot: tf.Tensor) -> tf.Tensor:
    """The label of the nearest neighbour among the tied classes wins."""
    nearness = tf.cast(tf.range(tf.shape(one_hot)[1], 0, -1), tf.float64)
    return tf.reduce_max(one_hot * nearness[:, None], axis=1, keepdims=True)


# Votes. `classes` and `weights` are `[queries, k]`.


@shared_graph
def winners(
    classes: tf.Tensor, weights: tf.Tensor, class_count: tf.Tensor, ties: str, running: bool = False
) -> tf.Tensor:
    """The winning class: `[queries]`, or if running `[queries, k]`."""

    count, k = tf.unstack(tf.shape(classes), 2)

    def choose(chunk: slice) -> tf.Tensor:
        one_hot = tf.one_hot(classes[chunk], class_count, dtype=tf.float64)
        votes = one_hot * weights[chunk, :, None]
        tallies = tf.cumsum(votes, axis=1) if running else tf.reduce_sum(votes, 1, keepdims=True)
        tied = tallies >= tf.reduce_max(tallies, axis=2, keepdims=True) * (1 - _ROUNDING)
        preference = lookup("ties", ties, TIES)(one_hot)
        chosen = tf.argmax(tf.cast(tied, tf.float64) * preference, axis=2, output_type=tf.int32)
        return chosen if running else chosen[:, 0]

    return map_chunks(choose, count, tf.maximum(_CHUNK_ELEMENTS // class_count // k, 1), tf.int32)


@shared_graph
def renumbered(classes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each query's classes numbered from 0 in their order, and the class of each such number."""
    ordered = tf.sort(classes, axis=1)
    steps = tf.cast(ordered[:, 1:] != ordered[:, :-1], tf.int32)
    ranks = tf.cumsum(tf.pad(steps, [[0, 0], [1, 0]]), axis=1)
    local = tf.gather(ranks, tf.searchsorted(ordered, classes), batch_dims=1)
    count, k = tf.unstack(tf.shape(classes), 2)
    present = tf.math.unsorted_segment_max(classes, local + tf.range(count)[:, None] * k, count * k)
    return local, tf.reshape(present, [count, k])


def probabilities(classes: tf.Tensor, weights: tf.Tensor, class_count: tf.Tensor) -> tf.Tensor:
    """`[queries, classes]`: each class's share of the vote."""
    count, width = tf.shape(classes, tf.int64)[0], tf.cast(class_count, tf.int64)
    cells = tf.cast(classes, tf.int64) + tf.range(count)[:, None] * width
    tallies = tf.reshape(
        tf.math.unsorted_segment_sum(weights, cells, count * width), [count, width]
    )
    return tallies / tf.reduce_sum(weights, axis=1, keepdims=True)


def vote_share(chosen: Any, classes: Any, weights: Any) -> tf.Tensor:
    """`[queries]`: the share of the vote that one chosen class for each query has."""
    theirs = weights * tf.cast(classes == chosen[:, None], tf.float64)
    return tf.reduce_sum(theirs, axis=1) / tf.reduce_sum(weights, axis=1)


def means(targets: tf.Tensor, weights: tf.Tensor, running: bool = False) -> tf.Tensor:
    """Weighted means of `[queries, k]` or `[queries, k, targets]` values, over the neighbours."""
    total = tf.cumsum if running else tf.reduce_sum
    weights = weights if targets.shape.rank == 2 else weights[..., None]
    return total(targets * weights, axis=1) / total(weights, axis=1)
