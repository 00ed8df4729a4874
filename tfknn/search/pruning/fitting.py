"""Chooses a bound by trying some on a sample of the examples. A poor choice costs only time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal.loops import map_in_threads
from tfknn.search.pruning import bounds, learning
from tfknn.search.pruning.bounds import Bound
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.int16 import STEP, Int16Differences, narrow_width
from tfknn.search.pruning.products import FloatProducts
from tfknn.search.pruning.space import Space
from tfknn.search.pruning.tiles import Boxes

_SAMPLE_ROWS = 4096
_SAMPLE_ELEMENTS = 2**23
_TRIAL_QUERIES = 64
_THRESHOLD_SAMPLES = 4
_WIDTHS = (16, 32, 48, 64, 96, 128, 160, 192, 256)
_GROUP_COUNTS = (32, 64, 128, 192, 384)
_SKETCH_WIDTH = 352
_SHORT_WIDTH = 63
_WIDEST_ROTATION = 1024  # Its cost grows as the cube.
_INTERVALS = 8

# Rough costs, in a kernel's steps for one column of one pair: of a survivor, and of its columns.
_SURVIVOR_COST = 3000
_COLUMN_COST = 30
_PIXEL_COST = 12
# For a lone query: of reading one column of a point from memory, and of refining a survivor.
_READING_COST = 10
_REFINING_COST = 8000
# A scan's cost for one column under L1.
_SCAN_COST = 20


class Trial:
    """A sample of placed examples, and a few more as queries with their likely thresholds."""

    def __init__(self, space: Space, examples: np.ndarray, k: int, refines_pixels: bool) -> None:
        self.refines_pixels = refines_pixels
        count, columns = examples.shape
        self._count, self._whole = count, examples.dtype == np.uint8
        size = min(_SAMPLE_ROWS, max(_SAMPLE_ELEMENTS // columns, 256))
        picks = np.random.default_rng(0).permutation(count)[: size * _THRESHOLD_SAMPLES]
        asked, picks = np.split(picks, [min(_TRIAL_QUERIES, count // 2)])
        self.space, self.queries = space, space.place_queries(tf.constant(examples[asked]))

        def place(rows: np.ndarray) -> tuple[tf.Tensor, Any, np.ndarray]:
            some = tf.constant(examples[rows])
            placed, bonuses = space.place(some), space.bonuses(some)
            bonuses = np.zeros(len(rows), np.float32) if bonuses is None else bonuses.numpy()
            rough = learning.squared_distances(self.queries, placed).numpy() - bonuses
            if space.squared:
                return placed, bonuses, rough
            nearest = tf.nn.top_k(-rough, min(len(rows), 4 + k // 32)).indices
            return placed, bonuses, space.total(tf.gather(placed, nearest) - self.queries[:, None])

        chunks = np.array_split(picks, -(-len(picks) * 4 // size))
        placed, bonuses, found = zip(*map_in_threads(place, chunks), strict=True)
        distances = np.sort(np.concatenate(found, axis=1), axis=1)
        rank = min(k * len(picks) // count, distances.shape[1] - 1)
        self.limits = distances[:, rank, None]
        self.sample = learning.without_outliers(tf.concat(placed[:4], 0))
        self._more = placed[4:12]
        self._rows, self._bonuses = tf.concat(placed[-2:], 0), np.concatenate(bonuses[-2:])

    def large_sample(self) -> tf.Tensor:
        """`sample` and more rows, for what gains by them."""
        return learning.without_outliers(tf.concat([self.sample, *self._more], 0))

    def share_needed(self, bound: Bound, boxes: Boxes) -> float:
        """The share of the tiles that a query cannot skip."""
        limits = tf.constant(self.limits[:, 0])
        return float(np.mean(boxes.reach(self.space, bound.coordinates(self.queries), limits)))

    def share_kept(self, bound: Bound, width: int) -> float:
        """The share of the rows that a matmul of the points' first coordinates cannot rule out."""
        ours, theirs = (bound.summarise(x).points[:, :width] for x in (self.queries, self._rows))
        return self._share(ours, theirs, squared=True)

    def cheapest(self, choices: Iterable[Bound], whole_cost: float, rate: float) -> Bound | None:
        """The best of ever wider bounds; None if using all the columns would cost less."""
        best, least, columns = None, whole_cost, self.sample.shape[1]
        for bound in choices:
            ours, theirs = bound.summarise(self.queries), bound.summarise(self._rows)
            cost = ours.points.shape[1] * (
                1 / rate + columns / self._count
            )  # To score; to project.
            verified = self._share(ours.points, theirs.points, ours.sketches is not None)
            if ours.sketches is not None:
                cost += verified * (_SURVIVOR_COST + ours.sketches.shape[1] * _COLUMN_COST)
                verified = min(verified, self._share(ours.sketches[:32], theirs.sketches, False))
            passes = 4 if self.space.bound.unit_length else 1 if self._whole else 2
            each = _PIXEL_COST if self.refines_pixels else _COLUMN_COST * passes
            cost += verified * (_SURVIVOR_COST + columns * each)
            if cost < least:
                best, least = bound, cost
            if ours.points.shape[1] / rate * 1.4 > least:
                break
        return best

    def distances(self, queries: tf.Tensor, rows: tf.Tensor) -> np.ndarray:
        """`[queries, rows]` rough distances in the space."""
        if self.space.squared:
            return learning.squared_distances(queries, rows).numpy()
        across = tf.transpose(rows)
        each = map_in_threads(lambda q: self.space.total(across - q[:, None], 0), queries.numpy())
        return np.stack(list(each))

    def _share(self, queries: tf.Tensor, rows: tf.Tensor, squared: bool) -> float:
        found = (learning.squared_distances if squared else self.distances)(queries, rows)
        return float(np.mean(np.asarray(found) - self._bonuses < self.limits[: len(queries)]))


