"""Fails when tensorflow-datasets changes a private detail that tfknn relies on."""

import pathlib

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import hashing
from tensorflow_datasets.core.download import downloader, extractor

from tfknn.data import tfds_internals


class TfdsInternalsTest(tf.test.TestCase):
    def test_names_are_split_as_tfds_splits_them(self):
        arguments = tfds_internals.builder_arguments("emnist/digits:3.1.0")
        self.assertEqual(arguments, {"config": "digits", "version": "3.1.0"})

    def test_the_file_order_undoes_tfds_own_shuffle(self):
        builder = tfds.builder_cls("fashion_mnist")(data_dir=self.get_temp_dir())
        rows_as_written = np.array(sorted(range(300), key=hashing.Hasher("test").hash_key))
        order = tfds_internals.file_order(builder, "test", 300)
        self.assertAllEqual(rows_as_written[order], range(300))

    def test_a_download_manager_obeys_the_limits_which_are_then_undone(self):
        def refuse(url):
            raise LookupError(url)

        before = dict(vars(downloader)), dict(vars(extractor))
        manager = tfds.download.DownloadManager(download_dir=pathlib.Path(self.get_temp_dir()))
        with (
            self.assertRaisesRegex(LookupError, "absent.gz"),
            tfds_internals.download_limits(0, 1.0, refuse),
        ):
            self.assertEqual(downloader.MAX_RETRIES, 0)
            manager.download(f"{self.get_temp_dir()}/absent.gz")
        self.assertEqual((vars(downloader), vars(extractor)), before)
