"""Builds the filter that is likely to be the fastest for the data, on this processor."""

import functools
import math
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.search.pruning import fitting, layout, pixels
from tfknn.search.pruning.arrangement import Arrangement
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.pruning.visits import Visits

# What the int8 kernel spends on a pair beside its matmul, in the float32 kernel's columns.
_INT8_EXTRA_COLUMNS = 96
# The speed that the int16 kernel needs, as a multiple of a float32 matmul's.
_LEAST_INT16_RATE = 0.1
# A kernel's speed does not show in fewer steps than this.
_LEAST_TIMED_STEPS = 2**27
_TIMED_QUERIES = 128
_TIMED_MATMUL = (_TIMED_QUERIES, 768, 4032)
# Storing a pair's score takes as long as this many of its columns.
_PAIR_STEPS = 16


def build(space: Space, examples: np.ndarray, k: int, compiled: bool) -> Tiled | None:
    """A filter for `[rows, columns]` examples; None if a scan would be as quick.

    Args:
        space: fitted to the examples.
        examples: at least two.
        k: the likely number of neighbours.
        compiled: whether it may use XLA.
    """
    with tf.device("/CPU:0"):
        compiled = compiled and has_xla()
        trial = fitting.Trial(space, examples, k, compiled and pixels.suit(space, examples))
        return (_for_l2 if space.squared else _for_l1)(trial, examples, compiled)


def _for_l2(trial: fitting.Trial, examples: np.ndarray, compiled: bool) -> Tiled:
    bound = fitting.principal_components(trial)
    arranged = Arrangement(trial, bound, examples)
    width = bound.summarise(trial.queries).points.shape[1]
    # Only the float32 kernel lets each query skip tiles, which may save more than int8 does.
    spare = arranged.share * width - _INT8_EXTRA_COLUMNS
    pays = compiled and spare > 0 and width / int8_rate() < spare
    int8 = fitting.int8_kernel(trial, bound) if pays else None
    return layout.build(arranged, int8 or fitting.float_kernel(trial, bound), trial.refines_pixels)


def _for_l1(trial: fitting.Trial, examples: np.ndarray, compiled: bool) -> Tiled | None:
    if compiled:
        sums = fitting.group_sums(trial)
        arranged, kernel = Arrangement(trial, sums, examples), fitting.int16_kernel(trial, sums)
        if _is_fast(stored := layout.build(arranged, kernel, trial.refines_pixels), trial):
            return stored
        trial.refines_pixels = False
    if (codes := fitting.unary_codes(trial)) is None:
        return None
    return layout.build(
        Arrangement(trial, codes, examples), fitting.float_kernel(trial, codes), False
    )


@functools.cache
def has_xla() -> bool:
    """Whether this build of TensorFlow can compile for the CPU."""
    try:
        _timed_matmul(tf.int8)()
    except tf.errors.OpError:
        return False
    return True


@functools.cache
def int8_rate() -> float:
    """An int8 matmul's speed as a multiple of a float32 one's. It needs VNNI or such to pass 1."""
    float32, int8 = _seconds(_timed_matmul(tf.float32), _timed_matmul(tf.int8))
    return float32 / int8


@tf.function(jit_compile=True, autograph=False)
def _int8_product(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.matmul(first, second, transpose_b=True, output_type=tf.int32)


def _timed_matmul(dtype: tf.DType) -> Callable[[], tf.Tensor]:
    queries, width, rows = _TIMED_MATMUL
    ours = tf.ones([queries, width], dtype)
    if dtype == tf.int8:
        return functools.partial(_int8_product, ours, tf.ones([rows, width], dtype))
    return functools.partial(tf.matmul, ours, tf.ones([width, rows], dtype))


def _is_fast(stored: Tiled, trial: fitting.Trial) -> bool:
    """Whether XLA vectorised the int16 kernel. Some of its versions are ten times slower."""
    queries = tf.gather(trial.sample, np.arange(_TIMED_QUERIES) % len(trial.sample))
    summary = stored.bound.summarise(queries)
    tiles, rows = stored.tiles.rows.shape
    pair_steps = summary.points.shape[1] + _PAIR_STEPS
    size = _TIMED_QUERIES * pair_steps
    if tiles * rows * size < _LEAST_TIMED_STEPS:
        return True
    tiles = min(2 * _LEAST_TIMED_STEPS // (rows * size) + 1, tiles)
    probe, length = stored.kernel.probe(summary, 2**23), tf.constant(rows)
    group, each_round = probe.shape(tf.constant(_TIMED_QUERIES), length)
    visits = Visits.by_all(tf.range(tiles) * rows, length, _TIMED_QUERIES, group, each_round)
    some, _ = visits.split()
    float32, int16 = _seconds(_timed_matmul(tf.float32), lambda: probe.score(some))
    steps = int(tf.size(some.queries)) * rows * pair_steps
    return steps / int16 > _LEAST_INT16_RATE * math.prod(_TIMED_MATMUL) / float32


def _seconds(*calls: Callable[[], Any]) -> list[float]:
    """Each call's least time. They take turns, so that a busy machine slows them alike."""
    turns = [[timeit.timeit(call, number=1) for call in calls] for _ in range(5)]
    return np.min(turns, axis=0).tolist()
