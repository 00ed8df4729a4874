import io
import pathlib
import struct
import tempfile
import zlib

import numpy as np
import tensorflow as tf
from PIL import ExifTags, Image

from tests.pictures.support import drawing, saved
from tfknn import pictures
from tfknn.errors import InputError


class OpenPictureTest(tf.test.TestCase):
    def test_a_phone_photo_is_read_upright(self):
        upright = drawing(size=(300, 400))
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        file = saved(upright.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)
        self.assertAllClose(np.asarray(pictures.open_picture(file), int), upright, atol=30)

    def test_sixteen_bits_are_scaled_not_clipped(self):
        tones = np.arange(256).reshape(16, 16)
        file = saved(Image.fromarray((tones * 257).astype(np.uint16)))
        self.assertAllEqual(np.asarray(pictures.open_picture(file)), tones)

    def test_every_mode_comes_out_as_eight_bits(self):
        for mode, file_format, expected in [
            ("1", "PNG", "L"),
            ("LA", "PNG", "LA"),
            ("P", "GIF", "RGB"),
            ("CMYK", "TIFF", "RGB"),
            ("F", "TIFF", "L"),
            ("RGB", "BMP", "RGB"),
        ]:
            with self.subTest(mode):
                image = pictures.open_picture(saved(drawing().convert(mode), file_format))
                self.assertEqual(image.mode, expected)
                self.assertAllEqual(np.asarray(image.convert("L")), np.asarray(drawing()))

    def test_a_palette_keeps_its_transparency(self):
        file = saved(drawing().convert("P"), transparency=255)
        self.assertEqual(pictures.open_picture(file).getpixel((0, 0))[3], 0)

    def test_a_huge_picture_is_refused_from_its_header(self):
        for size in [(12_000, 12_000), (100_000, 100_000), (100_000_000, 1), (1, 70_000)]:
            content = bytearray(saved(drawing()).getvalue())
            content[16:24] = struct.pack(">II", *size)
            content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
            with self.assertRaisesRegex(InputError, "more than 120,000,000 pixels"):
                pictures.open_picture(io.BytesIO(content))

    def test_the_thinnest_pictures_are_framed_or_refused_under_every_convention(self):
        line = np.random.default_rng(0).integers(256, size=(1, 65_535), dtype=np.uint8)
        for pixels in (line, line.T, line[:, :2], line[:, :1]):
            image = pictures.open_picture(saved(Image.fromarray(pixels)))
            for convention in pictures.CONVENTIONS:
                try:
                    self.assertEqual(pictures.to_example(image, (784,), convention).shape, (784,))
                except InputError as error:
                    self.assertIn("blank", str(error))

    def test_bad_files_are_named_with_the_cause(self):
        path = pathlib.Path(self.get_temp_dir(), "bad.png")
        with self.assertRaisesRegex(InputError, "bad.png: No such file"):
            pictures.open_picture(path)
        for content, cause in [
            (b"<html>", "not in a known format"),
            (saved(drawing(), "EPS").getvalue(), "not in a known format"),
            (saved(drawing()).getvalue()[:200], "damaged or cut off"),
        ]:
            path.write_bytes(content)
            with self.assertRaisesRegex(InputError, f"bad.png.*{cause}"):
                pictures.open_picture(path)


class FlattenTest(tf.test.TestCase):
    def test_ink_on_a_transparent_ground_stays_visible(self):
        for tone in (0, 255):
            image = drawing(ink=(tone, tone, tone, 255), ground=(tone, tone, tone, 0))
            flat = pictures.flatten(image).convert("L")
            self.assertAllEqual(np.asarray(flat), np.asarray(drawing(ink=tone, ground=255 - tone)))


class PictureFilesTest(tf.test.TestCase):
    def test_finds_pictures_in_order_and_skips_litter(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        wanted = ["a/deep/z.JPG", "b.png"]
        for name in [*wanted, "._b.png", ".cache/c.png", "__MACOSX/b.png", "Thumbs.db", "a/n.txt"]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        self.assertEqual(pictures.picture_files(folder), [folder / name for name in wanted])
