import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw
from scipy import ndimage

from tests.pictures.support import drawing, real_data, saved
from tests.support import shared_path
from tfknn import pictures
from tfknn.errors import InputError
from tfknn.pictures import planes


def digit(image):
    return pictures.to_example(image, (28, 28), "digit")


def photographed(image, paper=170):
    """On grey paper, lit from one side, with noise, as a JPEG."""
    tones = (0.3 + np.asarray(image) / 255 * 0.7) * paper * np.linspace(0.6, 1.1, image.width)
    tones += np.random.default_rng(0).normal(0, 4, tones.shape)
    return pictures.open_picture(saved(Image.fromarray(tones.clip(0).astype(np.uint8)), "JPEG"))


def ruled(image, tone):
    pen = ImageDraw.Draw(image)
    for offset in range(20, image.height - 20, 65):
        pen.line([0, offset, image.width, offset + 12], tone, 2)
    pen.line([40, 0, 30, image.height], tone, 2)
    return image


class DigitTest(tf.test.TestCase):
    def assertReadsAs(self, image, name="two"):
        got, expected = digit(image).astype(int), digit(drawing(name))
        # Different characters overlap by less than 0.4.
        self.assertGreater(np.minimum(got, expected).sum() / np.maximum(got, expected).sum(), 0.6)

    def test_the_result_has_mnists_box_and_centre(self):
        example = digit(drawing(size=(700, 400), corner=(500, 30)))
        self.assertEqual(max(example[planes.bounding_box(example > 0)].shape), 20)
        self.assertAllClose(ndimage.center_of_mass(example), [14, 14], atol=0.51)
        self.assertEqual(example.max(), 255)

    def test_dark_ink_on_grey_paper_off_centre_with_ruled_lines(self):
        for tone in (150, 0):
            self.assertReadsAs(
                photographed(ruled(drawing(size=(500, 400), corner=(290, 40)), tone))
            )

    def test_black_ink_on_a_transparent_ground(self):
        self.assertReadsAs(drawing(ink=(0, 0, 0, 255), ground=(0, 0, 0, 0)))

    def test_thin_strokes_on_a_large_canvas(self):
        self.assertReadsAs(drawing(size=(2000, 1500), side=900, pen=2))

    def test_light_ink(self):
        self.assertReadsAs(drawing(ink=255, ground=0))
        self.assertReadsAs(photographed(drawing(ink=255, ground=0)))

    def test_a_sheet_on_a_dark_table(self):
        table = Image.new("L", (440, 440))
        table.paste(drawing(), (70, 70))
        self.assertReadsAs(photographed(table))

    def test_specks_are_left_out(self):
        image = drawing(size=(500, 400))
        for x, y in [(20, 20), (450, 350), (300, 100)]:
            ImageDraw.Draw(image).ellipse([x, y, x + 5, y + 5], 0)
        self.assertReadsAs(image)

    def test_a_broken_stroke_is_kept_whole(self):
        image = drawing()
        ImageDraw.Draw(image).rectangle([0, 150, 300, 160], 255)
        self.assertReadsAs(image)

    def test_strokes_that_span_a_tight_crop_are_not_ruled_lines(self):
        for name in ("one", "seven"):
            for pen in (4, 14):
                tones = np.asarray(drawing(name, pen=pen))
                rows, columns = planes.bounding_box(tones < 128)
                crop = tones[rows, columns.start - 3 : columns.stop + 3]
                self.assertReadsAs(Image.fromarray(crop), name)

    def test_a_picture_of_the_training_size_is_still_centred(self):
        corner = drawing(ink=255, ground=0, corner=(10, 10)).resize((28, 28))
        self.assertReadsAs(corner)

    def test_a_blank_picture_is_reported(self):
        white = Image.new("L", (200, 200), 255)
        clear = Image.new("RGBA", (200, 200))
        for image in (white, clear, photographed(white), Image.new("L", (28, 28))):
            with self.assertRaisesRegex(InputError, "blank"):
                digit(image)

    def test_other_peoples_drawings_and_photos(self):
        images, labels = real_data("mnist", "train")
        images = images.astype(np.int16)
        paths = pictures.picture_files(shared_path("user-files"))
        self.assertLen(paths, 7)
        for path in paths:
            distances = np.abs(images - digit(pictures.open_picture(path))).sum(axis=(1, 2))
            votes = np.bincount(labels[np.argsort(distances, kind="stable")[:5]])
            self.assertEqual(votes.argmax(), int(path.stem[-1]), path.name)
