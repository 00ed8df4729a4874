import json
import subprocess
import time
import urllib.request

import numpy as np

import tfknn
from tests.commands.running import COMMAND, CommandTest


class ServeTest(CommandTest):
    def test_embeddings_go_through_export_load_add_export_and_http(self):
        random = np.random.default_rng(0)
        centres = random.normal(size=(3, 16))
        examples = (centres[:, None] + random.normal(0, 0.1, (3, 10, 16))).astype(np.float32)
        labels = ["cat"] * 10 + ["élan"] * 10
        tfknn.Classifier(examples[:2].reshape(20, 16), labels, metric="cosine").export("pets")

        server = self.enterContext(
            subprocess.Popen(
                [*COMMAND, "serve", "--model_dir=pets", "--port=0"],
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        self.addCleanup(server.kill)
        url = server.stdout.readline().split()[-1].rstrip("/")
        self.assertStartsWith(url, "http://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def served_labels():
            body = json.dumps({"inputs": centres.tolist()}).encode()
            with direct.open(url + "/v1/models/pets:predict", body) as response:
                return json.load(response)["outputs"]["label"]

        self.assertEqual(served_labels()[:2], ["cat", "élan"])
        path = tfknn.load("pets").add(examples[2], ["bat"] * 10).export("pets")
        self.assertEqual(path, "pets/2")
        deadline = time.monotonic() + 120
        while served_labels() != ["cat", "élan", "bat"]:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.2)

        server.terminate()
        self.assertEqual(server.wait(60), 0)

    def test_mistakes_get_one_line(self):
        self.assert_refused(["serve"], "needs --model_dir")
        self.assert_refused(["serve", "--model_dir=pets", "--k=3"], "--k does not apply")
