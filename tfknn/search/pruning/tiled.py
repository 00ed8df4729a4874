"""The filter that holds the examples' summaries in tiles.

`start` gives its *pass* for a batch of queries, which the pipeline takes through the tiles.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfknn._internal.loops import ceil_div, map_chunks
from tfknn.search.exhaustive import CHUNK_ELEMENTS, of_pairs
from tfknn.search.pruning import bounds, pixels, products, visits
from tfknn.search.pruning.int8 import Int8Products
from tfknn.search.pruning.int16 import BATCH_SIZES, Int16Differences, padded_size
from tfknn.search.pruning.scores import Scores
from tfknn.search.pruning.space import Space, row_lengths
from tfknn.search.pruning.visits import Visits

Kernel = products.FloatProducts | Int16Differences | Int8Products

# Skipping tiles must save this many multiply-adds of a batch to be worth its second round.
_LEAST_WORK_TO_SKIP = 2**26
# Scoring even one query costs as much as this many, for the tiles must be read from memory.
_LEAST_QUERIES = 6
# Past 32 MB the allocator takes fresh pages for each buffer, which costs more than its use.
_ROUND_SCORES = 8_000_000
# Reading a tile for a group costs as much as scoring it for this many queries.
_READING_QUERIES = 64
# A query's first threshold comes from this many of its nearest tiles, and more for a large k.
_HOME_TILES = 4
_ALL = 2**30


class Boxes(NamedTuple):
    """The box that holds each tile's coordinates."""

    low: tf.Tensor  # [coordinates, tiles, 1]
    high: tf.Tensor
    bonuses: tf.Tensor | None  # [tiles, 1], the largest
    share: tf.Tensor | None = None  # of the tiles, that a typical query must visit

    def reach(self, space: Space, coordinates: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
        """`[tiles, queries]`: whether a box comes within a query's limit."""
        across = tf.transpose(coordinates)[:, None]

        def of_tiles(some: slice) -> tf.Tensor:
            nearest = tf.minimum(tf.maximum(across, self.low[:, some]), self.high[:, some])
            gaps = space.total(nearest - across, axis=0)
            return (gaps if self.bonuses is None else gaps - self.bonuses[some]) <= limits

        size = CHUNK_ELEMENTS // tf.size(across) + 1
        return map_chunks(of_tiles, tf.shape(self.low)[1], size, tf.bool)


class Tiled(NamedTuple):
    """A space, a bound and a kernel, with what they made of the examples."""

    space: Space
    bound: bounds.Bound
    kernel: Kernel
    rows: tf.Tensor  # [tiles, slots], the training index in each slot, or NO_ROW
    span: tf.Tensor  # the tiles in a run, which a kernel scores at once if all are visited
    copies: tf.Tensor  # [tiles]: each row of a tile equals at least this many earlier rows
    means: tf.Tensor  # [coordinates, tiles]; without boxes, of the first tiles only
    boxes: Boxes | None  # Only where they rule most tiles out.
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
        return tf.nn.top_k(self.closeness(coordinates)).indices[:, 0]

    def closeness(self, coordinates: tf.Tensor) -> tf.Tensor:
        """`[queries, tiles]`, higher for the tiles whose means are nearer."""
        return tf.matmul(2 * coordinates, self.means) - tf.reduce_sum(tf.square(self.means), 0)

    def batch_size(self, queries: Any, k: Any) -> tf.Tensor:
        """How many of a core's queries to search at once. More fill the groups, but take memory."""
        least, most = BATCH_SIZES[-2:]
        if isinstance(self.kernel, Int8Products):
            return tf.constant(least)
        size = _ROUND_SCORES // tf.size(self.rows)
        if self.boxes:
            size = tf.where((size < least) | (self.saving(queries) > 0), most, size)
        size = tf.minimum(size, tf.minimum(2**16 // k, 2**21 // tf.size(self.space.centre)))
        return tf.clip_by_value(size // least * least, least, most)

    def saving(self, queries: Any) -> tf.Tensor:
        """The share of the kernel's time that skipping tiles saves a batch. It may be negative."""
        assert self.boxes
        # Few queries leave their groups half empty, and a matmul needs its tiles copied.
        waste = (200 if self.kernel.takes_runs else 64) / (tf.cast(queries, tf.float32) + 64)
        return 1 - self.boxes.share - tf.minimum(3 * self.boxes.share, 1) * waste

    def most_scores(self, queries: Any) -> Any:
        """How many scores a round takes. A compiled kernel pads even a short round to this."""
        if self.boxes is None or self.kernel.takes_runs:
            return _ROUND_SCORES
        return _ROUND_SCORES // 64 * tf.minimum(padded_size(queries), 32)

    def suits_one_round(self, slots: Any) -> Any:
        """Whether one query is quickest if all of so many slots are scored at once."""
        return slots <= _ROUND_SCORES // (64 if self.boxes else 2)


class TiledPass:
    """One batch's way through a `Tiled` filter.

    Attributes:
        refines: whether `refine` has a tighter bound than the scores.
        spare_seeds: how many seeds to take beyond k; more, the looser the scores are.
    """

    def __init__(self, stored: Tiled, examples: tf.Tensor, queries: tf.Tensor) -> None:
        self._stored, self._examples, self._queries = stored, examples, queries
        self._placed = stored.space.place_queries(queries)
        self._most_scores = stored.most_scores(tf.shape(queries)[0])
        self._probe = stored.kernel.probe(stored.bound.summarise(self._placed), self._most_scores)
        self._whole_pixels = stored.refines_pixels and queries.dtype == tf.uint8
        self.refines = self._whole_pixels or stored.sketches is not None
        loosest = isinstance(stored.bound, bounds.UnaryCodes)
        self.spare_seeds = 32 if loosest else 10 if self.refines else 2
        self._lengths = row_lengths(queries)
        self._usable, self._visited = tf.ones_like(stored.copies, tf.bool), tf.constant([[False]])

    def plan(self, k: tf.Tensor) -> tuple[Visits, tf.Tensor]:
        """The visits to begin with for k neighbours, and whether no others can be needed."""
        stored, self._usable = self._stored, self._stored.copies < k
        if stored.boxes is None:
            return self.to_all(k), tf.constant(True)

        def to_nearest() -> tuple[Visits, tf.Tensor]:
            closeness = stored.closeness(stored.bound.coordinates(self._placed))
            closeness = tf.where(self._usable, closeness, -float("inf"))
            count = _HOME_TILES + 16 * k // tf.shape(stored.rows)[1]
            nearest = tf.nn.top_k(closeness, tf.minimum(count, tf.size(self._usable))).values
            homes = tf.transpose((closeness >= nearest[:, -1:]) & self._usable)
            return self._to_some(homes), homes

        skips = self._skipping_pays()
        first, self._visited = tf.cond(skips, to_nearest, lambda: (self.to_all(k), self._visited))
        return first, ~skips

    def needed(self, limits: tf.Tensor) -> Visits:
        """The visits to tiles that can hold a row within a query's limit, but for those planned."""
        stored = self._stored
        if stored.boxes is None:
            return self.to_all(_ALL)
        near = stored.boxes.reach(stored.space, stored.bound.coordinates(self._placed), limits)
        return self._to_some(near & self._usable[:, None] & ~self._visited)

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
        slots = tf.size(self._stored.rows)
        many = survivors > slots // (10 if self._stored.space.squared else 2)
        total = tf.reduce_sum(tf.cast(tf.where(many, survivors, 0), tf.float32))
        return many & (total > tf.cast(slots, tf.float32) * (4 if self.refines else 1))

    def rows(self, slots: tf.Tensor) -> tf.Tensor:
        """The training index in each of some slots, or NO_ROW."""
        return tf.gather(tf.reshape(self._stored.rows, [-1]), slots)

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

    def _skipping_pays(self) -> tf.Tensor:
        queries, width = tf.unstack(tf.cast(tf.shape(self._probe.summary.points), tf.float32), 2)
        slots = tf.cast(tf.size(self._stored.rows), tf.float32)
        work = tf.maximum(queries, _LEAST_QUERIES) * slots * (width + 16)
        # In the order of the tiles, a first round of several would give poor thresholds.
        several_rounds = queries * slots > tf.cast(self._most_scores, tf.float32)
        return several_rounds | (work * self._stored.saving(queries) > _LEAST_WORK_TO_SKIP)

    def to_all(self, k: tf.Tensor) -> Visits:
        """The visits of every query to every tile that can hold one of k neighbours."""
        span, count = self._stored.span, tf.shape(self._queries)[0]
        runs = tf.where(tf.reduce_any(tf.reshape(self._stored.copies < k, [-1, span]), axis=1))[
            :, 0
        ]
        length = span * tf.shape(self._stored.rows)[1]
        size, each_round = self._probe.shape(count, length)
        starts = tf.cast(runs, tf.int32) * length
        return Visits(*visits.by_all(starts, count, size), length, each_round)

    def _to_some(self, wanted: tf.Tensor) -> Visits:
        # A larger group has more empty places, and smaller ones read their tile more often.
        counts = tf.reduce_sum(tf.cast(wanted, tf.int32), axis=1)
        sizes = ceil_div(
            tf.maximum(tf.reduce_max(counts), 1), tf.constant([1, 2, 3, 4, 6, 8, 12, 16, 32])
        )
        costs = tf.reduce_sum(ceil_div(counts, sizes[:, None]), axis=1) * (sizes + _READING_QUERIES)
        length = tf.shape(self._stored.rows)[1]
        size, each_round = self._probe.shape(sizes[tf.argmin(costs)], length)
        return Visits(*visits.by_some(wanted, length, size), length, each_round)