def principal_components(trial: Trial) -> Bound:
    """The bound for L2."""
    columns = trial.sample.shape[1]
    if trial.refines_pixels:
        basis = learning.principal_axes(trial.sample, _WIDTHS[-1])
    else:
        basis = learning.principal_axes(trial.large_sample(), _SKETCH_WIDTH)
    widths = [width for width in _WIDTHS if 1.5 * width <= columns]

    def choices() -> Iterator[Bound]:
        for width in widths:
            if trial.refines_pixels:
                yield bounds.ComponentsAndRest(basis[:, : width - 2])
            else:
                yield bounds.PrincipalComponents(basis[:, : 2 * width + 32], tf.constant(width - 2))

    whole = bounds.WholeRows()
    rotated = bounds.PrincipalComponents(basis, None) if columns == basis.shape[1] else whole
    return trial.cheapest(choices(), columns, rate=1) or rotated


def group_sums(trial: Trial) -> bounds.GroupSums:
    """The bound for L1 with the int16 kernel."""
    columns, grouping = trial.sample.shape[1], learning.Grouping(trial.sample)
    coarse = grouping.groups(bounds.COORDINATES)
    counts = [count for count in _GROUP_COUNTS if 2 * count <= columns]
    choices = (bounds.GroupSums(grouping.groups(count), coarse) for count in counts)
    best = trial.cheapest(choices, columns + STEP / 2, rate=1.2)
    if isinstance(best, bounds.GroupSums):
        return best
    trial.refines_pixels = False  # The kernel compares whole rows already.
    return bounds.GroupSums(None, coarse)


def unary_codes(trial: Trial) -> Bound | None:
    """The bound for L1 with a matmul; None if a scan would be quicker."""
    columns, grouping = trial.sample.shape[1], learning.Grouping(trial.sample)
    groups = grouping.groups(int(np.clip(columns // 6, 48, 256)))
    sums = bounds.GroupSums(groups, grouping.groups(bounds.COORDINATES))
    sketches = sums.summarise(trial.sample).points
    low, high = np.sort(sketches, axis=0)[[len(sketches) // 500, -1 - len(sketches) // 500]]
    edges = np.linspace(low, high, _INTERVALS + 1, dtype=np.float32)
    edges = tf.constant(np.maximum.accumulate(edges))
    middles = tf.reduce_mean(tf.minimum(tf.maximum(sketches[:, None], edges[:-1]), edges[1:]), 0)
    basis = learning.principal_axes(bounds.unary_codes(sketches, edges, middles), 192, 3)

    def choices() -> Iterator[Bound]:
        for width in sorted({min(width - 1, basis.shape[1]) for width in (16, 32, 64, 128, 192)}):
            yield bounds.UnaryCodes(sums, edges, middles, basis[:, :width])

    return trial.cheapest(choices(), columns * _SCAN_COST, rate=1)


def float_kernel(trial: Trial, bound: Bound) -> FloatProducts:
    """The portable kernel, with short points too if a lone query would gain by them."""
    points = bound.summarise(trial.queries).points
    saved = (points.shape[1] - _SHORT_WIDTH) * _READING_COST
    if saved <= 0 or trial.share_kept(bound, _SHORT_WIDTH) * _REFINING_COST > saved:
        return FloatProducts()
    return FloatProducts(_SHORT_WIDTH)


def int16_kernel(trial: Trial, bound: Bound) -> Int16Differences:
    """The kernel with a unit so fine that rounding costs little, yet few distances wrap round."""
    points = bound.summarise(trial.sample).points.numpy()
    # Rows that wrap round can pass for seeds, so even two rows far from the middle must not.
    finest = 2 * np.quantile(np.abs(points - points.mean(axis=0)).sum(axis=1), 0.999) / 2**16
    never_wraps = 1.3 * np.ptp(points, axis=0).sum() / 2**16
    harmless = 0.01 * np.median(trial.limits) / points.shape[1]
    unit = max(finest, min(never_wraps, harmless), 2.0**-40)
    whole = unit <= 1 and np.array_equal(points, points.round())
    return Int16Differences(
        tf.constant(1 if whole else unit, tf.float32), narrow_width(points.shape[1])
    )


def int8_kernel(trial: Trial, bound: Bound) -> Int8Products | None:
    """The int8 kernel; None if its rounding would let too many rows through."""
    ours, theirs = (bound.summarise(rows).points for rows in (trial.queries, trial.sample))
    width = ours.shape[1]
    if width > _WIDEST_ROTATION:
        return None
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width))).Q
    kernel = Int8Products(tf.constant(rotation, tf.float32))
    _, _, lengths, errors = kernel.quantise(ours)
    spare = learning.squared_distances(ours, theirs).numpy() - trial.limits
    more = np.mean((spare > 0) & (spare < 4 * (lengths * errors).numpy()[:, None]))
    return kernel if more * (_SURVIVOR_COST + width * _COLUMN_COST) < width / 3 else None
