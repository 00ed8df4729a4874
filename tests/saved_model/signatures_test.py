import collections
import json
import os
import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2

import tfknn
from tests import reference
from tfknn.saved_model.format import FORMAT_VERSION

FEATURES = {"deskew": True, "gradient_stride": 2, "standardize": True, "components": 8}

WITHOUT_TFKNN = """
import json, sys
import numpy as np, tensorflow as tf
queries, answers = np.load(sys.argv[1]).astype("float32"), []
for path in sys.argv[2:]:
    loaded = tf.saved_model.load(path)
    answers.append(loaded.signatures["serving_default"](inputs=queries))
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], path)
        signature = graph.signature_def["serving_default"]
        fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
        answers.append(session.run(fetches, {signature.inputs["inputs"].name: queries}))
assert "tfknn" not in sys.modules
print(json.dumps([{name: np.array(a[name]).tolist() for name in a} for a in answers]))
"""


def fields(message):
    """A protobuf message's fields by number, as the protobuf library parses them."""
    found = collections.defaultdict(list)
    for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message)):
        found[field.field_number].append(field.data)
    return found


class PixelExportTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        random = np.random.default_rng(3)
        rows = reference.pixels(random, 2600, 64).reshape(-1, 8, 8)
        examples, cls.queries, labels = rows[100:], rows[:100], random.integers(1, 4, 2500)
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.model = tfknn.Classifier(examples, labels, class_names={1: "one"})
        cls.featured = tfknn.Classifier(examples, labels, 9, "l2", "hyperplane", **FEATURES)
        cls.paths = [model.export(cls.folder / "model") for model in (cls.model, cls.featured)]
        cls.loaded = tf.saved_model.load(cls.paths[0])

    def call(self, name, inputs, **more):
        return self.loaded.signatures[name](inputs=tf.constant(inputs, tf.float32), **more)

    def assert_answers_as(self, model, answer, count=100):
        queries = self.queries[:count]
        self.assertAllEqual(answer["label"], model.predict(queries))
        self.assertAllClose(answer["probabilities"], model.predict_proba(queries))
        self.assertAllEqual(answer["neighbor_indices"], model.neighbors(queries).indices)
        self.assertAllClose(answer["neighbor_distances"], model.neighbors(queries).distances)

    def test_any_batch_size_flat_or_as_images(self):
        for count, shape in [(0, (64,)), (1, (8, 8)), (9, (8, 8, 1)), (100, (64,))]:
            answer = self.call("serving_default", self.queries[:count].reshape(count, *shape))
            self.assert_answers_as(self.model, answer, count)

    def test_the_graph_refuses_bad_input(self):
        good = np.ones((2, 64))
        for inputs, k, message in [
            (good[0], 1, r"\[batch, 8, 8\] or \[batch, 64\]; got \[64\]"),
            (good[:, :5], 1, r"got \[2 5\]"),
            (good.reshape(2, 4, 16), 1, r"got \[2 4 16\]"),
            (1.0, 1, "must have shape"),
            (good / 255, 1, r"0 to 255.*0\.\.1"),
            (good * -1, 1, "0 to 255.*got -1"),
            (good * np.nan, 1, "NaN"),
            (good, 2501, "from 1 to 2500.*got 2501"),
            (good, -1, "from 1 to 2500"),
            (good, [1, 2], "same for every row"),
            (np.ones((7000, 64)), 2500, "batch times k"),
        ]:
            with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
                self.call("with_k", inputs, k=tf.constant(k))

    def test_k_with_the_request(self):
        for k in (12, [12] * 100):
            answer = self.call("with_k", self.queries, k=tf.constant(k))
            self.assertAllEqual(answer["label"], self.model.predict(self.queries, k=12))

    def test_label_only(self):
        answer = self.call("label_only", self.queries)
        self.assertCountEqual(answer, ["label", "vote_share"])
        self.assertAllEqual(answer["label"], self.model.predict(self.queries))
        self.assertAllClose(answer["vote_share"], self.model.predict_proba(self.queries).max(1))

    def test_describe(self):
        facts = self.loaded.signatures["describe"]()
        self.assertAllEqual(facts["classes"], [1, 2, 3])
        self.assertAllEqual(facts["class_names"], ["one", "2", "3"])
        self.assertAllEqual(facts["input_shape"], [8, 8])
        settings = json.loads(facts["settings"].numpy())
        self.assertEqual((settings["k"], settings["format_version"]), (5, FORMAT_VERSION))

    def test_classes_has_an_input_and_a_batch_axis_for_servings_rest_api(self):
        answer = self.call("classes", [0, 0])
        self.assertAllEqual(answer["classes"], [[1, 2, 3]] * 2)
        self.assertAllEqual(answer["class_names"][0], ["one", "2", "3"])

    def test_each_warm_up_request_runs(self):
        path = pathlib.Path(self.paths[0], "assets.extra", "tf_serving_warmup_requests")
        seen = set()
        for record in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
            request = fields(fields(fields(record)[6][0])[1][0])
            name = fields(request[1][0])[3][0].decode()
            inputs = {
                entry[1][0].decode(): tf.make_ndarray(
                    tensor_pb2.TensorProto.FromString(entry[2][0])
                )
                for entry in map(fields, request[2])
            }
            outputs = self.loaded.signatures[name](**inputs)
            seen.add((name, len(next(iter(outputs.values())))))
        names = set(self.loaded.signatures) - {"describe"}
        self.assertEqual(seen, {(name, rows) for name in names for rows in (1, 32)})

    def test_load_gives_the_newest_version_or_the_one_named(self):
        for path, model in [(self.folder / "model", self.featured), (self.paths[0], self.model)]:
            loaded = tfknn.load(path)
            self.assertEqual(loaded.config, model.config)
            self.assertAllEqual(loaded.neighbors(self.queries)[0], model.neighbors(self.queries)[0])
            with self.assertRaisesRegex(tfknn.InputError, "0 to 255"):
                loaded.predict(self.queries / 255)

    def test_runs_without_tfknn_in_both_loaders_with_onednn_on_and_off(self):
        np.save(self.folder / "queries.npy", self.queries)
        command = [sys.executable, "-c", WITHOUT_TFKNN, self.folder / "queries.npy", *self.paths]
        for onednn in "01":
            environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": onednn}
            answers = json.loads(subprocess.check_output(command, env=environment))
            for model, answer in zip([self.model] * 2 + [self.featured] * 2, answers, strict=True):
                self.assert_answers_as(model, answer)

    def test_holds_only_stock_ops_and_no_data_in_the_graph(self):
        for path in self.paths:
            saved = saved_model_pb2.SavedModel.FromString(
                pathlib.Path(path, "saved_model.pb").read_bytes()
            )
            graph = saved.meta_graphs[0].graph_def
            functions = graph.library.function
            nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
            ops = {node.op for node in nodes}
            self.assertContainsSubset({"ExpandDims", "Sub", "Sum", "TopKV2", "OneHot"}, ops)
            self.assertEmpty(ops - set(dir(tf.raw_ops)))
            self.assertEmpty([op for op in ops if "PyFunc" in op or "Xla" in op])
            self.assertEmpty([n for n in (*nodes, *functions) if "_XlaMustCompile" in n.attr])
            self.assertLess(max(node.ByteSize() for node in nodes), 50_000)

    def test_the_bounds_stay_on_the_cpu_where_matmul_is_true_float32(self):
        saved = saved_model_pb2.SavedModel.FromString(
            pathlib.Path(self.paths[0], "saved_model.pb").read_bytes()
        )
        functions = saved.meta_graphs[0].graph_def.library.function
        devices = {node.device for f in functions for node in f.node_def if node.op == "MatMul"}
        self.assertEqual(devices, {"/device:CPU:0"})


