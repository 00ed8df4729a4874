"""A compiled kernel that compares whole rows of uint8 in integers, for the pairs that survive.

It is several times as fast as brute force, which then measures little more than the neighbours.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_chunks
from tfknn.search.pruning.space import Space

_FEWEST_COLUMNS = 64
_MOST_COLUMNS = 2**31 // 255**2
# Each call of the kernel is padded to one of these sizes: for one query, and for more.
_CHUNK_ELEMENTS = (2**18, 2**20)
_SLICES = 8


def suit(space: Space, examples: np.ndarray) -> bool:
    """Whether the kernel can take these examples, and would gain anything."""
    plain = examples.dtype == np.uint8 and space.one_hot is None
    return plain and _FEWEST_COLUMNS <= examples.shape[1] <= _MOST_COLUMNS


def distances(
    squared: bool, queries: tuple[tf.Tensor, tf.Tensor], examples: tuple[tf.Tensor, tf.Tensor]
) -> tf.Tensor:
    """The L1 or squared L2 distances of some pairs, given as for `exhaustive.of_pairs`."""
    count = tf.size(examples[1])
    size = tf.where(tf.shape(queries[0])[0] == 1, *_CHUNK_ELEMENTS) // examples[0].shape[1]
    kernel = _squares if squared else _absolutes
    ours, theirs = (tf.pad(rows, [[0, -count % size]]) for _, rows in (queries, examples))

    def of_chunk(chunk: slice) -> tf.Tensor:
        first = tf.gather(queries[0], ours[chunk])
        with tf.control_dependencies([first]):  # As in `exhaustive.of_pairs`.
            return kernel(first, tf.gather(examples[0], theirs[chunk]))

    sums = tf.cond(
        count > 0,
        lambda: map_chunks(of_chunk, count, size, tf.int32)[:count],
        lambda: tf.zeros([0], tf.int32),
    )
    return tf.cast(sums, tf.float64)


def by_angle(space: Space, squares: tf.Tensor, queries: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Cosine's or dot's squared distances, rounded down, from L2's and the two sides' lengths."""
    sizes = tf.math.rint(tf.square(rows))  # The squares of the lengths are whole.
    along = tf.math.divide_no_nan(tf.math.rint(tf.square(queries)) + sizes - squares, 2 * queries)
    if space.is_dot:
        return (space.length**2 + sizes) * (1 - 1e-12) - 2 * space.length * along
    cosines = tf.math.divide_no_nan(along, rows)
    return tf.where(cosines > 0, 2 - 1e-12 - 2 * cosines, 0)


def _sums(term: Callable[..., tf.Tensor], queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
    """Adds slices of the columns first, for XLA vectorises that far better than a long sum."""
    columns = examples.shape[1]
    width = 16 * ceil_div(columns, 16 * _SLICES)
    slices = [slice(start, start + width) for start in range(0, columns, width)]
    terms = [term(queries[:, some], examples[:, some]) for some in slices]
    rest = [terms.pop()] if columns % width else []
    parts = [functools.reduce(tf.add, terms), *rest]
    return sum(tf.reduce_sum(tf.cast(part, tf.int32), axis=1) for part in parts)


@tf.function(jit_compile=True, autograph=False)
def _absolutes(queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
    return _sums(
        lambda q, x: tf.abs(tf.cast(x, tf.int16) - tf.cast(q, tf.int16)), queries, examples
    )


@tf.function(jit_compile=True, autograph=False)
def _squares(queries: tf.Tensor, examples: tf.Tensor) -> tf.Tensor:
    return _sums(
        lambda q, x: tf.square(tf.cast(x, tf.int32) - tf.cast(q, tf.int32)), queries, examples
    )
