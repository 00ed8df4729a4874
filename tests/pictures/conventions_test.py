import io

import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw

from tests.pictures.support import drawing, real_data
from tests.support import shared_path
from tfknn import pictures
from tfknn._internal.pixels import image_shape
from tfknn.errors import InputError
from tfknn.pictures import planes


def through_png(example, convention):
    image = pictures.open_picture(io.BytesIO(pictures.to_png(example)))
    return pictures.to_example(image, example.shape, convention)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


class InferenceTest(tf.test.TestCase):
    def test_image_shapes(self):
        for shape, expected in {
            (784,): (28, 28, 1),
            (28, 20): (28, 20, 1),
            (32, 32, 3): (32, 32, 3),
            (4,): None,
            (785,): None,
            (9, 9, 5): None,
            (): None,
        }.items():
            self.assertEqual(image_shape(shape), expected)

    def test_mnist_as_a_small_table_is_digits(self):
        path = shared_path("user-files", "csv", "mnist_train_100.csv")
        table = np.loadtxt(path, np.uint8, delimiter=",")[:, 1:]
        self.assertEqual(pictures.infer_convention(table), "digit")
        self.assertEqual(pictures.infer_convention(255 - table), "digit_on_white")

    def test_scans_keep_their_framing_and_polarity(self):
        scans = [drawing(corner=(x, 20)).resize((32, 32)) for x in (10, 60, 120)]
        self.assertEqual(pictures.infer_convention(np.array(scans)), "drawing_on_white")
        for scan in (drawing(corner=(10, 20)), drawing(corner=(10, 20), ink=255, ground=0)):
            example = pictures.to_example(scan, (32, 32), "drawing_on_white")
            self.assertAllClose(example.astype(int), np.asarray(scans[0]), atol=30)

    def test_images_without_a_plain_ground_are_photos(self):
        self.assertEqual(pictures.infer_convention(noise(50, 16, 16)), "photo")
        self.assertEqual(pictures.infer_convention(noise(50, 16, 16, 3)), "photo")

    def test_tables_and_counts_are_not_images(self):
        self.assertIsNone(pictures.infer_convention(noise(50, 30)))
        self.assertIsNone(pictures.infer_convention(noise(50, 64) % 17))


class ToExampleTest(tf.test.TestCase):
    def test_every_test_image_passes_through_unchanged(self):
        for dataset, convention in [("mnist", "digit"), ("fashion_mnist", "object")]:
            images, _ = real_data(dataset, "t10k")
            self.assertEqual(pictures.infer_convention(images[:1000]), convention)
            self.assertAllEqual(np.array([through_png(i, convention) for i in images]), images)

    def test_a_photo_of_the_training_size_passes_through_unchanged(self):
        for shape in [(12, 20, 3), (12, 20, 1), (144,)]:
            self.assertAllEqual(through_png(noise(*shape), "photo"), noise(*shape))

    def test_an_object_fills_the_frame_light_on_black(self):
        image = Image.new("RGB", (400, 300), (225, 220, 200))
        ImageDraw.Draw(image).rectangle([30, 40, 129, 239], (30, 60, 140))
        expected = np.zeros((28, 28))
        expected[:, 7:21] = 255
        self.assertAllClose(pictures.to_example(image, (28, 28), "object"), expected, atol=2)

    def test_any_picture_gives_an_example_or_a_plain_refusal(self):
        for seed, size in enumerate([(1, 1), (1, 90), (90, 2), (3, 3), (28, 28), (500, 9)]):
            for convention in pictures.CONVENTIONS:
                image = Image.fromarray(noise(*size, seed=seed))
                try:
                    example = pictures.to_example(image, (20, 24, 3), convention)
                except InputError as error:
                    self.assertIn("blank", str(error))
                else:
                    self.assertEqual((example.shape, example.dtype), ((20, 24, 3), np.uint8))

    def test_refusals_name_the_cause(self):
        with self.assertRaisesRegex(InputError, r"shape \(13,\) are not images"):
            pictures.to_example(drawing(), (13,), "digit")
        with self.assertRaisesRegex(InputError, "must be one of digit"):
            pictures.to_example(drawing(), (28, 28), "letter")


class PlanesTest(tf.test.TestCase):
    def test_dilation_is_the_maximum_of_a_window(self):
        plane = noise(13, 17)
        for radius in (0, 1, 2, 5, 20):
            padded = np.pad(plane, radius)
            windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * radius + 1,) * 2)
            self.assertAllEqual(planes.dilate(plane, radius), windows.max(axis=(2, 3)))

    def test_regions_join_at_corners_but_not_round_the_edge(self):
        mask = np.array([[1, 0, 1, 0, 1], [0, 1, 0, 0, 1], [0, 0, 0, 0, 1], [1, 1, 0, 0, 0]], bool)
        self.assertAllEqual(planes.connected_components(mask)[mask], [1, 1, 2, 1, 2, 2, 3, 3])
