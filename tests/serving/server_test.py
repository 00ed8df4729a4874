import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

from tests.serving.support import model_folder, running, word_model
from tfknn.errors import InputError
from tfknn.serving import serve, store

QUERY = {"instances": [[20, 20]]}


def label(answer):
    return answer[1]["predictions"][0]["label"]


class ServerTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.exports = cls.enterClassContext(model_folder())
        model = word_model()
        model.export(cls.exports)
        model.add([[20.0, 20.0], [20.0, 21.0]], ["new", "new"]).export(cls.exports)

    def setUp(self):
        super().setUp()
        self.folder = self.enterContext(model_folder())
        self.publish(1, 1)

    def publish(self, export, version):
        shutil.copytree(self.exports / str(export), self.folder / "copy")
        (self.folder / "copy").rename(self.folder / str(version))

    def test_a_new_version_is_picked_up_without_a_failed_request(self):
        client, stop = self.enterContext(running(self.folder)), threading.Event()

        def ask_until_new():
            while not stop.is_set():
                if label(client.predict(QUERY)) == "new":
                    return
                time.sleep(0.005)

        with ThreadPoolExecutor() as pool:
            askers = [pool.submit(ask_until_new) for _ in range(4)]
            self.publish(2, 2)
            try:
                for asker in askers:
                    asker.result(timeout=60)
            finally:
                stop.set()
        self.assertEqual(label(client.predict(QUERY, "/versions/1")), "high")

    def test_a_broken_version_is_ignored_until_it_is_mended(self):
        client = self.enterContext(running(self.folder))
        (self.folder / "2").mkdir()
        (self.folder / "2" / "saved_model.pb").write_bytes(b"cut off")
        client.server.store.refresh()
        self.assertEqual(label(client.predict(QUERY)), "high")
        self.assertEqual(client.predict(QUERY, "/versions/2")[0], 404)
        shutil.copytree(self.exports / "2", self.folder / "2", dirs_exist_ok=True)
        client.server.store.refresh()
        self.assertEqual(label(client.predict(QUERY)), "new")

    def test_deleting_the_newest_version_rolls_back_but_deleting_all_does_not(self):
        self.publish(2, 2)
        versions = store.Store(self.folder)
        for doomed in (self.folder / "2", self.folder):
            shutil.rmtree(doomed)
            versions.refresh()
            self.assertEqual([version.number for version in versions.loaded()], [1])

    def test_only_a_few_older_versions_stay_loaded(self):
        for version in (2, 3, 4):
            self.publish(1, version)
        versions = store.Store(self.folder)
        for version in (1, 2, 3):
            self.assertEqual(versions.load(version).number, version)
        self.assertEqual([version.number for version in versions.loaded()], [4, 3, 2])

    def test_mistakes_at_the_start(self):
        with self.assertRaisesRegex(InputError, "no exported model"):
            serve(self.folder / "missing", port=0)
        with self.assertRaisesRegex(InputError, "the folder above"):
            serve(self.folder / "1", port=0)
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        with self.assertRaisesRegex(InputError, "in use; choose another port"):
            serve(self.folder, port=taken.getsockname()[1])
        (self.folder / "1" / "saved_model.pb").unlink()
        with self.assertRaisesRegex(InputError, "version 1 in .* does not load"):
            serve(self.folder, port=0)

    def test_sigterm_finishes_the_open_request_and_returns(self):
        script = "import sys, tfknn.serving as s; s.serve(sys.argv[1], port=0, on_ready=print)"
        command = [sys.executable, "-u", "-c", script, self.folder]
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.addCleanup(process.kill)
        address = "127.0.0.1", int(process.stdout.readline().split(b":")[-1])
        connection = self.enterContext(socket.create_connection(address, timeout=30))
        body = b'{"instances": [[1, 2]]}'
        connection.sendall(
            b"POST /v1/models/demo:predict HTTP/1.1\r\nHost: localhost\r\n"
            b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
        )
        self.assertIn(b" 100 ", connection.recv(100))
        process.send_signal(signal.SIGTERM)
        time.sleep(0.3)
        connection.sendall(body)
        self.assertIn(b" 200 ", connection.recv(100))
        self.assertEqual(process.wait(30), 0)
