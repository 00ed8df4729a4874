"""Each folder in exports/ was written by the release that brought in its format."""

import json
import pathlib
import shutil

import numpy as np
import tensorflow as tf

import tfknn
from tfknn.config import ModelConfig
from tfknn.saved_model import format

FIXTURES = pathlib.Path(__file__).parent / "exports"


class FormatTest(tf.test.TestCase):
    def test_every_format_has_a_fixture_that_opens_whole(self):
        for version in range(1, format.FORMAT_VERSION + 1):
            path = FIXTURES / f"format_{version}"
            self.assertEqual(format.read_settings(path)["format_version"], version)
            model = tfknn.load(path)
            self.assertAllEqual(model.examples.read(range(3))[:, :2], [[0, 0], [1, 100], [5, 300]])
            self.assertEqual(model.labels.tolist(), ["ant", "bee", "ant"])
            query = {"mass": [120.0], "legs": [2], "home": ["hive"]}
            self.assertEqual(model.predict(query).tolist(), ["bee"])
            self.assertEqual((model.k, model.metric, model.class_name("bee")), (1, "l2", "Bee"))
            self.assertEqual(model.metadata.columns[:2], ("legs", "mass"))
            self.assertEqual(model.metadata.target, ("kind",))
            self.assertAllClose(model.features.fitted["standardize"]["offset"], [2, 400 / 3])

    def test_format_2_keeps_ids_categories_and_fills(self):
        model = tfknn.load(FIXTURES / "format_2")
        self.assertEqual((model.ids.tolist(), model.metadata.id_column), (["a", "b", "c"], "tag"))
        self.assertEqual(model.table.categories, {"home": ("hill", "hive")})
        self.assertEqual(model.table.fills, {"legs": 1, "mass": 100, "home": "hill"})
        self.assertEqual(model.config.max_distance, 9)

    def test_format_1_answers_as_it_did_and_exports_again(self):
        paths = sorted(FIXTURES.glob("format_1_*"))
        self.assertLen(paths, 3)
        for path in paths:
            expected, model = json.loads((path / "expected.json").read_text()), tfknn.load(path)
            if "features" in path.name:
                model = tfknn.load(model.export(self.create_tempdir().full_path))
            distances, indices = model.neighbors(expected["queries"])
            self.assertAllEqual(indices, expected["neighbor_indices"])
            self.assertAllClose(distances, expected["neighbor_distances"], 1e-9, 0)
            check = self.assertAllClose if model.task == "regress" else self.assertAllEqual
            check(model.predict(expected["queries"]), expected["predictions"])

    def test_an_option_that_an_export_lacks_gets_its_default(self):
        self.assertNotIn("temperature", format.read_settings(FIXTURES / "format_1"))
        self.assertEqual(
            tfknn.load(FIXTURES / "format_1").config.temperature, ModelConfig.temperature
        )

    def test_a_version_may_have_leading_zeros(self):
        folder = pathlib.Path(self.create_tempdir().full_path)
        shutil.copytree(FIXTURES / "format_1", folder / "00000123")
        self.assertEqual(tfknn.load(folder).export(folder), str(folder / "124"))

    def test_a_missing_foreign_newer_or_damaged_export_is_named(self):
        folder = pathlib.Path(self.create_tempdir().full_path)
        with self.assertRaisesRegex(tfknn.InputError, "holds no exported model"):
            tfknn.load(folder)
        module = tf.Module()
        tf.saved_model.save(module, folder / "1")
        self.assertIsNone(format.read_settings(folder / "1"))
        with self.assertRaisesRegex(tfknn.InputError, "did not export"):
            tfknn.load(folder)
        module.settings = tf.Variable(np.array('{"format_version": 99}', object))
        tf.saved_model.save(module, folder / "2")
        with self.assertRaisesRegex(tfknn.InputError, "format 99.*upgrade"):
            tfknn.load(folder)
        shutil.copytree(FIXTURES / "format_1", folder / "3")
        next(folder.glob("3/variables/*.data-*")).write_bytes(b"cut off")
        with self.assertRaisesRegex(tfknn.InputError, "damaged"):
            tfknn.load(folder)
