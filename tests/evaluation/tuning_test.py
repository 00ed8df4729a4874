import dataclasses

import numpy as np
import pandas as pd
import tensorflow as tf

import tfknn
from tests import reference
from tfknn import data
from tfknn.config import ModelConfig
from tfknn.evaluation import candidates, selection

SCALE_AND_METRIC = ["metric", "standardize", "entropy_weights", "components"]


def two_scales(rows, seed=0):
    """The class shows in a small column, beside a large one of noise."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=rows)
    columns = [labels + random.normal(0, 0.3, rows), random.normal(0, 1000, rows)]
    return np.column_stack(columns), labels


class TuneTest(tf.test.TestCase):
    def test_it_finds_the_scaling_and_its_scores_are_those_of_the_models(self):
        rows, labels = two_scales(90)
        model = tfknn.Classifier(rows, np.array(["no", "yes"])[labels], ids=np.arange(90) + 500)
        told = []
        tuning = tfknn.tune(model, progress=lambda *step: told.append(step))
        self.assertTrue(tuning.config.standardize)
        self.assertGreater(tuning.held_out.accuracy, 0.85)
        self.assertEqual((tuning.nested, tuning.held_out.total), (True, 90))
        self.assertEqual(tuning.model.config, tuning.config)
        self.assertAllEqual(tuning.model.ids, model.ids)
        self.assertEqual(model.config, ModelConfig(standardize=False))
        self.assertEqual(
            [step[:2] for step in told], [(n + 1, len(told)) for n in range(len(told))]
        )
        self.assertLen({each.config.weights for each in tuning.candidates}, 4)
        for each in tuning.candidates[::3]:
            rebuilt = tfknn.Classifier(rows, labels, **vars(each.config))
            self.assertEqual(tfknn.evaluate(rebuilt).accuracy, each.score, each.config)

    def test_k_has_the_least_smoothed_leave_one_out_error(self):
        rows, labels = two_scales(60, seed=1)
        rows[:, 1] /= 1000
        fixed = [*SCALE_AND_METRIC, "weights", "ties"]
        tuning = tfknn.tune(tfknn.Classifier(rows, labels), fixed=fixed, max_k=12)
        distances, indices = (part[:, 1:] for part in reference.search(rows, rows, 13, "l1"))
        ks = np.arange(1, 13)

        def error(k):
            near = zip(labels[indices[:, :k]], distances[:, :k], strict=True)
            return np.mean(labels != [reference.winner(*x, "uniform", "lowest") for x in near])

        best = ks[selection.smoothed(np.array([error(k) for k in ks]), ks).argmin()]
        self.assertEqual(tuning.config, ModelConfig(k=best, standardize=False))
        self.assertAlmostEqual(tuning.candidates[0].score, 1 - error(best))

    def test_one_lucky_k_loses_to_a_broad_minimum(self):
        losses = np.full(30, 0.2)
        losses[4:10], losses[22] = 0.17, 0.15
        self.assertBetween(selection.smoothed(losses, np.arange(1, 31)).argmin(), 4, 9)
        self.assertEqual(selection.smoothed(np.full(30, 0.1), np.arange(1, 31)).argmin(), 0)

    def test_held_out_rows_have_no_say(self):
        rows, labels = two_scales(1100)
        targets = labels + rows[:, 0]
        first = tfknn.tune(tfknn.Regressor(rows, targets), max_k=5)
        self.assertEqual((first.nested, first.held_out.total), (False, 220))
        held_out = np.isin(targets, first.held_out.truth)
        rows[held_out] *= 50
        second = tfknn.tune(tfknn.Regressor(rows, targets + 100 * held_out), max_k=5)
        self.assertEqual(second.candidates, first.candidates)
        self.assertGreater(second.held_out.rmse, 90)

    def test_on_noise_the_winner_flatters_and_the_held_out_score_does_not(self):
        winners, held_out = [], []
        for seed in range(4):
            random = np.random.default_rng(seed)
            model = tfknn.Classifier(random.normal(size=(50, 4)), np.arange(50) % 2)
            tuning = tfknn.tune(model, fixed=["entropy_weights", "components"], max_k=10)
            winners.append(tuning.candidates[0].score)
            held_out.append(tuning.held_out.accuracy)
        self.assertNear(np.mean(held_out), 0.5, 0.08)
        self.assertGreater(np.mean(winners), np.mean(held_out) + 0.04)

    def test_large_data_is_sampled_first_and_the_finalists_get_every_row(self):
        rows, labels = two_scales(2600)
        told = []
        tuning = tfknn.tune(
            tfknn.Classifier(rows, labels), max_k=5, progress=lambda *step: told.append(step)
        )
        self.assertEqual((told[0][2].rows, tuning.candidates[0].rows), (500, 2000))
        self.assertEqual(told[-1][:2], (len(told), len(told)))
        self.assertLen(tuning.candidates, 3 * 4)
        self.assertGreater(tuning.held_out.accuracy, 0.9)

    def test_balanced_accuracy_attends_to_a_rare_class(self):
        random = np.random.default_rng(0)
        labels = (np.arange(1200) % 12 == 0).astype(int)
        model = tfknn.Classifier(random.normal(size=(1200, 1)) + 1.2 * labels[:, None], labels)
        plain, balanced = (
            tfknn.tune(model, score=score, fixed=SCALE_AND_METRIC)
            for score in ("accuracy", "balanced_accuracy")
        )
        self.assertLess(balanced.config.k, plain.config.k)
        rows = selection.shuffled(model, 0, evenly=True)[:100]
        self.assertEqual(labels[rows].sum(), 50)
        self.assertNear(labels[selection.shuffled(model, 0)[:120]].sum(), 10, 1)

    def test_fixed_options_stay_and_the_others_are_reset(self):
        rows, labels = two_scales(30)
        options = {"k": 4, "metric": "minkowski", "p": 3, "weights": "softmax", "temperature": 2}
        model = tfknn.Classifier(rows, labels, max_distance=1, **options)
        tuning = tfknn.tune(model, fixed=["k", "p", "temperature", "components", "entropy_weights"])
        for each in tuning.candidates:
            self.assertEqual(
                vars(each.config) | options | {"max_distance": None}, vars(each.config)
            )
        self.assertEqual(tfknn.tune(model, fixed=["standardize", "components"]).config.p, 2)

    def test_refusals(self):
        rows, labels = two_scales(20)
        model = tfknn.Classifier(rows, labels, k=16)
        for arguments, message in [
            ({"score": "rmse"}, "accuracy, balanced_accuracy"),
            ({"fixed": ["metrik"]}, "got 'metrik'"),
            ({"fixed": "max_distance"}, "afterwards"),
            ({"fixed": "k"}, "at least 22 examples.*smaller `k`"),
            ({"max_k": 0}, "`max_k` must be"),
            ({"max_k": 257}, "at most 256"),
            ({"validation_size": 0}, "`validation_size` must be"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.tune(model, **arguments)
        with self.assertRaisesRegex(tfknn.InputError, "at least 10 examples"):
            tfknn.tune(tfknn.Classifier(rows[:9], labels[:9]))

    def test_the_least_data_and_equal_rows_can_be_tuned(self):
        tuning = tfknn.tune(tfknn.Classifier(np.ones((10, 3)), [0] * 9 + [1]))
        self.assertEqual(tuning.model.predict([[1, 1, 1]]).tolist(), [0])


class CandidatesTest(tf.test.TestCase):
    def used(self, model, **fixed):
        """The metrics and steps among the candidates, each of which must build."""
        spaces = candidates.spaces(model, fixed)
        for space in spaces:
            self.assertEqual(dataclasses.replace(space, **fixed), space)
        return {name for space in spaces for name in (space.metric, *space.steps)}

    def test_each_kind_of_data_gets_the_steps_that_suit_it(self):
        random, labels = np.random.default_rng(0), np.arange(40) % 2
        numbers, plain = random.normal(size=(40, 64)), {"l1", "l2", "standardize"}
        learnt = {"entropy_weights", "components"}
        self.assertEqual(self.used(tfknn.Classifier(numbers, labels)), plain | learnt | {"cosine"})
        self.assertEqual(self.used(tfknn.Regressor(numbers, labels)), plain | {"cosine"})
        table = pd.DataFrame({"a": numbers[:, 0], "b": numbers[:, 1], "c": ["x", "y"] * 20})
        self.assertEqual(self.used(tfknn.Classifier(table, labels)), plain | learnt)
        self.assertEqual(self.used(tfknn.Classifier(table[["c"]], labels)), {"l1", "l2"})

        images = data.load("sample", data.Options()).train.take(40).to_array()
        steps = {"l1", "l2", "cosine", "deskew", "gradient_stride", "components"}
        for examples in (images, images.reshape(40, -1), images.reshape(40, -1) / 255):
            self.assertEqual(self.used(tfknn.Classifier(examples, labels)), steps)
        model = tfknn.Classifier(images, labels)
        self.assertEqual(self.used(model, gradient_stride=0), steps - {"gradient_stride"})
        self.assertEqual({s.components for s in candidates.spaces(model, {})}, {0, 8})

    def test_gradients_win_on_images(self):
        part = data.load("sample", data.Options()).train.take(300)
        model = tfknn.Classifier(part.to_array(), part.labels)
        tuning = tfknn.tune(model, fixed=["deskew", "components"], max_k=10)
        self.assertEqual(tuning.config.gradient_stride, 4)
        self.assertGreater(tuning.held_out.accuracy, 0.65)

    def test_dot_has_no_distance_weights(self):
        space = ModelConfig(metric="dot")
        votes = candidates.votes(space, {}, np.array([[-3.0, -1.0]]), classify=False)
        self.assertEqual([each.weights for each in votes], ["uniform", "softmax"])
        self.assertEqual(votes[1].temperature, 0.5)
        model = tfknn.Classifier(*two_scales(20), metric="dot")
        self.assertEqual(list(tfknn.sweep(model, 3).by_weights), ["uniform"])
