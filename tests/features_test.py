import numpy as np
import tensorflow as tf
from sklearn import metrics

import tfknn
from tests import reference
from tfknn import data
from tfknn.features import images


class FeaturesTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(6)

    def test_standardize_uses_the_training_rows_and_spares_constant_columns(self):
        examples = self.random.normal([0, 1e6, 0.1], [1e-3, 50, 0], (70, 3))
        queries = self.random.normal([0, 1e6, 0.1], [1e-3, 50, 1], (9, 3))
        mean, spread = examples.mean(0), np.append(examples.std(0)[:2], 1)
        expected = reference.search((examples - mean) / spread, (queries - mean) / spread, 4, "l1")
        found = tfknn.Regressor(examples, range(70), 4, standardize=True).neighbors(queries)
        self.assertAllClose(tuple(found), expected, 1e-5)

    def test_entropy_weights_are_each_columns_mutual_information(self):
        labels = self.random.integers(0, 3, 400)
        examples = np.stack([labels * 3, labels + 2, labels * 0], 1) + self.random.integers(
            0, [2, 4, 8], (400, 3)
        )
        gains = np.array([metrics.mutual_info_score(labels, column) for column in examples.T])
        for metric, power in (("l1", 1), ("l2", 2)):
            model = tfknn.Classifier(examples, labels, metric=metric, entropy_weights=True)
            self.assertAllClose(
                model.features(np.eye(3)) ** power, np.diag(gains / gains.mean()), 1e-5
            )

    def test_the_projection_finds_a_quiet_direction_that_separates_classes(self):
        labels = self.random.integers(0, 2, 600)
        examples = self.random.normal(0, [30] * 9 + [0.1], (600, 10))
        examples[:, -1] += 3 * labels
        plain, projected = (
            tfknn.Classifier(examples[:400], labels[:400], components=n) for n in (0, 10)
        )
        self.assertLess(tfknn.evaluate(plain, examples[400:], labels[400:]).accuracy, 0.7)
        self.assertEqual(tfknn.evaluate(projected, examples[400:], labels[400:]).accuracy, 1)

    def test_deskew_stands_a_slanted_stroke_upright(self):
        slanted = np.zeros((1, 13, 21, 1))
        for start in range(3, 8):
            slanted[0, range(2, 11), range(start, start + 9)] = 255
        upright = images.deskew(tf.constant(slanted)).numpy()[0, 2:11, :, 0]
        self.assertAllClose(upright, np.tile(upright[4], (9, 1)), atol=0.01)
        self.assertAllClose(upright[4], upright[4, ::-1])
        self.assertAllClose(upright[4, [0, 10]], [0, 255])

    def test_gradients_tell_direction_and_not_brightness(self):
        ramp = np.tile(np.arange(16.0), (16, 1))
        pictures = np.stack([ramp, 3 * ramp, ramp[:, ::-1], ramp.T, 0 * ramp])[..., None]
        found = images.gradients(tf.constant(pictures), 4).numpy().reshape(5, 8, 4, 4)
        self.assertAllClose(found[0], found[1])
        self.assertAllEqual(found[:4, :, 1:3, 1:3].sum(axis=(2, 3)).argmax(1), [0, 0, 1, 2])
        self.assertAllEqual(found[4], np.zeros((8, 4, 4)))

    def test_the_batch_does_not_change_a_feature(self):
        examples = self.random.integers(0, 256, (700, 12, 10, 3), np.uint8)
        options = {"deskew": True, "gradient_stride": 3, "components": 20}
        model = tfknn.Classifier(examples, np.arange(700) % 3, metric="l2", **options)
        for rows in (slice(0, 1), slice(333, 340), slice(100, 700)):
            self.assertAllEqual(tf.reduce_max(model.neighbors(examples[rows], 1).distances), 0)

    def test_better_distances_beat_pixels_on_the_sample(self):
        source = data.load("sample", data.Options())
        train, test = ((part.to_array(), part.labels) for part in (source.train, source.test))
        better = {"metric": "l2", "weights": "hyperplane", "gradient_stride": 3, "components": 99}
        plain = tfknn.evaluate(tfknn.Classifier(*train), *test)
        self.assertLess(
            tfknn.evaluate(tfknn.Classifier(*train, 30, **better), *test).errors, 0.8 * plain.errors
        )
