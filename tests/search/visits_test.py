"""Groups of visits, and the picking of scores from them, against plain lists."""

from unittest import mock

import numpy as np
import tensorflow as tf

from tfknn.search import selection
from tfknn.search.pruning.scores import BLOCK, PADDING, Scores
from tfknn.search.pruning.visits import Visits

TILES, QUERIES, LENGTH = 7, 11, 2 * BLOCK


def rounds(visits):
    while len(visits.starts):
        first, visits = visits.split()
        yield first


class VisitsTest(tf.test.TestCase):
    def plans(self):
        """Yields the `[tiles, queries]` that are wanted, and their visits."""
        random = np.random.default_rng(0)
        for size, each_round in [(1, 9), (4, 5), (16, 2), (3, 100)]:
            sizes = tf.constant(size), tf.constant(each_round)
            starts = tf.range(TILES) * LENGTH
            yield np.ones((TILES, QUERIES), bool), Visits.by_all(starts, LENGTH, QUERIES, *sizes)
            for share in (0, 0.2, 0.8):
                wanted = random.uniform(size=(TILES, QUERIES)) < share
                yield wanted, Visits.by_some(tf.constant(wanted), LENGTH, *sizes)

    def test_the_rounds_make_each_wanted_visit_once(self):
        for wanted, visits in self.plans():
            made = np.zeros((TILES, QUERIES + 1), int)
            for some in rounds(visits):
                np.add.at(made, (some.starts.numpy()[:, None] // LENGTH, some.queries.numpy()), 1)
            self.assertAllEqual(made[:, :-1], wanted)

    def test_the_highest_scores_and_those_above_a_floor(self):
        random = np.random.default_rng(1)
        for _, visits in self.plans():
            for some in list(rounds(visits))[:3]:
                values = random.integers(30, size=(*some.queries.shape, LENGTH)).astype(np.float32)
                slots = some.starts.numpy()[:, None, None] + np.arange(LENGTH) + 0 * values
                scores = Scores(some, tf.constant(values))
                highest, highest_slots = (part.numpy() for part in scores.highest(QUERIES, 3))
                owners, passing, _ = scores.at_least(tf.fill([QUERIES], 28.0))
                for query in range(QUERIES):
                    own = some.queries.numpy() == query
                    ours, places = values[own].ravel(), slots[own].ravel()
                    best = np.lexsort((places, -ours))[:3]
                    real = highest[query] > PADDING
                    self.assertAllEqual(highest[query, real], ours[best])
                    self.assertAllEqual(highest_slots[query, real], places[best])
                    self.assertCountEqual(passing.numpy()[owners == query], places[ours >= 28])

    def test_pairs_merge_alike_in_narrow_tables(self):
        random = np.random.default_rng(2)
        queries = random.choice(5, 200, p=[0.8, 0.1, 0.1, 0, 0]).astype(np.int32)
        rows, distances = random.permutation(200).astype(np.int32), random.integers(9, size=200) / 2
        pairs = selection.Pairs(*map(tf.constant, (queries, rows, distances)))
        for places in (1, 2**16):
            with mock.patch.object(selection, "_MERGE_PLACES", places):
                found = selection.merge_pairs(selection.no_neighbors(5, 4), pairs).indices
            for query in range(3):
                own = queries == query
                self.assertAllEqual(
                    found[query], rows[own][np.lexsort((rows[own], distances[own]))[:4]]
                )
            self.assertAllEqual(found[3:], np.full((2, 4), selection.NO_ROW))
