import base64
import io

import numpy as np
import tensorflow as tf
from PIL import Image

from tfknn import data, pictures
from tfknn._internal import readable
from tfknn.report import charts


class NumbersTest(tf.test.TestCase):
    def test_numbers_that_differ_read_differently(self):
        random = np.random.default_rng(0)
        for _ in range(2000):
            first = random.normal() * 10.0 ** random.integers(-5, 14)
            second = first * (1 + random.uniform(1, 9) * 10.0 ** -random.integers(0, 13))
            digits = readable.digits_apart(first, second)
            self.assertNotEqual(readable.number(first, digits), readable.number(second, digits))

    def test_an_axis_holds_its_values_and_its_labels_are_its_ticks(self):
        random = np.random.default_rng(0)
        for _ in range(500):
            spread = 10.0 ** random.integers(-6, 9) * random.integers(2)
            values = random.choice([0, -48.85, 1e5]) + spread * random.normal(size=3)
            axis = charts.axis(values)
            self.assertTrue(all(0 < axis.across(value) < 100 for value in values))
            read = [float(label.replace(",", "")) for _, label in axis.ticks]
            self.assertGreater(len(read), 1)
            for label, (tick, _) in zip(read, axis.ticks, strict=True):
                self.assertNear(axis.across(label), axis.across(tick), 0.02)


class ThumbnailsTest(tf.test.TestCase):
    def test_images_on_any_scale_give_the_same_picture(self):
        images = data.load("sample", data.Options()).train.take(50).to_array().reshape(50, -1)
        for scaled in (images / 255, images / 127.5 - 1):
            url = pictures.thumbnail(scaled[0], pictures.picture_levels(scaled))
            picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
            self.assertAllEqual(np.asarray(picture), images[0].reshape(28, 28))

    def test_embeddings_and_spectra_are_not_images(self):
        noise = np.random.default_rng(0).normal(size=(100, 256))
        for rows in (noise, noise.cumsum(axis=1), noise * 0, noise[:, :200]):
            self.assertIsNone(pictures.picture_levels(rows))
