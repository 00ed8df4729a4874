"""Builds the filter that is likely to be the fastest for the data, on this processor."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn.search.pruning import fitting, pixels, tiles
from tfknn.search.pruning.filters import Tiled
from tfknn.search.pruning.integers import BATCH_SIZES
from tfknn.search.pruning.products import FloatProducts
from tfknn.search.pruning.space import Space

# The speeds that the compiled kernels need, as multiples of a float32 matmul's.
_LEAST_INT8_RATE = 1.8
_LEAST_INT16_RATE = 0.1
# A kernel's speed does not show in fewer steps than this.
_LEAST_TIMED_STEPS = 2**27


def build(space: Space, examples: np.ndarray, k: int, compiled: bool) -> Tiled | None:
    """A filter for `[rows, columns]` examples; None if a scan would be as quick.

    Args:
        space: fitted to the examples.
        examples: at least two.
        k: the likely number of neighbours.
        compiled: whether it may use XLA.
    """
    with tf.device("/CPU:0"):
        compiled = compiled and int8_rate() > 0
        trial = fitting.Trial(space, examples, k, compiled and pixels.suit(space, examples))
        if space.squared:
            if compiled and int8_rate() >= _LEAST_INT8_RATE and examples.shape[1] >= 64:
                bound = fitting.principal_components(trial, _LEAST_INT8_RATE)
                if kernel := fitting.int8_kernel(trial, bound):
                    return tiles.build(space, bound, kernel, examples, trial)
            bound = fitting.principal_components(trial, rate=1)
            return tiles.build(space, bound, FloatProducts(), examples, trial)
        if compiled:
            sums = fitting.group_sums(trial)
            stored = tiles.build(space, sums, fitting.int16_kernel(trial, sums), examples, trial)
            if _is_fast(stored, trial):
                return stored
            trial.refines_pixels = False
        codes = fitting.unary_codes(trial)
        return (
            None if codes is None else tiles.build(space, codes, FloatProducts(), examples, trial)
        )


@functools.cache
def int8_rate() -> float:
    """The speed of XLA's int8 matmul as a multiple of float32's; 0 if there is no XLA.

    It is about 3 on processors with instructions for it, such as VNNI, and 1 on others.
    """
    product = functools.partial(tf.matmul, output_type=tf.int32)
    compiled = tf.function(product, jit_compile=True, autograph=False)
    ours, theirs = tf.ones([256, 256], tf.int8), tf.ones([256, 2016], tf.int8)
    try:
        return 256 * 256 * 2016 / _seconds(lambda: compiled(ours, theirs)) / _float_steps_a_second()
    except tf.errors.OpError:
        return 0.0


@functools.cache
def _float_steps_a_second() -> float:
    ours, theirs = tf.ones([256, 256]), tf.ones([256, 2016])
    return 256 * 256 * 2016 / _seconds(lambda: tf.matmul(ours, theirs))


def _is_fast(stored: Tiled, trial: fitting.Trial) -> bool:
    """Whether XLA vectorised the int16 kernel. Some of its versions are ten times slower."""
    queries = tf.gather(trial.sample, np.arange(BATCH_SIZES[-1]) % len(trial.sample))
    summary = stored.bound.summarise(queries)
    count = 2 * _LEAST_TIMED_STEPS // (int(tf.size(summary.points)) * stored.rows.shape[1]) + 1
    probe = stored.kernel.probe(summary)
    some = tf.range(min(count, int(probe.most_tiles), len(stored.rows)))
    steps = int(tf.size(summary.points)) * len(some) * stored.rows.shape[1]
    if steps < _LEAST_TIMED_STEPS:
        return True
    return steps / _seconds(lambda: probe.score(some)) > _LEAST_INT16_RATE * _float_steps_a_second()


def _seconds(call: Callable[[], Any]) -> float:
    """The least time of a few calls."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
