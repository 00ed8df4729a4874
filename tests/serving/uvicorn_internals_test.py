"""The timeouts and the signal handler are also tested in limits_test.py and server_test.py."""

import http.client
import inspect
import json
import shutil
import subprocess

import tensorflow as tf

from tests.serving.support import model_folder, running
from tfknn.serving.uvicorn_internals import Connection, HttpServer

BODY = b'{"instances": [1, 2]}'
ANSWER = {"predictions": [-1, -2]}
HEAD = b"POST /v1/models/demo:predict HTTP/1.1\r\nHost: localhost\r\nUpgrade: h2c\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)


class OverridesTest(tf.test.TestCase):
    def test_each_overridden_method_is_still_there_with_the_same_arguments(self):
        for subclass, own in [(Connection, "head_without_upgrade"), (HttpServer, "stop")]:
            for name, method in vars(subclass).items():
                if not name.startswith("_") and name != own:
                    self.assertEqual(
                        list(inspect.signature(getattr(subclass.__base__, name)).parameters),
                        list(inspect.signature(method).parameters),
                    )


class UpgradeTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = cls.enterClassContext(model_folder())
        negate = tf.function(lambda x: -x, input_signature=[tf.TensorSpec([None], tf.int32)])
        tf.saved_model.save(tf.Module(), str(folder / "1"), negate)
        cls.client = cls.enterClassContext(running(folder))

    def test_the_body_is_read_however_it_arrives_and_the_connection_stays_open(self):
        connection = self.enterContext(self.client.connect())
        offer = HEAD + b"Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAMAAABk\r\n"
        last = HEAD + b"Connection: Upgrade, close\r\n" + SIZED
        requests = [[offer + SIZED], [offer + CHUNKED], [bytes([b]) for b in offer + SIZED], [last]]
        for packets in requests:
            for packet in packets:
                connection.sendall(packet)
            response = http.client.HTTPResponse(connection)
            response.begin()
            self.assertEqual(json.load(response), ANSWER)
        self.assertEqual(connection.recv(1), b"")

    def test_connect_is_refused(self):
        connection = self.enterContext(self.client.connect())
        connection.sendall(b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertIn(b" 400 ", connection.recv(100))

    def test_curl_with_http2(self):
        if not shutil.which("curl"):
            self.skipTest("curl is not on PATH")
        url = self.client.server.url + "/v1/models/demo:predict"
        command = ["curl", "--silent", "--noproxy", "*", "--http2", "--data", BODY, url]
        self.assertEqual(json.loads(subprocess.check_output(command)), ANSWER)
