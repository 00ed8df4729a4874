"""The filter that holds the examples' summaries in tiles.

`start` gives its *pass* for a batch of queries, which the pipeline takes through the tiles.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfknn.search.exhaustive import of_pairs
from tfknn.search.pruning import bounds, pixels, products, routes
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.int16 import USUAL_BATCH, Int16Differences
from tfknn.search.pruning.scores import Scores
from tfknn.search.pruning.space import Space, row_lengths
from tfknn.search.pruning.tiles import Tiles
from tfknn.search.pruning.visits import Visits

Kernel = products.FloatProducts | Int16Differences | Int8Products


class Tiled(NamedTuple):
    """A space, a bound and a kernel, with what they made of the examples."""

    space: Space
    bound: bounds.Bound
    kernel: Kernel
    tiles: Tiles
    sketches: tf.Tensor | None  # [tiles * slots, sketch width]
    bonuses: tf.Tensor | None  # [tiles * slots]
    lengths: tf.Tensor | None  # [tiles * slots], of rows of pixels that are compared by angle
    refines_pixels: bool  # Whether survivors' whole rows are compared by a compiled kernel.

    def start(self, examples: tf.Tensor, queries: tf.Tensor) -> "TiledPass":
        """The pass for a batch of `[queries, columns]`."""
        return TiledPass(self, examples, queries)

    def homes(self, queries: tf.Tensor) -> tf.Tensor:
        """Each query's nearest tile. Queries with near homes need much the same tiles."""
        coordinates = self.bound.coordinates(self.space.place_queries(queries))
        return tf.nn.top_k(self.tiles.closeness(coordinates)).indices[:, 0]

    def batch_size(self, queries: Any, k: Any) -> tf.Tensor:
        """How many queries to search at once, if each core has so many."""
        if not self.kernel.takes_groups:
            return tf.constant(USUAL_BATCH)
        columns = tf.size(self.space.centre)
        return routes.batch_size(self.tiles, self.kernel.takes_runs, queries, k, columns)


class TiledPass:
    """One batch's way through a `Tiled` filter.

    Attributes:
        route: gives its visits.
        refines: whether `refine` has a tighter bound than the scores.
        spare_seeds: how many seeds to take beyond k; more, the looser the scores are.
    """

    def __init__(self, stored: Tiled, examples: tf.Tensor, queries: tf.Tensor) -> None:
        self._stored, self._examples, self._queries = stored, examples, queries
        placed, tiles, in_runs = (
            stored.space.place_queries(queries),
            stored.tiles,
            stored.kernel.takes_runs,
        )
        most_scores = routes.round_scores(tiles, in_runs, tf.shape(queries)[0])
        self._probe = stored.kernel.probe(stored.bound.summarise(placed), most_scores)
        self.route = routes.Route(
            stored.space, tiles, in_runs, self._probe, lambda: stored.bound.coordinates(placed)
        )
        self._whole_pixels = stored.refines_pixels and queries.dtype == tf.uint8
        self.refines = self._whole_pixels or stored.sketches is not None
        loosest = isinstance(stored.bound, bounds.UnaryCodes)
        self.spare_seeds = 32 if loosest else 10 if self.refines else 2
        self._lengths = row_lengths(queries)

    def limits(self, thresholds: tf.Tensor) -> tf.Tensor:
        """How far summaries can be from a query's, if their rows are within its threshold."""
        summary = self._probe.summary
        return self._stored.space.limits(self._lengths, thresholds) * summary.growth + summary.slack

    def floors(self, limits: tf.Tensor) -> tf.Tensor:
        """The least that a row within a query's limit scores."""
        return self._probe.floors(limits)

    def hopeless(self, survivors: tf.Tensor) -> tf.Tensor:
        """Whether a scan would be quicker for the queries that have had so many survivors.

        Even for one query, a scan costs about as much as verifying every row, or as refining
        it four times.
        """
        slots = tf.size(self._stored.tiles.rows)
        many = survivors > slots // (10 if self._stored.space.squared else 2)
        total = tf.reduce_sum(tf.cast(tf.where(many, survivors, 0), tf.float32))
        return many & (total > tf.cast(slots, tf.float32) * (4 if self.refines else 1))

    def rows(self, slots: tf.Tensor) -> tf.Tensor:
        """The training index in each of some slots, or NO_ROW."""
        return tf.gather(tf.reshape(self._stored.tiles.rows, [-1]), slots)

    def score(self, some: Visits) -> Scores:
        """The scores of a round of visits."""
        return self._probe.score(some)

    def refine(self, queries: tf.Tensor, slots: tf.Tensor) -> tf.Tensor:
        """Tighter bounds of some pairs, to compare with the same limits."""
        stored = self._stored
        if self._whole_pixels:
            rows = tf.minimum(self.rows(slots), tf.shape(self._examples)[0] - 1)
            pairs = (self._queries, queries), (self._examples, rows)
            space = stored.space
            found = pixels.distances(space.squared, *pairs)
            if stored.lengths is not None:
                lengths = tf.gather(self._lengths, queries), tf.gather(stored.lengths, slots)
                found = pixels.by_angle(space, found, *lengths)
            found = tf.cast(found * space.scale ** (2 if space.squared else 1), tf.float32)
        else:
            found = of_pairs(
                lambda ours, theirs: stored.space.total(tf.reshape(theirs, tf.shape(ours)) - ours),
                (self._probe.summary.sketches, queries),
                (stored.sketches, slots),
                tf.float32,
            )
        return found if stored.bonuses is None else found - tf.gather(stored.bonuses, slots)
