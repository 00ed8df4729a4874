"""Small exports, and a real server on loopback to serve them."""

import contextlib
import http.client
import json
import pathlib
import tempfile
import threading

import numpy as np

import tfknn
from tfknn.serving.server import Server

POINTS = np.array([[0, 0], [0, 1], [5, 5], [5, 6], [9, 0]], np.float32) + 0.5
WORDS = ["low", "low", "high", "high", "wide"]


def word_model():
    return tfknn.Classifier(POINTS, WORDS, k=2)


@contextlib.contextmanager
def model_folder():
    with tempfile.TemporaryDirectory() as folder:
        yield pathlib.Path(folder, "demo")


class Client:
    """Talks to one server. A request gives (status, parsed body)."""

    def __init__(self, server):
        self.server = server
        self.host, port = server.url.removeprefix("http://").split(":")
        self.port = int(port)

    def request(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=60)
        with contextlib.closing(connection):
            text = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request(method, path, text, dict(headers))
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def get(self, suffix=""):
        return self.request("GET", "/v1/models/demo" + suffix)

    def predict(self, body, suffix=""):
        return self.request("POST", f"/v1/models/demo{suffix}:predict", body)


@contextlib.contextmanager
def running(model_dir, show_examples=False):
    server = Server(model_dir, "127.0.0.1", 0, show_examples, None)
    thread = threading.Thread(target=server.run_until_stopped)
    thread.start()
    try:
        yield Client(server)
    finally:
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def serving(model, show_examples=False):
    with model_folder() as folder:
        model.export(folder)
        with running(folder, show_examples) as client:
            yield client
