"""Builds the filter that is likely to be the fastest for the data, on this processor."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.search.pruning import fitting, layout, pixels
from tfknn.search.pruning.arrangement import Arrangement
from tfknn.search.pruning.bounds import WholeRows
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.products import FloatProducts
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.pruning.visits import Visits

# The speeds that the compiled kernels need, as multiples of a float32 matmul's.
_LEAST_INT8_RATE = 1.4
_LEAST_INT16_RATE = 0.1
# A kernel's speed does not show in fewer steps than this.
_LEAST_TIMED_STEPS = 2**27
_TIMED_QUERIES = 128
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
    rate = int8_rate() if compiled and examples.shape[1] >= 64 else 1
    rate = rate if rate >= _LEAST_INT8_RATE else 1
    arranged = Arrangement(trial, fitting.principal_components(trial, rate), examples)
    # The float32 kernel lets each query skip tiles, which may save more than int8 does.
    if rate > 1 and arranged.share * rate > 1:
        if kernel := fitting.int8_kernel(trial, arranged.bound):
            return layout.build(arranged, kernel, trial.refines_pixels)
        arranged = Arrangement(trial, fitting.principal_components(trial, 1), examples)
    return layout.build(arranged, fitting.float_kernel(trial, arranged.bound), trial.refines_pixels)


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
        _int8_product(tf.ones([256, 256], tf.int8), tf.ones([256, 2016], tf.int8))
    except tf.errors.OpError:
        return False
    return True


@functools.cache
def int8_rate() -> float:
    """The int8 kernel's speed as a multiple of the float32 kernel's.

    Only with instructions for it, such as VNNI, is it above 1. The bare matmul, which compiles
    quickly, shows whether there are any.
    """
    ours, theirs = tf.ones([256, 256], tf.int8), tf.ones([256, 2016], tf.int8)
    if (
        256 * 256 * 2016 / _seconds(lambda: _int8_product(ours, theirs))
        < 2 * _float_steps_a_second()
    ):
        return 1.0
    points = tf.ones([32, 480, 191])
    queries = WholeRows().summarise(points[0, :_TIMED_QUERIES])

    def seconds(kernel: Any) -> float:
        held = kernel.holding(len(points), *kernel.encode(points, points[..., 0]))
        return _seconds_a_step(held.probe(queries, 2**23), *points.shape[:2])

    return seconds(FloatProducts()) / seconds(Int8Products(tf.eye(points.shape[2])))


@tf.function(jit_compile=True, autograph=False)
def _int8_product(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.matmul(first, second, output_type=tf.int32)


@functools.cache
def _float_steps_a_second() -> float:
    ours, theirs = tf.ones([256, 256]), tf.ones([256, 2016])
    return 256 * 256 * 2016 / _seconds(lambda: tf.matmul(ours, theirs))


def _is_fast(stored: Tiled, trial: fitting.Trial) -> bool:
    """Whether XLA vectorised the int16 kernel. Some of its versions are ten times slower."""
    queries = tf.gather(trial.sample, np.arange(_TIMED_QUERIES) % len(trial.sample))
    summary = stored.bound.summarise(queries)
    tiles, rows = stored.tiles.rows.shape
    size = _TIMED_QUERIES * (summary.points.shape[1] + _PAIR_STEPS)
    if tiles * rows * size < _LEAST_TIMED_STEPS:
        return True
    tiles = min(2 * _LEAST_TIMED_STEPS // (rows * size) + 1, tiles)
    seconds = _seconds_a_step(stored.kernel.probe(summary, 2**23), tiles, rows)
    return 1 / seconds > _LEAST_INT16_RATE * _float_steps_a_second()


def _seconds_a_step(probe: Any, tiles: int, rows: int) -> float:
    """A kernel's time for one column of one pair, in a round of visits to its first tiles."""
    (count, width), length = probe.summary.points.shape, tf.constant(rows)
    size, each_round = probe.shape(tf.constant(count), length)
    some, _ = Visits.by_all(tf.range(tiles) * rows, length, count, size, each_round).split()
    return _seconds(lambda: probe.score(some)) / (
        int(tf.size(some.queries)) * rows * (width + _PAIR_STEPS)
    )


def _seconds(call: Callable[[], Any]) -> float:
    """The least time of a few calls."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
