import base64
import math

import tensorflow as tf

from tests.serving.support import model_folder, running, serving, word_model

ROWS = [[0.5, 0.75], [5.0, 6.0]]


class ApiTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = word_model()
        cls.client = cls.enterClassContext(serving(cls.model))

    def test_status(self):
        ok = {"error_code": "OK", "error_message": ""}
        expected = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": ok}]}
        self.assertEqual(self.client.get(), (200, expected))
        self.assertEqual(self.client.get("/versions/1"), (200, expected))

    def test_metadata(self):
        _, body = self.client.get("/versions/1/metadata")
        self.assertEqual(body["model_spec"], {"name": "demo", "signature_name": "", "version": "1"})
        default = body["metadata"]["signature_def"]["signature_def"]["serving_default"]
        self.assertEqual(default["inputs"]["inputs"]["dtype"], "DT_FLOAT")
        self.assertEqual(default["outputs"]["label"]["dtype"], "DT_STRING")
        self.assertEqual(default["outputs"]["label"]["tensor_shape"]["dim"][0]["size"], "-1")

    def test_rows_equal_the_models_own_answers(self):
        for instances in (ROWS, [{"inputs": row} for row in ROWS]):
            rows = self.client.predict({"instances": instances})[1]["predictions"]
            self.assertEqual([row["label"] for row in rows], ["low", "high"])
            self.assertAllClose([r["probabilities"] for r in rows], self.model.predict_proba(ROWS))

    def test_columns(self):
        for inputs in (ROWS, {"inputs": ROWS}):
            outputs = self.client.predict({"inputs": inputs})[1]["outputs"]
            self.assertEqual(outputs["neighbor_indices"], [[0, 1], [2, 3]])
            self.assertAllClose(outputs["neighbor_distances"], [[0.25, 0.75], [1, 1]])

    def test_k_in_rows_and_in_columns(self):
        with_k = {"signature_name": "with_k"}
        _, body = self.client.predict({**with_k, "instances": [{"inputs": ROWS[0], "k": 3}]})
        self.assertLen(body["predictions"][0]["neighbor_indices"], 3)
        _, body = self.client.predict({**with_k, "inputs": {"inputs": ROWS, "k": 1}})
        self.assertLen(body["outputs"]["neighbor_indices"][0], 1)

    def test_describe(self):
        _, body = self.client.predict({"signature_name": "describe", "inputs": {}})
        self.assertEqual(body["outputs"]["classes"], ["high", "low", "wide"])

    def test_bad_bodies_get_400_with_the_cause(self):
        for body, cause in [
            (b"", "JSON Parse error"),
            (b'{"instances": [[1, 2]', "JSON Parse error"),
            (b"\xff\xfe NaN", "JSON Parse error"),
            (b"[" * 100_000, "JSON Parse error"),
            (b"[" * 100_000 + b"NaN", "JSON Parse error"),
            (b"[" * 11_000_000, "lists and objects"),
            (b'{"inputs":' + b"[" * 99 + b"1" + b"]" * 99 + b"}", "nested"),
            (ROWS, "one of"),
            ({"instances": ROWS, "inputs": ROWS}, "one of"),
            ({"instances": []}, "at least one"),
            ({"instances": [0] * 250_001}, "over 250,000 instances"),
            ({"instances": 3}, "must be a list"),
            ({"instances": [[1, 2], [3]]}, "ragged"),
            ({"instances": [[1, 2], "ab"]}, "ragged"),
            ({"instances": [[1, "2"]]}, "float32 numbers"),
            ({"instances": [[1, None]]}, "float32 numbers"),
            ({"instances": [[1, [2]]]}, "float32 numbers"),
            ({"instances": [{"x": [1, 2]}]}, "exactly these keys"),
            ({"instances": ROWS, "signature_name": "nope"}, '"nope" not found'),
            ({"instances": ROWS, "signature_name": ["a"]}, "must be a string"),
            ({"inputs": {"inputs": ROWS, "k": 2**40}, "signature_name": "with_k"}, "int32"),
            (
                {"inputs": {"inputs": ROWS, "k": 77}, "signature_name": "with_k"},
                "77",
            ),
            ({"instances": [[1, math.nan]]}, "finite"),
            ({"instances": [[1, 1e39]]}, "finite|float32"),
        ]:
            with self.subTest(cause):
                status, answer = self.client.predict(body)
                self.assertEqual(status, 400)
                self.assertRegex(answer["error"], cause)

    def test_the_graphs_refusal_comes_without_node_names(self):
        status, body = self.client.predict({"instances": [[1, 2, 3]]})
        self.assertEqual(status, 400)
        self.assertRegex(body["error"], r"\Aqueries must have shape \[batch, 2\]; got \[1,? 3\]\Z")

    def test_bad_paths_and_methods(self):
        for method, path, expected in [
            ("GET", "/v1/models/other", 404),
            ("POST", "/v1/models/other:predict", 404),
            ("GET", "/v1/models/demo/versions/2", 404),
            ("GET", "/v1/models/demo/versions/two", 400),
            ("GET", "/v1/models/demo:predict", 400),
            ("POST", "/v1/models/demo", 400),
            ("POST", "/v1/models/demo:classify", 400),
            ("GET", "/elsewhere", 404),
        ]:
            status, body = self.client.request(method, path)
            self.assertEqual((status, list(body)), (expected, ["error"]), path)


class OtherSavedModelTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()

        def signature(function, shape, dtype):
            return tf.function(function).get_concrete_function(tf.TensorSpec(shape, dtype))

        signatures = {
            "serving_default": signature(lambda x: {"y": 1 / x}, [None], tf.float32),
            "echo": signature(lambda x: {"x_bytes": x, "text": x + "!"}, [None], tf.string),
            "total": signature(lambda x: {"y": tf.reduce_sum(x)}, [None], tf.int64),
        }
        folder = cls.enterClassContext(model_folder())
        tf.saved_model.save(tf.Module(), str(folder / "1"), signatures)
        cls.client = cls.enterClassContext(running(folder))

    def test_one_output_is_bare_and_may_be_infinite(self):
        answer = self.client.predict({"instances": [2, 0, -math.inf]})
        self.assertEqual(answer, (200, {"predictions": [0.5, math.inf, 0]}))

    def test_base64(self):
        binary = {"b64": base64.b64encode("é".encode()).decode()}
        _, body = self.client.predict({"signature_name": "echo", "instances": [binary, "é"]})
        self.assertEqual(body["predictions"], [{"x_bytes": binary, "text": "é!"}] * 2)
        status, _ = self.client.predict({"signature_name": "echo", "instances": [{"b64": "?"}]})
        self.assertEqual(status, 400)

    def test_an_output_without_rows_needs_the_column_format(self):
        total = {"signature_name": "total"}
        self.assertEqual(self.client.predict({**total, "inputs": [1, 2]}), (200, {"outputs": 3}))
        self.assertEqual(self.client.predict({**total, "instances": [1, 2]})[0], 400)

    def test_a_declared_shape_is_checked(self):
        self.assertIn("must have shape", self.client.predict({"inputs": [[1]]})[1]["error"])
