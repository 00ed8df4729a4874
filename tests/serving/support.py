"""Small exports, and a real server on loopback to serve them."""

import contextlib
import http.client
import json
import pathlib
import socket
import tempfile
import threading

import numpy as np

import tfknn
from tfknn.serving.server import Server

POINTS = np.array([[0, 0], [0, 1], [5, 5], [5, 6], [9, 0]], np.float32) + 0.5
WORDS = ["low", "low", "high", "high", "wide"]


def word_model():
    return tfknn.Classifier(POINTS, WORDS, k=2)


def fruit_table():
    """Twelve rows with a column of numbers and one of categories, their labels and their ids."""
    table = {
        "weight (g)": [150.0, 160, 170, 180, 110, 120, 125, 130, 5, 6, 7, 8.5],
        "colour": ["red"] * 4 + ["yellow"] * 4 + ["赤紫"] * 4,
    }
    labels = ["apple"] * 4 + ["banana"] * 4 + ["ぶどう"] * 4
    return table, labels, [f"secret-{number}" for number in range(12)]


def fruit_model(**options):
    table, labels, ids = fruit_table()
    return tfknn.Classifier(table, labels, k=3, ids=ids, target=["fruit"], **options)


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

    def connect(self):
        return socket.create_connection((self.host, self.port), timeout=30)

    def get(self, suffix=""):
        return self.request("GET", "/v1/models/demo" + suffix)

    def predict(self, body, suffix="", headers=()):
        return self.request("POST", f"/v1/models/demo{suffix}:predict", body, headers)


@contextlib.contextmanager
def running(model_dir, show_examples=False):
    server = Server(model_dir, "127.0.0.1", 0, show_examples, None)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield Client(server)
    finally:
        server.stop()
        thread.join()


@contextlib.contextmanager
def serving(model, show_examples=False):
    with model_folder() as folder:
        model.export(folder)
        with running(folder, show_examples) as client:
            yield client
