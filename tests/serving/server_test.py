import http.client
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import tensorflow as tf

from tests.serving.support import model_folder, running, word_model
from tfknn.errors import InputError
from tfknn.serving import serve
from tfknn.serving.repository import Repository

QUERY = {"instances": [[20, 20]]}
# A server whose model counts to the number that it is sent, in one call of the graph.
COUNTING_SERVER = """
import sys
import tensorflow as tf
from tfknn.serving import server

@tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
def count(end):
    return tf.while_loop(lambda n: n < end, lambda n: [n + 1], [end * 0])[0]

tf.saved_model.save(tf.Module(), sys.argv[1] + "/2", count)
server.DRAIN_SECONDS = 2
server.serve(sys.argv[1], port=0, on_ready=print)
"""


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

    def test_a_broken_version_is_ignored_until_it_is_fixed(self):
        client = self.enterContext(running(self.folder))
        (self.folder / "2").mkdir()
        (self.folder / "2" / "saved_model.pb").write_bytes(b"cut off")
        client.server.repository.refresh()
        self.assertEqual(label(client.predict(QUERY)), "high")
        self.assertEqual(client.predict(QUERY, "/versions/2")[0], 404)
        shutil.copytree(self.exports / "2", self.folder / "2", dirs_exist_ok=True)
        client.server.repository.refresh()
        self.assertEqual(label(client.predict(QUERY)), "new")

    def test_deleting_the_newest_version_rolls_back_but_deleting_all_does_not(self):
        self.publish(2, 2)
        versions = Repository(self.folder)
        for doomed in (self.folder / "2", self.folder):
            shutil.rmtree(doomed)
            versions.refresh()
            self.assertEqual([version.number for version in versions.loaded()], [1])

    def test_a_version_folder_may_have_leading_zeros(self):
        self.publish(2, "00000123")
        client = self.enterContext(running(self.folder))
        self.assertEqual(client.get()[1]["model_version_status"][0]["version"], "123")
        self.assertEqual(label(client.predict(QUERY, "/versions/123")), "new")

    def test_a_deleted_version_leaves_memory_after_the_api_and_the_page_used_it(self):
        client = self.enterContext(running(self.folder))
        repository = client.server.repository
        old = weakref.ref(repository.current.model)
        self.assertEqual(client.predict(QUERY)[0], 200)
        self.assertEqual(client.request("POST", "/page/row", {"text": "1 2"})[0], 200)
        self.publish(2, 2)
        shutil.rmtree(self.folder / "1")
        repository.refresh()
        self.assertIsNone(old())

    def test_only_a_few_older_versions_stay_loaded(self):
        for version in (2, 3, 4):
            self.publish(1, version)
        versions = Repository(self.folder)
        for version in (1, 2, 3):
            self.assertEqual(versions.load(version).number, version)
        self.assertEqual([version.number for version in versions.loaded()], [4, 3, 2])

    def test_mistakes_at_the_start(self):
        with self.assertRaisesRegex(InputError, "no exported model"):
            serve(self.folder / "missing", port=0)
        with self.assertRaisesRegex(InputError, "the folder above"):
            serve(self.folder / "1", port=0)
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        with self.assertRaisesRegex(InputError, "in use; choose another `port`"):
            serve(self.folder, port=taken.getsockname()[1])
        (self.folder / "1" / "saved_model.pb").unlink()
        with self.assertRaisesRegex(InputError, "version 1 in .* does not load"):
            serve(self.folder, port=0)

    def test_sigterm_finishes_a_short_request_and_fails_an_endless_one_in_json(self):
        command = [sys.executable, "-u", "-c", COUNTING_SERVER, self.folder]
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.addCleanup(process.kill)
        address = "127.0.0.1", int(process.stdout.readline().split(b":")[-1])
        connections = {}
        for end in (3, 10**15):
            connections[end] = self.enterContext(socket.create_connection(address, timeout=30))
            connections[end].sendall(
                b"POST /v1/models/demo:predict HTTP/1.1\r\nHost: localhost\r\n"
                b"Expect: 100-continue\r\nContent-Length: 40\r\n\r\n"
            )
            self.assertIn(b" 100 ", connections[end].recv(100))
        process.send_signal(signal.SIGTERM)
        time.sleep(0.3)
        answers = []
        for end, connection in connections.items():
            connection.sendall((b'{"inputs": %d}' % end).ljust(40))
            response = http.client.HTTPResponse(connection)
            response.begin()
            answers.append((response.status, json.load(response)))
        self.assertEqual(answers[0], (200, {"outputs": 3}))
        self.assertEqual((answers[1][0], list(answers[1][1])), (503, ["error"]))
        self.assertEqual(process.wait(20), 0)