class OtherExportsTest(tf.test.TestCase):
    def test_a_float64_regressor_keeps_its_precision(self):
        model = tfknn.Regressor([[1e9 + 0.1], [1e9 + 0.2]], [[1, 2], [3, 4]], k=1)
        path = model.export(self.create_tempdir().full_path)
        loaded, queries = tf.saved_model.load(path), np.array([[1e9 + 0.19]])
        answer = loaded.signatures["serving_default"](inputs=queries)
        self.assertCountEqual(answer, ["value", "neighbor_indices", "neighbor_distances"])
        self.assertAllEqual(answer["value"], [[3, 4]])
        self.assertAllEqual(tfknn.load(path).predict(queries), [[3, 4]])

    def test_whole_floats_still_take_fractions_after_loading(self):
        path = tfknn.Classifier(np.eye(64), range(64), k=1).export(self.create_tempdir().full_path)
        self.assertAllEqual(tfknn.load(path).predict(np.eye(64) / 2), range(64))

    def test_an_index_exports_without_labels(self):
        examples = np.float32(np.random.default_rng(0).normal(size=(30, 4)))
        table = dict(zip("abcd", examples.T, strict=True))
        index = tfknn.Index(table, "minkowski", p=3, ids=[f"doc {n}" for n in range(30)])
        path = index.export(self.create_tempdir().full_path)
        loaded, expected = tf.saved_model.load(path), index.search(examples[:6])
        answer = loaded.signatures["serving_default"](inputs=examples[:6])
        self.assertAllEqual(answer["neighbor_ids"], index.ids[expected.indices])
        self.assertAllEqual(answer["neighbor_distances"], expected.distances)
        again = tfknn.load(path)
        self.assertAllEqual(again.search(examples[:6]), expected)
        self.assertAllEqual(again.ids, index.ids)
        self.assertEqual(again.columns, index.columns)

    def test_a_table_goes_by_its_own_column_names_in_a_session(self):
        table = {
            "my col.1": [1.0, 2, None, 9],
            "年齢": ["é", "b c", None, "é"],
            "class": [0, 1, 0, 1],
        }
        table |= {"k": [1, 2, 3, 4], "Sex": list("mfmf"), "sex": list("xxyy")}
        model = tfknn.Classifier(table, list("abab"), 2, ids=[11, 12, 13, 14], max_distance=3)
        path = model.export(self.create_tempdir().full_path)
        rows = table | {"my col.1": [np.nan, 2, 3, 9], "年齢": ["e\u0301", " b\xa0c", "", "new"]}
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], path)
            answers = []
            for name, more in [("serving_default", {}), ("with_k", {"k_": 2})]:
                signature = graph.signature_def[name]
                self.assertCountEqual(signature.inputs, rows | more)
                feed = {signature.inputs[key].name: value for key, value in (rows | more).items()}
                answers.append(session.run({n: t.name for n, t in signature.outputs.items()}, feed))
        loaded = tf.saved_model.load(path)
        names = ["input_1", "input_2", "input_3", "k", "input_5", "input_6"]
        specs = loaded.signatures["columns"].structured_input_signature[1]
        tensors = {
            n: tf.constant(v, specs[n].dtype) for n, v in zip(names, rows.values(), strict=True)
        }
        answers += [loaded.signatures["columns"](**tensors), tfknn.load(path).answer(rows)]
        expected = model.answer(
            table | {"my col.1": [None, 2, 3, 9], "年齢": ["é", "b c", None, "?"]}
        )
        for answer in answers:
            for name in ("label", "neighbor_ids", "neighbor_distances", "known"):
                self.assertAllEqual(answer[name], expected[name])

    def test_a_numeric_table_keeps_its_inputs_and_gains_columns(self):
        model = tfknn.Classifier({"a": [0.0, 1, 8], "b": [5.0, 0, 7]}, [0, 1, 2], k=1)
        loaded = tf.saved_model.load(model.export(self.create_tempdir().full_path))
        by_place = loaded.signatures["serving_default"](inputs=tf.constant([[np.nan, 4.0]]))
        by_name = loaded.signatures["columns"](a=np.array([np.nan]), b=np.array([4.0]))
        for answer in (by_place, by_name):
            self.assertAllEqual(answer["neighbor_distances"], [[2]])
