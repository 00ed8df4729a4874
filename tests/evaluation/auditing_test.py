import collections

import numpy as np
import pandas as pd
import tensorflow as tf

import tfknn
from tests import reference
from tests.support import shared_path
from tfknn import data


def with_wrong_labels(labels, share, seed=0):
    """The labels with a share of them changed at random, and the rows of those."""
    random, labels = np.random.default_rng(seed), labels.copy()
    rows = random.choice(len(labels), round(share * len(labels)), replace=False)
    labels[rows] = (labels[rows] + random.integers(1, 10, len(rows))) % 10
    return labels, rows


def groups_of(found, exact):
    return {(*g.rows, *(-1 - n for n in g.test_rows)) for g in found.duplicates if g.exact == exact}


class AuditTest(tf.test.TestCase):
    def test_against_numpy(self):
        for seed, metric in enumerate(["l1", "l2", "cosine"]):
            random = np.random.default_rng(seed)
            rows = random.normal(size=(160, 5))
            rows[random.integers(160, size=40)] = rows[random.integers(160, size=40)]
            moved = random.integers(160, size=25)
            rows[moved] = rows[random.integers(160, size=25)] + random.normal(0, 0.01, (25, 5))
            labels = (rows[:, 0] > 0) + 2 * (random.random(160) < 0.1)
            model = tfknn.Classifier(rows[:120], labels[:120], metric=metric)
            found = tfknn.audit(model, rows[120:], labels[120:], k=7, max_suspects=1000)

            distances = reference.distances(rows, rows, metric)
            equal = (rows[:, None] == rows).all(axis=2)
            firsts = np.flatnonzero(equal.argmax(axis=1)[:120] == np.arange(120))
            apart = np.where(equal, np.inf, distances)
            self.assertAllClose(found.typical_distance, np.median(apart[firsts, :120].min(axis=1)))
            self.assertNear(found.near_distance / found.typical_distance, 0.2, 0.002)
            near = apart <= found.near_distance
            near[120:, 120:] = False
            joined = np.linalg.matrix_power(near | equal, 160)
            names = np.array([*range(120), *range(-1, -41, -1)])
            self.assertEqual(
                groups_of(found, True), {tuple(names[x]) for x in equal[:120] if x.sum() > 1}
            )
            self.assertEqual(
                groups_of(found, False), {tuple(names[x]) for x in joined[near.any(axis=1)]}
            )
            for group in found.duplicates:
                members = [*group.rows, *(120 + n for n in group.test_rows)]
                self.assertEqual(group.labels + group.test_labels, labels[members].tolist())
                self.assertEqual(group.conflicting, len(set(labels[members])) > 1)

            np.fill_diagonal(distances, np.inf)
            nearest = np.argsort(distances[:, :120].round(12), axis=1, kind="stable")[:, :7]
            shares = np.mean(labels[nearest] != labels[:, None], axis=1)
            for start, end, suspects in ((0, 120, found.suspects), (120, 160, found.test_suspects)):
                listed = [start + each.row for each in suspects]
                self.assertCountEqual(listed, start + np.flatnonzero(shares[start:end]))
                self.assertAllEqual([each.neighbor_rows for each in suspects], nearest[listed])
                self.assertAllEqual([s.disagreement for s in suspects], -np.sort(-shares[listed]))
                for row, suspect in zip(listed, suspects, strict=True):
                    others = collections.Counter(
                        x for x in labels[nearest[row]] if x != labels[row]
                    )
                    self.assertEqual(suspect.suggested, others.most_common(1)[0][0])

    def test_changed_labels_lead_the_suspects_also_where_a_step_has_learnt_them(self):
        random = np.random.default_rng(0)
        truth = np.arange(500) % 10
        rows = random.normal(size=(10, 40))[truth] + random.normal(0, 0.7, (500, 40))
        labels, changed = with_wrong_labels(truth, 0.02)
        for options in ({}, {"components": 40, "metric": "l2"}, {"metric": "dot"}):
            found = tfknn.audit(tfknn.Classifier(rows, labels, **options))
            self.assertLen(found.suspects, 25)
            self.assertCountEqual([each.id for each in found.suspects[:10]], changed)
            self.assertTrue(all(s.suggested == truth[s.row] for s in found.suspects[:10]))

    def test_regression(self):
        rows = np.linspace(0, 10, 101)[:, None]
        targets = np.hstack([np.sin(rows), 1000 * rows])
        targets[30, 0] += 2
        found = tfknn.audit(tfknn.Regressor(rows, targets), k=4)
        first, second = found.suspects[:2]
        self.assertEqual(first.id, 30)
        self.assertAllClose(first.suggested, np.median(targets[[28, 29, 31, 32]], axis=0))
        self.assertAllClose(first.disagreement, 2 / targets[:, 0].std(), atol=0.01)
        self.assertLess(second.disagreement, first.disagreement / 5)

    def test_a_table_goes_by_its_ids_and_a_test_set_needs_no_labels(self):
        table = pd.DataFrame({"size": [0.0, -0.0, 5, 9, 9], "colour": list("rrgbg")})
        model = tfknn.Classifier(table, list("xyxxx"), k=1, ids=list("abcde"))
        test = pd.DataFrame({"colour": ["b", "unseen", "g"], "size": [9, 9, 5.01]})
        found = tfknn.audit(model, test, ids=[7, 8, 9])
        self.assertEqual(
            [(g.exact, g.ids, g.test_ids, g.conflicting) for g in found.duplicates],
            [(True, ["d"], [7], False), (True, ["a", "b"], [], True), (False, ["c"], [9], False)],
        )
        self.assertEqual((found.suspects[0].id, found.test_suspects), ("b", None))
        self.assertLen(tfknn.audit(model, test, near_distance=0).duplicates, 2)

    def test_equal_rows_are_searched_once_and_listed_once(self):
        for distinct in (1, 3):
            rows, labels = np.arange(30_000.0)[:, None] % distinct, np.arange(30_000) == 20_000
            told = []
            found = tfknn.audit(
                tfknn.Classifier(rows, labels), rows[:5] + 9, labels[:5], progress=told.append
            )
            self.assertEqual(told[:-1], [3, 3] if distinct == 3 else [1])
            self.assertEqual(sum(told), 30_005)
            self.assertEqual(
                [len(g.ids) for g in found.duplicates], [30_000 // distinct] * distinct
            )
            self.assertEqual([each.id for each in found.suspects], [20_000])

    def test_refusals(self):
        model = tfknn.Classifier([[0.0], [1.0], [2.0]], [0, 1, 1], k=1)
        for arguments, message in [
            ({"k": 3}, "a k below 3"),
            ({"k": 0}, "`k` must be"),
            ({"near_distance": float("nan")}, "`near_distance` must be"),
            ({"max_suspects": 0}, "`max_suspects` must be"),
            ({"labels": [0]}, "without their examples"),
            ({"examples": [[0.0]], "labels": [0, 1]}, "1 examples but 2 labels"),
            ({"examples": [[0.0]], "ids": [0, 1]}, "1 examples but 2 ids"),
            ({"examples": [[0.0, 1.0]]}, "shape"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.audit(model, **arguments)

    def test_mnist_with_two_per_cent_of_its_labels_changed(self):
        train = data.load(str(shared_path("datasets", "mnist")), data.Options()).train
        labels, changed = with_wrong_labels(train.labels, 0.02)
        found = tfknn.audit(tfknn.Classifier(train.examples(), labels, metric="l2"))
        top = [each.id for each in found.suspects[:1800]]
        self.assertGreaterEqual(np.isin(changed, top).mean(), 0.9)
