import pathlib

import keras
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tfknn
from tests import reference
from tfknn.keras import KNN


class KerasTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        keras.utils.set_random_seed(0)
        random = np.random.default_rng(0)
        self.folder = pathlib.Path(self.create_tempdir().full_path)
        self.raw, self.queries = (np.float32(random.normal(size=(n, 6))) for n in (200, 40))
        self.labels = random.choice(["cat", "dog", "élan"], 200)
        inputs = keras.Input([6], name="raw")
        self.encoder = keras.Model(inputs, keras.layers.Dense(8, "tanh")(inputs))
        self.embeddings = self.encoder(self.raw).numpy()
        ids = [f"photo {n}" for n in range(200)]
        self.knn = tfknn.Classifier(
            self.embeddings, self.labels, 3, "cosine", ids=ids, max_distance=0.1
        )
        self.whole = keras.Model(self.encoder.input, KNN(self.knn, name="knn")(self.encoder.output))

    def assert_answers(self, answer):
        embedded = self.encoder(self.queries).numpy()
        distances, rows = reference.search(self.embeddings, embedded, 3, "cosine")
        labels = reference.classify(self.embeddings, self.labels, embedded, 3, "cosine")
        self.assertAllEqual(answer["label"], labels)
        self.assertAllEqual(answer["neighbor_ids"], self.knn.ids[rows])
        self.assertAllEqual(answer["known"], distances[:, 0] <= 0.1)

    def test_predicts_with_static_shapes(self):
        self.assertEqual(self.whole.output["probabilities"].shape, (None, 3))
        self.assertEqual(self.whole.output["neighbor_indices"].shape, (None, 3))
        self.assert_answers(self.whole.predict(self.queries, verbose=0))
        self.assert_answers(self.whole(self.queries))

    def test_saves_loads_and_exports_without_xla(self):
        self.whole.save(self.folder / "whole.keras")
        loaded = keras.saving.load_model(self.folder / "whole.keras")
        self.assert_answers(loaded.predict(self.queries, verbose=0))
        loaded.export(str(self.folder / "1"), verbose=False)
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.loader.load(session, ["serve"], str(self.folder / "1"))
            signature = graph.signature_def["serving_default"]
            fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
            answer = session.run(fetches, {signature.inputs["raw"].name: self.queries})
        self.assert_answers(answer)
        saved = saved_model_pb2.SavedModel.FromString(
            (self.folder / "1/saved_model.pb").read_bytes()
        )
        self.assertNotRegex(str(saved), 'XlaMustCompile"\\s+value {\\s+b: true|PyFunc')

    def test_tensorflows_own_save(self):
        tf.saved_model.save(self.whole, self.folder / "plain")
        loaded = tf.saved_model.load(self.folder / "plain")
        self.assert_answers(loaded.signatures["serving_default"](tf.constant(self.queries)))

    def test_new_examples_leave_the_encoder_and_the_old_model_alone(self):
        layer = self.whole.get_layer("knn")
        more = layer.model.add(self.encoder(self.queries), ["new"] * 40)
        newer = keras.Model(self.whole.input, KNN(more)(layer.input))
        self.assertAllEqual(
            newer.predict(self.queries, verbose=0)["neighbor_indices"][:, 0], range(200, 240)
        )
        self.assertIs(newer.layers[1], self.whole.layers[1])
        self.assert_answers(self.whole(self.queries))
        with self.assertRaisesRegex(AttributeError, "keeps its model"):
            layer.model = more

    def test_an_index_a_regressor_and_a_table(self):
        table = {"size": [1.0, 5.0, 9.0], "pet": ["cat", "dog", "cat"]}
        columns = {
            "size": keras.Input([], name="size"),
            "pet": keras.Input([], dtype="string", name="pet"),
        }
        rows = {"size": tf.constant([8.0]), "pet": tf.constant(["cat"])}
        for model, inputs, queries in [
            (tfknn.Index(self.raw), self.encoder.input, self.raw[2:3]),
            (tfknn.Regressor(table, [1, 2, 3], k=1), columns, rows),
        ]:
            keras.Model(inputs, KNN(model)(inputs)).save(self.folder / "other.keras")
            answer = keras.saving.load_model(self.folder / "other.keras").predict(
                queries, verbose=0
            )
            self.assertEqual(answer["neighbor_indices"][0, 0], 2)

    def test_mistakes_are_named(self):
        with self.assertRaisesRegex(tfknn.InputError, r"8 values each.*\(None, 6\)"):
            KNN(self.knn)(self.encoder.input)
        with self.assertRaisesRegex(tfknn.InputError, "takes a tfknn Classifier"):
            KNN(self.encoder)
