import gzip
import json
import time
from unittest import mock

import tensorflow as tf

from tests.serving.support import serving, word_model
from tfknn.serving import limits

GOOD = {"instances": [[1, 2]]}
HEAD = b"POST /v1/models/demo:predict HTTP/1.1\r\nHost: localhost\r\n"


class LimitsTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.client = cls.enterClassContext(serving(word_model()))

    def tearDown(self):
        self.assertEqual(self.client.predict(GOOD)[0], 200)
        super().tearDown()

    def send(self, data):
        connection = self.enterContext(self.client.connect())
        connection.sendall(data)
        return connection

    def test_a_large_body_is_refused_from_its_header(self):
        connection = self.send(HEAD + b"Content-Length: %d\r\n\r\n" % (limits.MAX_BODY_BYTES + 1))
        self.assertIn(b" 413 ", connection.recv(100))

    def test_a_large_chunked_body_is_refused(self):
        status, body = self.client.predict(b" " * 2**20 for _ in range(65))
        self.assertEqual(status, 413)
        self.assertIn("64 MiB", body["error"])

    def test_a_body_that_unpacks_to_too_much_is_refused(self):
        packed = gzip.compress(b" " * 2**24) * 1000
        status, body = self.client.predict(packed, headers={"Content-Encoding": "gzip"})
        self.assertEqual(status, 413)
        self.assertIn("64 MiB when unpacked", body["error"])

    @mock.patch.object(limits, "MAX_HEAD_BYTES", 1000)
    def test_endless_headers_are_refused(self):
        self.assertIn(b" 400 ", self.send(HEAD + b"X: " + b"x" * 2000).recv(100))

    @mock.patch.object(limits, "TRANSFER_SECONDS", 0.2)
    def test_stalled_clients_are_dropped(self):
        self.assertIn(b" 408 ", self.send(HEAD + b"Content-Length: 9\r\n\r\n{").recv(100))
        self.assertEqual(self.send(HEAD).recv(100), b"")
        self.assertEqual(self.send(b"").recv(100), b"")

    @mock.patch.object(limits, "time_allowed", lambda size: 0.2)
    def test_a_client_that_never_reads_is_dropped(self):
        body = json.dumps({"instances": [[1, 2]] * 100_000}).encode()
        with mock.patch.object(limits, "SLOWEST_BYTES_PER_SECOND", len(body)):
            connection = self.send(HEAD + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            self.assertIn(b" 200 ", connection.recv(100))
        deadline = time.monotonic() + 10
        while self.client.server.http.server_state.connections:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def test_a_client_may_leave_halfway(self):
        self.send(HEAD + b"Content-Length: 9\r\n\r\n{").close()

    def test_overload_gets_429(self):
        for budget, size in [("BUDGET_BYTES", 10), ("BUDGET_REQUESTS", 0)]:
            with mock.patch.object(limits, budget, size):
                self.assertEqual(self.client.predict(GOOD)[0], 429)

    @mock.patch.object(limits, "BUDGET_BYTES", 1000)
    def test_the_budget_is_given_back(self):
        for _ in range(20):
            self.assertEqual(self.client.predict(b" " * 400)[0], 400)
            self.assertEqual(self.client.predict(GOOD)[0], 200)

    @mock.patch.object(limits, "MAX_OUTPUT_VALUES", 1000)
    def test_a_large_answer_is_refused_before_it_is_worked_out(self):
        def ask(k):
            inputs = {"inputs": [[1, 2]] * 100, "k": k}
            return self.client.predict({"signature_name": "with_k", "inputs": inputs})

        self.assertEqual(ask(1)[0], 200)
        self.assertIn("smaller k", ask(5)[1]["error"])

    def test_a_large_batch_arrives_whole(self):
        rows = [[0.5, 1], [5, 6], [9, 0]] * 7000
        body = json.dumps({"instances": rows}).encode().ljust(2**21)
        nearest = [
            row["neighbor_indices"][0] for row in self.client.predict(body)[1]["predictions"]
        ]
        self.assertEqual(nearest, [0, 2, 4] * 7000)
