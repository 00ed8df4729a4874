import gzip
import json
import math
import pathlib
import shutil

import numpy as np
import tensorflow as tf

import tfknn
from tests.serving.support import POINTS, fruit_model, model_folder, running, serving, word_model
from tfknn._internal import text

FORMAT_1 = pathlib.Path(__file__).parents[1] / "saved_model" / "exports" / "format_1"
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
        for inputs in (ROWS, {"inputs": ROWS}, {"inputs": ROWS, "unused": 1}):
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

    def test_classes(self):
        _, body = self.client.predict({"signature_name": "classes", "instances": [0]})
        self.assertEqual(body["predictions"][0]["classes"], ["high", "low", "wide"])

    def test_a_gzipped_body(self):
        packed = gzip.compress(json.dumps({"instances": ROWS}).encode())
        header = {"Content-Encoding": "gzip"}
        expected = self.client.predict({"instances": ROWS})
        self.assertEqual(self.client.predict(packed, headers=header), expected)
        for broken in (packed[:-12], b"{}", packed[:10] + b"\xff" * 20):
            self.assertIn("gzip", self.client.predict(broken, headers=header)[1]["error"])
        self.assertEqual(self.client.predict(packed, headers={"Content-Encoding": "br"})[0], 415)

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
            ({"instances": [{"x": [1, 2]}]}, "no value is given"),
            ({"instances": [{"inputs": [1, 2], "k": 3}]}, "only the keys"),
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


class TableTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.model = fruit_model(standardize=True, max_distance=1.5)
        cls.client = cls.enterClassContext(serving(cls.model))

    def test_rows_and_columns_by_name_equal_the_models_answers(self):
        columns = {"colour": ["赤紫", "red", "blue"], "weight (g)": [6, 155.5, 120]}
        expected = self.model.answer(columns)
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        for name in ({}, {"signature_name": "columns"}):
            outputs = self.client.predict({**name, "inputs": columns})[1]["outputs"]
            self.assertEqual(outputs["label"], ["ぶどう", "apple", "banana"])
            self.assertEqual(outputs["known"], [True, True, False])
            self.assertEqual(outputs["neighbor_ids"][0], ["secret-9", "secret-8", "secret-10"])
            self.assertAllClose(outputs["neighbor_distances"], expected["neighbor_distances"])
            predictions = self.client.predict({**name, "instances": rows})[1]["predictions"]
            self.assertEqual({key: [p[key] for p in predictions] for key in outputs}, outputs)

    def test_null_nan_and_empty_text_are_missing_in_any_column(self):
        def ask(weight, colour):
            return self.client.predict({"instances": [{"weight (g)": weight, "colour": colour}]})

        self.assertEqual(ask(None, None)[0], 200)
        for missing in (math.nan, ""):
            self.assertEqual(ask(missing, "red"), ask(None, "red"))
            self.assertEqual(ask(7, missing), ask(7, None))

    def test_a_column_of_the_wrong_form_is_named_with_the_fix(self):
        row = {"weight (g)": 7, "colour": "red"}
        for body, message in (
            ({"inputs": row}, "weight (g) must be a flat list"),
            ({"instances": [row | {"colour": ["red"]}]}, "colour must be one value in each"),
            ({"instances": [row | {"weight (g)": "7"}]}, "float64 numbers, without quotes"),
            ({"instances": [row | {"colour": 7}]}, "colour must hold strings, in quotes"),
        ):
            status, answer = self.client.predict(body)
            self.assertEqual(status, 400)
            self.assertIn(message, answer["error"])

    def test_an_unused_column_is_ignored_but_a_misspelt_one_is_named(self):
        row = {"weight (g)": 7, "colour": "red", "name": "x"}
        self.assertEqual(self.client.predict({"instances": [row]})[0], 200)
        _, body = self.client.predict({"instances": [row, {"weight (g)": 7, "color": "red"}]})
        self.assertEqual(
            body["error"], 'no value is given for "colour"; send null for a missing value'
        )

    def test_columns_of_unequal_length_are_refused(self):
        for weights in ([1, 2], [1] * 2000):
            status, _ = self.client.predict({"inputs": {"weight (g)": weights, "colour": ["red"]}})
            self.assertEqual(status, 400)

    def test_a_table_of_numbers_takes_names_or_positions(self):
        model = tfknn.Regressor({"x": [0.5, 9.0], "y": [9.0, 0.5]}, [1.0, 2.0], k=1)
        client = self.enterContext(serving(model))
        for instance in ({"y": 1, "x": 8}, [8, 1], {"inputs": [8, 1]}, {"x": 9, "y": None}):
            [prediction] = client.predict({"instances": [instance]})[1]["predictions"]
            self.assertEqual(prediction["value"], 2)


class OtherExportsTest(tf.test.TestCase):
    def test_an_index_answers_with_neighbours(self):
        client = self.enterContext(serving(tfknn.Index(POINTS, ids=list("abcde"))))
        request = {"signature_name": "with_k", "inputs": {"inputs": ROWS, "k": 2}}
        outputs = client.predict(request)[1]["outputs"]
        self.assertEqual(outputs["neighbor_ids"], [["a", "b"], ["c", "d"]])
        _, answer = client.request("POST", "/page/row", {"text": "9 0"})
        self.assertEqual(answer["neighbors"][0], {"index": 4, "distance": "1"})

    def test_a_column_may_be_named_k_or_inputs(self):
        table = {"k": [0.5, 9.0], "inputs": ["a", "b"]}
        client = self.enterContext(serving(tfknn.Classifier(table, ["low", "high"], k=1)))
        row = {"k": 8, "inputs": "b"}
        [default] = client.predict({"instances": [row]})[1]["predictions"]
        self.assertEqual(default["neighbor_indices"], [1])
        _, body = client.predict({"signature_name": "with_k", "instances": [row | {"k_": 2}]})
        self.assertEqual(body["predictions"][0]["neighbor_indices"], [1, 0])

    def test_format_1_answers_as_its_saved_graph_does(self):
        folder = self.enterContext(model_folder())
        shutil.copytree(FORMAT_1, folder / "1")
        client = self.enterContext(running(folder))
        saved = tf.saved_model.load(str(FORMAT_1))
        shape = saved.signatures["describe"]()["input_shape"]
        queries = np.random.default_rng(0).integers(0, 256, (3, *shape))
        for name in ("serving_default", "label_only"):
            expected = saved.signatures[name](inputs=tf.constant(queries, tf.float32))
            _, body = client.predict({"signature_name": name, "inputs": queries.tolist()})
            self.assertSameElements(body["outputs"], expected)
            for key, tensor in expected.items():
                same = self.assertAllClose if tensor.dtype.is_floating else self.assertAllEqual
                same(body["outputs"][key], text.to_numpy(tensor))
