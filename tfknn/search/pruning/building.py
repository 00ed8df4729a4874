"""Builds the filter that is likely to be the fastest for the data, on this processor."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.search.pruning import fitting, layout, pixels
from tfknn.search.pruning.bounds import Bound, WholeRows
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.products import FloatProducts
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiled import Tiled
from tfknn.search.pruning.visits import Visits, by_all

# The speeds that the compiled kernels need, as multiples of a float32 matmul's.
_LEAST_INT8_RATE = 1.4
_LEAST_INT16_RATE = 0.1
# A kernel's speed does not show in fewer steps than this.
_LEAST_TIMED_STEPS = 2**27
_TIMED_QUERIES = 128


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
        lay_out = functools.partial(layout.build, space, examples=examples, trial=trial)
        bound: Bound | None
        if space.squared:
            if compiled and examples.shape[1] >= 64 and int8_rate() >= _LEAST_INT8_RATE:
                bound = fitting.principal_components(trial, int8_rate())
                if kernel := fitting.int8_kernel(trial, bound):
                    return lay_out(bound, kernel)
            bound = fitting.principal_components(trial, rate=1)
        else:
            if compiled:
                bound = fitting.group_sums(trial)
                if _is_fast(stored := lay_out(bound, fitting.int16_kernel(trial, bound)), trial):
                    return stored
                trial.refines_pixels = False
            bound = fitting.unary_codes(trial)
        return None if bound is None else lay_out(bound, fitting.float_kernel(trial, bound))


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
    (tiles, rows), size = stored.rows.shape, int(tf.size(summary.points))
    if tiles * rows * size < _LEAST_TIMED_STEPS:
        return True
    tiles = min(2 * _LEAST_TIMED_STEPS // (rows * size) + 1, tiles)
    seconds = _seconds_a_step(stored.kernel.probe(summary, 2**23), tiles, rows)
    return 1 / seconds > _LEAST_INT16_RATE * _float_steps_a_second()


def _seconds_a_step(probe: Any, tiles: int, rows: int) -> float:
    """A kernel's time for one column of one pair, in a round of visits to its first tiles."""
    (count, width), length = probe.summary.points.shape, tf.constant(rows)
    size, each_round = probe.shape(tf.constant(count), length)
    some, _ = Visits(*by_all(tf.range(tiles) * rows, count, size), length, each_round).split()
    return _seconds(lambda: probe.score(some)) / (int(tf.size(some.queries)) * rows * width)


def _seconds(call: Callable[[], Any]) -> float:
    """The least time of a few calls."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
