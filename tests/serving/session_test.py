import base64
import math

import keras
import tensorflow as tf

import tfknn
from tests.serving.support import model_folder, running
from tfknn.keras import KNN


def signature(function, shape, dtype, name="x"):
    return tf.function(function).get_concrete_function(tf.TensorSpec(shape, dtype, name))


class OtherSavedModelTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        root = tf.Module()
        root.half = tf.Variable([[0.5]])
        signatures = {
            "serving_default": signature(lambda x: {"y": 1 / x}, [None], tf.float32),
            "echo": signature(lambda x: {"x_bytes": x, "text": x + "!"}, [None], tf.string),
            "total": signature(lambda x: {"y": tf.reduce_sum(x)}, [None], tf.int64),
            "not": signature(lambda x: {"y": ~x}, [None], tf.bool),
            "plus_two": signature(lambda x: {"y": x + 2}, [None, 1], tf.float32),
            "matmul": signature(lambda x: {"y": x @ root.half}, [None, 1], tf.float32),
            "names": signature(lambda x: {"a/B": x, "c": -x}, [None], tf.int32, "my-Input.1"),
            "describe": signature(lambda x: {"y": x}, [None], tf.int32),
        }
        folder = cls.enterClassContext(model_folder())
        tf.saved_model.save(root, str(folder / "1"), signatures)
        cls.client = cls.enterClassContext(running(folder))

    def rows(self, name, instances):
        _, body = self.client.predict({"signature_name": name, "instances": instances})
        return body.get("predictions") or body["error"]

    def test_one_output_is_bare_and_may_be_infinite(self):
        self.assertEqual(self.rows("", [2, 0, -math.inf]), [0.5, math.inf, 0])

    def test_base64(self):
        binary = {"b64": base64.b64encode("é".encode()).decode()}
        self.assertEqual(self.rows("echo", [binary, "é"]), [{"x_bytes": binary, "text": "é!"}] * 2)
        self.assertIn("valid base64", self.rows("echo", [{"b64": "?"}]))

    def test_an_output_without_rows_needs_the_column_format(self):
        total = {"signature_name": "total"}
        self.assertEqual(self.client.predict({**total, "inputs": [1, 2]}), (200, {"outputs": 3}))
        self.assertIn('send "inputs"', self.rows("total", [1, 2]))

    def test_a_bool_is_true_or_false_and_nothing_else(self):
        self.assertEqual(self.rows("not", [True, False]), [False, True])
        for other in ("false", "", None, 0, 2.5, {}):
            self.assertIn("true and false", self.rows("not", [True, other]))

    def test_a_final_axis_of_one_may_be_left_out_or_added(self):
        self.assertEqual(self.rows("plus_two", [1.0, 2.0, 5.0]), [3, 4, 7])
        self.assertEqual(self.rows("plus_two", [[1.0], [2.0]]), [[3], [4]])
        self.assertEqual(self.rows("matmul", [1.0, 2.0, 5.0]), [[0.5], [1], [2.5]])
        self.assertEqual(self.rows("", [[2], [4]]), [[0.5], [0.25]])

    def test_any_other_shape_is_refused(self):
        for name in ("", "plus_two"):
            self.assertIn("must have shape", self.rows(name, [[1, 2]]))

    def test_names_are_exact(self):
        self.assertEqual(self.rows("names", [{"my-Input.1": 4}]), [{"a/B": 4, "c": -4}])
        definitions = self.client.get("/metadata")[1]["metadata"]["signature_def"]["signature_def"]
        self.assertEqual(list(definitions["names"]["inputs"]), ["my-Input.1"])

    def test_the_page_offers_no_input(self):
        _, model = self.client.request("GET", "/page/model")
        self.assertSameElements(model, ["key", "name", "facts"])
        self.assertEqual(self.client.request("POST", "/page/row", {"text": "1"})[0], 400)


class EncoderTest(tf.test.TestCase):
    def test_a_keras_text_encoder_with_the_knn_layer(self):
        words = keras.layers.TextVectorization(output_mode="count", vocabulary=["up", "down"])
        sentence = keras.Input((1,), dtype="string", name="sentence")
        model = tfknn.Classifier([[0.0, 2, 0], [0, 0, 2]], ["high", "low"], k=1)
        folder = self.enterContext(model_folder())
        keras.Model(sentence, KNN(model)(words(sentence))).export(folder / "1", verbose=False)
        client = self.enterContext(running(folder))
        for instances in ([["go up"], ["Down!"]], ["go up", "Down!"]):
            predictions = client.predict({"instances": instances})[1]["predictions"]
            self.assertEqual([row["label"] for row in predictions], ["high", "low"])

    def test_a_graph_of_tensorflow_1_with_no_variables(self):
        folder, v1 = self.enterContext(model_folder()), tf.compat.v1
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 1])
            v1.saved_model.simple_save(session, str(folder / "1"), {"x-1": x}, {"y": x, "z": -x})
        answer = self.enterContext(running(folder)).predict({"inputs": {"x-1": [1, 2]}})
        self.assertEqual(answer, (200, {"outputs": {"y": [1, 2], "z": [-1, -2]}}))
