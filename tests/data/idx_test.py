import gzip

import numpy as np

from tests.data.files import IMAGES, LABELS, TEST, FilesTestCase, idx_bytes, idx_files, load

TRAIN_IMAGES = "train-images-idx3-ubyte.gz"


class IdxTest(FilesTestCase):
    def test_reads_the_published_form(self):
        source = load(self.write_all("my digits", idx_files()))
        self.assertBothParts(source)
        self.assertEqual((source.name, source.public), ("my_digits", False))
        self.assertEqual((source.train.dtype, source.train.labels.dtype), (np.uint8, np.int64))

    def test_reads_what_browsers_and_unzip_tools_leave(self):
        forms = {
            "unpacked_gz": lambda name: name,
            "plain": lambda name: name[:-3],
            "dotted": lambda name: name[:-3].replace("-idx", ".idx"),
            "nested": lambda name: f"{name[:-3]}/{name[:-3].replace('-idx', '.idx')}",
            "prefixed": lambda name: "letters-" + name.replace("t10k", "test"),
        }
        for form, rename in forms.items():
            files = {rename(name): gzip.decompress(data) for name, data in idx_files().items()}
            with self.subTest(form):
                self.assertBothParts(load(self.write_all(form, files)))

    def test_emnist_is_turned_upright(self):
        files = {f"emnist-digits-{name}": data for name, data in idx_files().items()}
        self.assertBothParts(load(self.write_all("emnist", files)), IMAGES.swapaxes(1, 2))

    def test_a_broken_file_is_named_with_the_cause(self):
        packed = idx_files()[TRAIN_IMAGES]
        plain = gzip.decompress(packed)
        for cause, content in [
            ("saved web page", b"<!DOCTYPE html><title>404</title>"),
            ("it is empty", b""),
            ("cut off or damaged", packed[:-100]),
            ("cut off or damaged", packed[:-8] + bytes(4) + packed[-4:]),
            ("promises 31,360 bytes of data and it holds 31,260", plain[:-100]),
            ("cut off inside its header", plain[:10]),
            ("holds labels, not images", idx_bytes(LABELS)),
            ("has 50 images but .* has 40 labels", idx_bytes(IMAGES)),
        ]:
            with self.subTest(cause):
                folder = self.write_all("set", idx_files() | {TRAIN_IMAGES: content})
                self.assertRefused(f"{TRAIN_IMAGES}.*{cause}", folder)

    def test_a_gzip_is_unpacked_no_further_than_its_header_says(self):
        # Each file's last gzip member is damaged, which a reader that went on would report.
        tail = gzip.compress(bytes(8 << 20)) + b"\x1f\x8bdamaged"
        for cause, start in [("too long", idx_files()[TRAIN_IMAGES]), ("not an IDX file", b"")]:
            self.assertRefused(
                cause, self.write_all("set", idx_files() | {TRAIN_IMAGES: start + tail})
            )

    def test_a_missing_file_is_named(self):
        folder = self.write_all("set", idx_files())
        (folder / TRAIN_IMAGES).unlink()
        self.assertRefused("train-labels.* has no images file", folder)

    def test_two_data_sets_in_one_folder_are_refused(self):
        files = {prefix + name: data for name, data in idx_files().items() for prefix in "ab"}
        self.assertRefused("several data sets", self.write_all("set", files))

    def test_test_data_takes_the_test_files(self):
        source = load("sample", test_data=str(self.write_all("set", idx_files())))
        self.assertPart(source.test, IMAGES[TEST], LABELS[TEST])
