"""The two ways to search a batch: by stored bounds, or by a scan. Both filter, then verify."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_chunks
from tfknn.search.pruning import bounds as lower
from tfknn.search.pruning.scores import BLOCK, PADDING, Scores, true_places
from tfknn.search.pruning.space import Metric
from tfknn.search.pruning.tiles import SHORT_WIDTH, Tiles, in_two_parts
from tfknn.search.selection import Neighbors, merge_pairs, no_neighbors

# Elementwise ops are fastest on pieces that stay in a core's cache.
_PIECE_ELEMENTS = 2**18
_SCAN_TILE_ELEMENTS = 2**20
_SCAN_TILE_ROWS = 2**13
# Past this share of a tile's pairs, by the metric's power, verifying costs more than a scan.
_MOST_SURVIVORS = {1: 0.5, 2: 0.1}
# For up to this many queries, reading whole points costs more than the short bound loses.
_MOST_SHORT_QUERIES = 4

PairFunction = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Store(NamedTuple):
    """All that a search reads. Where bounds would not pay there are none."""

    examples: tf.Tensor  # [rows, columns]
    frame: lower.Frame
    bounds: lower.Bounds | None
    tiles: Tiles | None


class Batch:
    """The search for the k nearest examples of a few `[queries, columns]`."""

    def __init__(
        self, metric: Metric, exact_dtype: tf.DType, store: Store, queries: tf.Tensor, k: tf.Tensor
    ) -> None:
        self._metric, self._store, self._k = metric, store, k
        self._size = tf.shape(queries)[0]
        self._prepared = metric.prepare(queries, exact_dtype, math.nan)
        self._placed = store.frame.place(metric, queries)

    def search(self) -> Neighbors:
        """The exact neighbours."""
        if self._store.bounds is None or self._store.tiles is None:
            return self._scan()
        best, pruned = self._bounded(self._store.bounds, self._store.tiles)
        return tf.cond(pruned, lambda: best, self._scan)

    def _bounded(self, bounds: lower.Bounds, tiles: Tiles) -> tuple[Neighbors, tf.Tensor]:
        """The neighbours, and whether the bounds pruned well enough to finish finding them."""
        summary = bounds.summarise(self._placed)
        points, probes = summary.points, in_two_parts(lower.as_probes, summary.points)
        if not isinstance(bounds, lower.WholeRows):
            width = tf.where(self._size <= _MOST_SHORT_QUERIES, SHORT_WIDTH, tf.shape(probes)[1])
            points, probes = points[:, :width], probes[:, : width + 1]
        tile_count, slot_count = tf.unstack(tf.shape(tiles.rows), 2)
        share = _MOST_SURVIVORS[self._metric.power]
        # A scan reads the whole tile, however few the queries.
        most_survivors = slot_count * (
            1 + tf.cast(share * tf.cast(self._size, tf.float32), tf.int32)
        )
        few = tf.minimum(4 + self._k + self._k // 4, slot_count - BLOCK)
        many = tf.minimum(32 + 2 * self._k, slot_count - BLOCK)

        def search_tile(tile: tf.Tensor, best: Neighbors, _: tf.Tensor) -> tuple[Any, ...]:
            rows, sketches, targets = (part[tile] for part in tiles)
            scores = Scores(tf.matmul(probes, targets[: tf.shape(probes)[1]]))
            sketched = _of_pairs(self._metric.between, summary.sketches, sketches, tf.float32)

            def seeds() -> tf.Tensor:
                if isinstance(bounds, lower.WholeRows):
                    return tf.gather(rows, scores.promising(few))
                slots = scores.promising(many)
                places = tf.nn.top_k(-_of_lists(sketched, slots), few).indices
                return tf.gather(rows, tf.gather(slots, places, batch_dims=1))

            thresholds = self._thresholds(best, seeds)
            measured = self._store.frame.measure(self._metric, thresholds)
            floors = lower.lowest_scores(points, bounds.point_limits(summary, measured))
            owners, slots = scores.at_least(floors)
            pruned = tf.size(slots) <= most_survivors
            kept = tf.size(slots) * tf.cast(pruned, tf.int32)
            owners, slots = owners[:kept], slots[:kept]
            if not isinstance(bounds, lower.WholeRows):
                limits = tf.gather(bounds.sketch_limits(summary, measured), owners)
                owners, slots = _where(sketched(owners, slots) <= limits, owners, slots)
            return tile + 1, self._verify(best, thresholds, owners, tf.gather(rows, slots)), pruned

        return self._over_tiles(search_tile, tile_count)

    def _scan(self) -> Neighbors:
        """The neighbours, from a float32 distance to every example."""
        examples, frame = self._store.examples, self._store.frame
        row_count, columns = tf.unstack(tf.shape(examples), 2)
        tile_rows = tf.minimum(_SCAN_TILE_ELEMENTS // columns, _SCAN_TILE_ROWS)
        tile_count = ceil_div(row_count, tf.maximum(tile_rows, 2 * self._k))
        score = _score_l1 if self._metric.power == 1 else _score_l2

        def search_tile(tile: tf.Tensor, best: Neighbors, go_on: tf.Tensor) -> tuple[Any, ...]:
            rows = tf.range(tile, row_count, tile_count)
            placed = frame.place(self._metric, tf.gather(examples, rows))
            values, floors = score(self._metric, self._placed, placed)
            padding = [[0, 0], [0, -tf.size(rows) % BLOCK]]
            scores = Scores(tf.pad(values, padding, constant_values=PADDING))
            few = tf.minimum(self._k, tf.size(rows))
            thresholds = self._thresholds(best, lambda: tf.gather(rows, scores.promising(few)))
            owners, slots = scores.at_least(floors(frame.measure(self._metric, thresholds)))
            return tile + 1, self._verify(best, thresholds, owners, tf.gather(rows, slots)), go_on

        return self._over_tiles(search_tile, tile_count)[0]

    def _over_tiles(self, step: Callable[..., Any], count: tf.Tensor) -> tuple[Neighbors, Any]:
        """Runs `step` on each tile, until it says not to go on."""
        scalar, matrix = tf.TensorShape([]), tf.TensorShape([None, None])
        _, best, finished = tf.while_loop(
            lambda tile, _, go_on: (tile < count) & go_on,
            step,
            (0, no_neighbors(self._size, self._k), True),
            shape_invariants=(scalar, Neighbors(matrix, matrix), scalar),
            parallel_iterations=1,
        )
        return best, finished

    def _thresholds(self, best: Neighbors, seeds: Callable[[], tf.Tensor]) -> tf.Tensor:
        """`[queries]` distances within which there are surely k examples."""

        def from_seeds() -> tf.Tensor:
            distances = tf.concat([best.distances, _of_lists(self._exact, seeds())], axis=1)
            return -tf.nn.top_k(-distances, self._k).values[:, -1]

        so_far = best.distances[:, -1]
        return tf.cond(tf.reduce_any(tf.math.is_inf(so_far)), from_seeds, lambda: so_far)

    def _verify(
        self, best: Neighbors, thresholds: tf.Tensor, owners: tf.Tensor, rows: tf.Tensor
    ) -> Neighbors:
        distances = self._exact(owners, rows)
        near = distances <= tf.gather(thresholds, owners)
        return merge_pairs(best, *_where(near, owners, rows, distances))

    def _exact(self, owners: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        exact = _of_pairs(self._metric.exact, self._prepared, self._store.examples, tf.float64)
        return exact(owners, rows)


def _score_l1(metric: Metric, queries: tf.Tensor, examples: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """`[queries, rows]` scores, and a function from thresholds to the least scores within them."""
    columns = tf.shape(queries)[1]
    size = tf.maximum(_PIECE_ELEMENTS // 2 // columns, 1)

    def against(rows: slice) -> tf.Tensor:
        part = examples[rows][None]
        each = tf.maximum(_PIECE_ELEMENTS // 2 // tf.size(part), 1)
        distances = map_chunks(
            lambda some: metric.between(queries[some], part), tf.shape(queries)[0], each, tf.float32
        )
        return tf.transpose(distances)

    distances = tf.transpose(map_chunks(against, tf.shape(examples)[0], size, tf.float32))
    return -distances, lambda limits: -lower.after_summing(limits, metric.total(queries), columns)


def _score_l2(_: Metric, queries: tf.Tensor, examples: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """As `_score_l1`."""
    scores = tf.matmul(lower.as_probes(queries), lower.as_targets(examples), transpose_b=True)
    return scores, lambda limits: lower.lowest_scores(queries, limits)


def _of_pairs(
    distance: PairFunction, queries: tf.Tensor, table: tf.Tensor, dtype: tf.DType
) -> PairFunction:
    """A function from `[pairs]` owners and rows to the distances of those queries and rows."""

    def measure(owners: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        def of_piece(piece: slice) -> tf.Tensor:
            examples = tf.gather(table, rows[piece, None])
            return tf.reshape(distance(tf.gather(queries, owners[piece]), examples), [-1])

        size = tf.maximum(_PIECE_ELEMENTS // tf.shape(table)[1], 1)
        return tf.reshape(map_chunks(of_piece, tf.size(rows), size, dtype), [-1])

    return measure


def _of_lists(of_pairs: PairFunction, rows: tf.Tensor) -> tf.Tensor:
    """Applies a function of pairs to `[queries, count]` rows, a list for each query."""
    owners = tf.range(tf.size(rows)) // tf.shape(rows)[1]
    return tf.reshape(of_pairs(owners, tf.reshape(rows, [-1])), tf.shape(rows))


def _where(mask: tf.Tensor, *parts: tf.Tensor) -> list[tf.Tensor]:
    (places,) = true_places(mask)
    return [tf.gather(part, places) for part in parts]
