"""Runs tfds's own download code against a server on loopback."""

import contextlib
import functools
import hashlib
import http.server
import io
import os
import socket
import threading
import time
import zipfile
from unittest import mock

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import checksums
from tensorflow_datasets.image_classification import mnist

from tests.data.files import IMAGES, LABELS, FilesTestCase, idx_files, load
from tfknn.data import catalog, download

SETS = {"mnist": (mnist.MNIST, IMAGES), "fashion_mnist": (mnist.FashionMNIST, 255 - IMAGES)}


class TfknnSwatches(tfds.core.GeneratorBasedBuilder):
    """Plain colour pictures of many sizes, whose brightness tells their label."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {"photo": tfds.features.Image(), "tone": tfds.features.ClassLabel(num_classes=2)}
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("photo", "tone"),
        )

    def _split_generators(self, dl_manager):
        self.info.features["tone"].names = ["a", "b"]  # As late as CIFAR names its classes.
        return {"train": self._generate_examples(6), "validation": self._generate_examples(2)}

    def _generate_examples(self, rows):
        for row in range(rows):
            yield row, {"photo": np.full((5 + row, 9, 3), row % 2 * 200, np.uint8), "tone": row % 2}


class CatalogTest(FilesTestCase):
    def setUp(self):
        super().setUp()
        self.store = {"data_dir": str(self.folder / "store")}
        self.requests = []
        self.enterContext(mock.patch.dict(os.environ, no_proxy="127.0.0.1"))
        self.enterContext(mock.patch.multiple(mnist, _TRAIN_EXAMPLES=40, _TEST_EXAMPLES=10))
        self.enterContext(mock.patch.object(catalog, "DEBIAN_FASHION_MNIST", self.folder / "deb"))
        self.host = self.serve(self.folder / "host")
        self.publish(self.host)

    def serve(self, folder):
        requests = self.requests

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *args):
                requests.append(self.path)

        handler = functools.partial(Handler, directory=folder)
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def publish(self, host):
        """Tells tfds that small stand-ins for both data sets are at `host`."""
        for name, (builder, images) in SETS.items():
            self.write_all(f"host/{name}", idx_files(images))
            infos = {
                f"{host}/{name}/{file}": checksums.UrlInfo(
                    tfds.core.utils.Size(len(content)), hashlib.sha256(content).hexdigest(), file
                )
                for file, content in idx_files(images).items()
            }
            self.enterContext(mock.patch.multiple(builder, URL=f"{host}/{name}/", url_infos=infos))

    def go_offline(self, listening=False):
        dead = self.enterContext(socket.socket())
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen(16)
        self.publish(f"http://127.0.0.1:{dead.getsockname()[1]}")

    def test_downloads_once_quietly_and_gives_the_files_order(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            load("fashion_mnist", **self.store)
            source = load("fashion_mnist", **self.store)
        self.assertEqual((printed.getvalue(), len(self.requests)), ("", 4))
        self.assertBothParts(source, 255 - IMAGES)
        self.assertPart(source.train.shard(1, 4), 255 - IMAGES[10:20], LABELS[10:20])
        self.assertPart(source.train.take(1).shard(0, 2), IMAGES[:0], [])
        self.assertEqual((source.class_names[9], source.public), ("Ankle boot", True))

    def test_both_sets_go_from_manual_dir_into_one_data_dir(self):
        for name, (_, images) in SETS.items():
            source = load(name, manual_dir=str(self.folder / "host"), **self.store)
            self.assertBothParts(source, images)
        self.assertEmpty(self.requests)

    def test_a_file_missing_from_manual_dir_is_named_and_not_fetched(self):
        (self.folder / "host/mnist/t10k-labels-idx1-ubyte.gz").unlink()
        manual = str(self.folder / "host")
        self.assertRefused("lacks t10k-labels", "mnist", manual_dir=manual, **self.store)
        self.assertEmpty(self.requests)

    def test_a_changed_file_in_manual_dir_is_named(self):
        manual = str(self.write("host/mnist/t10k-labels-idx1-ubyte.gz", "other").parent)
        self.assertRefused("t10k-labels.*checksum", "mnist", manual_dir=manual, **self.store)

    def test_no_network_names_the_offline_ways(self):
        self.go_offline()
        self.assertRefused("`manual_dir=.*dataset-fashion-mnist", "fashion_mnist", **self.store)

    def test_a_silent_host_is_given_up(self):
        self.go_offline(listening=True)
        start = time.monotonic()
        with mock.patch.object(download, "TIMEOUT_SECONDS", 0.2):
            self.assertRefused("could not download mnist", "mnist", **self.store)
        self.assertLess(time.monotonic() - start, 10)

    def test_a_host_that_sends_an_error_or_another_page_fails_the_download(self):
        page = self.write("host/mnist/t10k-labels-idx1-ubyte.gz", "<html>Please log in</html>")
        self.assertRefused("could not download.*other content", "mnist", **self.store)
        page.unlink()
        self.assertRefused("could not download.*404", "mnist", **self.store)

    def test_debians_copy_stands_in_for_fashion_mnist_only(self):
        self.go_offline()
        self.write_all("deb", idx_files())
        source = load("fashion_mnist", **self.store)
        self.assertBothParts(source)
        self.assertIn("Debian's full copy", source.notes[0])
        self.assertEqual((source.name, source.class_names[1]), ("fashion_mnist", "Trouser"))
        self.assertRefused("could not download mnist", "mnist", **self.store)

    def test_emnist_is_turned_upright(self):
        with zipfile.ZipFile(self.folder / "host/gzip.zip", "w") as archive:
            for name, content in idx_files().items():
                archive.writestr(f"gzip/emnist-digits-{name.replace('t10k', 'test')}", content)
        config = mnist.EMNIST.builder_configs["digits"]
        self.enterContext(mock.patch.multiple(config, train_examples=40, test_examples=10))
        self.enterContext(mock.patch.object(mnist.EMNIST, "URL", f"{self.host}/gzip.zip"))
        source = load("emnist/digits", **self.store)
        self.assertBothParts(source, IMAGES.swapaxes(1, 2))
        self.assertEqual(source.name, "emnist_digits")

    def test_another_image_set_needs_one_size_and_tests_on_validation(self):
        self.assertRefused("`image_size`", "tfknn_swatches", **self.store)
        source = load("tfknn_swatches", image_size=(4, 6), **self.store)
        self.assertEqual((len(source.train), len(source.test)), (6, 2))
        self.assertEqual(source.class_names, {0: "a", 1: "b"})
        tones = source.train.labels.reshape(6, 1, 1, 1) * 200
        self.assertAllEqual(source.train.to_array(), np.broadcast_to(tones, (6, 4, 6, 3)))

    def test_damaged_records_are_reported(self):
        load("mnist", **self.store)
        next((self.folder / "store").glob("mnist/*/*train.tfrecord*")).write_bytes(b"cut")
        self.assertRefused("damaged.*delete that folder", "mnist", **self.store)

    def test_decoded_images_are_kept_and_a_damaged_copy_is_replaced(self):
        load("mnist", **self.store)
        cache = next((self.folder / "store").glob("mnist/*/tfknn-train.npz"))
        whole, written = cache.read_bytes(), cache.stat().st_mtime_ns
        self.assertBothParts(load("mnist", **self.store))
        self.assertEqual(cache.stat().st_mtime_ns, written)
        for content in (b"", whole[:5000], whole[:5000] + bytes(9) + whole[5009:]):
            cache.write_bytes(content)
            self.assertBothParts(load("mnist", **self.store))
            self.assertLen(cache.read_bytes(), len(whole))

    def test_names_that_cannot_be_used(self):
        self.assertRefused(r"did you mean fashion_mnist\?", "fashion_mnst", **self.store)
        self.assertRefused(r"did you mean fashion_mnist\?", "Fashion-MNIST", **self.store)
        self.assertRefused("no file, folder or", "2024-results", **self.store)
        self.assertRefused("not an image classification set", "iris", **self.store)
        self.assertRefused("emnist/greek", "emnist/greek", **self.store)
