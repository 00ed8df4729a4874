import numpy as np
import pandas as pd
import pyarrow as pa
import tensorflow as tf
from scipy.spatial import distance
from sklearn import compose, impute, pipeline, preprocessing

import tfknn
from tests.support import shared_path
from tfknn import data


class TablesTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(8)

    def mixed(self, rows):
        frame = pd.DataFrame(
            {
                "size": self.random.normal(50, 9, rows),
                "colour": self.random.choice(["red", "green", "blue"], rows, p=[0.2, 0.5, 0.3]),
                "mass": self.random.gamma(2, 1000, rows),
                "town": self.random.choice([f"town {n}" for n in range(12)], rows),
            }
        )
        return frame.mask(self.random.random(frame.shape) < [0.1, 0.1, 0.1, 0])

    def test_distances_are_those_of_imputing_scaling_and_one_hot_encoding(self):
        train, queries = self.mixed(300), self.mixed(40)
        numbers = impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
        texts = impute.SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder()
        steps = compose.make_column_transformer(
            (pipeline.make_pipeline(*numbers), ["size", "mass"]),
            (pipeline.make_pipeline(*texts), ["colour", "town"]),
            sparse_threshold=0,
        ).fit(train)
        for metric, name in [("l1", "cityblock"), ("l2", "euclidean")]:
            expected = distance.cdist(steps.transform(queries), steps.transform(train), name)
            model = tfknn.Regressor(train, range(300), 7, metric)
            self.assertAllClose(model.neighbors(queries)[0], np.sort(expected)[:, :7], 1e-5)

    def test_every_kind_of_table_agrees_in_any_column_order(self):
        train, queries = self.mixed(100), self.mixed(20)
        model = tfknn.Regressor(train, pd.Series(range(100), name="price"))
        self.assertEqual(model.metadata.columns, ("size", "colour", "mass", "town"))
        self.assertEqual(model.metadata.target, ("price",))
        shuffled = queries[["town", "mass", "size", "colour"]].rename(columns=str.upper)
        for form in [
            shuffled.assign(extra=1),
            queries.astype({"colour": "category", "town": object, "mass": "Float64"}),
            pa.Table.from_pandas(queries),
            queries.to_dict("list"),
            queries.to_dict("records"),
        ]:
            self.assertAllEqual(model.predict(form), model.predict(queries))
        self.assertEqual(model.predict(queries[:0]).shape, (0,))

    def test_an_unseen_category_matches_none_until_it_is_added(self):
        model = tfknn.Classifier({"pet": ["cat", "dog"]}, [0, 1], k=1)
        self.assertAllEqual(model.neighbors({"pet": ["emu", "dog"]}, 2)[0], [[2, 2], [0, 2]])
        self.assertAllEqual(model.add({"pet": ["emu"]}, [2]).predict({"pet": ["emu"]}), [2])

    def test_many_categories_take_one_column(self):
        codes = np.arange(150_000) % 50_000
        model = tfknn.Classifier({"shop": [f"s{code}" for code in codes]}, codes % 7, k=3)
        self.assertEqual(model.index.examples.columns, 1)
        found = model.neighbors({"shop": ["s49999"]}).indices
        self.assertAllEqual(found, [[49_999, 99_999, 149_999]])

    def test_free_text_dates_and_empty_columns_are_left_out(self):
        frame = self.mixed(60).assign(
            name=[f"person {n}" for n in range(60)],
            born=pd.date_range("2020-01-01", periods=60),
            seen=["3/14/2021", "12/1/2020"] * 30,
            blank=np.nan,
            postcode=["01234", "04321"] * 30,
            typed=["1.5", "2"] * 30,
        )
        with self.assertWarnsRegex(UserWarning, "left out these columns: name"):
            table = tfknn.Regressor(frame, range(60)).table
        self.assertEqual(list(table.categories), ["colour", "town", "postcode"])
        self.assertEqual(table.numeric, ["size", "mass", "typed"])
        self.assertEqual(
            table.notes[-1], "Left out: name (free text); born, seen (dates); blank (empty)."
        )

    def test_other_kinds_of_pandas_column(self):
        frame = pd.DataFrame(
            {
                "declared": pd.Categorical(range(40)),
                "bins": pd.cut(np.arange(40), 2),
                "rooms": [1, 2, 3, "4+"] * 10,
                "mixed": [1, "2.5"] * 20,
                "wait": pd.to_timedelta(range(40), "min"),
                "flag": pd.arrays.SparseArray([0, 1] * 20),
            }
        )
        model = tfknn.Classifier(frame, range(40), k=1)
        self.assertEqual(list(model.table.categories), ["declared", "bins", "rooms"])
        self.assertAllEqual(model.examples.read([1])[0, :3], [2.5, 60, 1])
        self.assertAllEqual(model.predict(frame), range(40))

    def test_numbers_match_the_categories_that_spell_them(self):
        for values, query in [(["x", "02139"], 2139), (["x", "2.0"], 2.0), (["x", "False"], False)]:
            model = tfknn.Classifier({"code": values}, [0, 1], k=1)
            self.assertAllEqual(model.neighbors({"code": [query]}), [[[0]], [[1]]])

    def test_a_label_or_an_id_that_was_left_in_is_no_feature(self):
        frame = self.mixed(50).assign(y=[0, 1] * 25, tag=range(50))
        with self.assertWarnsRegex(UserWarning, r"y \(the label\); tag \(the ids\)"):
            model = tfknn.Classifier(frame, frame["y"], ids=frame["tag"])
        self.assertEqual(model.metadata.columns, ("size", "colour", "mass", "town"))

    def test_targets_and_numbers_as_names_go_by_name(self):
        frame = pd.DataFrame({2019: [0.0, 9], 2020: [9.0, 0]})
        targets = pd.DataFrame({"lat": [1.0, 2], "lon": [30.0, 40]})
        model = tfknn.Regressor(frame, targets, k=1)
        self.assertEqual(tfknn.evaluate(model, frame.iloc[:, ::-1], targets.iloc[:, ::-1]).rmse, 0)
        with self.assertRaisesRegex(tfknn.InputError, "no names"):
            tfknn.Regressor(frame.to_numpy(), targets, k=1).predict([{"a": 1, "b": 2}])

    def test_standardising_keeps_near_values_of_a_wide_column_apart(self):
        times = {"time": np.append(np.zeros(3), 1.7e9 + np.arange(100))}
        model = tfknn.Classifier(times, range(103), k=1, standardize=True)
        self.assertAllEqual(model.predict(times)[3:], range(3, 103))

    def test_a_removed_rows_category_goes_with_it(self):
        model = tfknn.Classifier({"pet": ["ape", "cat", "dog"]}, [0, 1, 2], k=1).remove([0])
        self.assertEqual(
            (model.table.categories, model.table.fills), ({"pet": ("cat", "dog")}, {"pet": "cat"})
        )
        self.assertAllEqual(model.predict({"pet": ["dog", "cat"]}), [2, 1])

    def test_numeric_frames_stay_as_given_and_pixels_stay_pixels(self):
        frame = pd.DataFrame({"a": [0.0, 1.0], "b": [0.0, 100.0]})
        model = tfknn.Classifier(frame, [0, 1], k=2)
        for queries in (frame[["b", "a"]], frame.to_numpy(), pd.DataFrame(frame.to_numpy())):
            self.assertAllEqual(model.neighbors(queries)[0], [[0, 101]] * 2)
        images = data.load("sample", data.Options()).train.take(50).to_array().reshape(50, -1)
        pixels = pd.DataFrame(images.astype(int)).add_prefix("pixel")
        model = tfknn.Classifier(pixels, range(50), k=1)
        self.assertAllEqual(model.predict(pixels.iloc[:, ::-1]), range(50))
        with self.assertRaisesRegex(tfknn.InputError, "0 to 255"):
            model.predict(pixels / 255)

    def test_a_survey_of_64_scores_is_no_image(self):
        for scores in (
            self.random.integers(1, 6, (40, 64)),
            self.random.integers(0, 256, (40, 64)),
        ):
            for form in (scores, pd.DataFrame(scores).add_prefix("q")):
                self.assertLen(
                    tfknn.Classifier(form, [0, 1] * 20).predict(np.full((1, 64), 0.5)), 1
                )

    def test_penguins_in_another_column_order(self):
        frame = pd.read_csv(shared_path("user-files", "tables", "penguins.csv"))
        labels = frame.pop("species")
        model = tfknn.Classifier(frame[::2], labels[::2])
        self.assertGreater(
            tfknn.evaluate(model, frame.iloc[1::2, ::-1], labels[1::2]).accuracy, 0.97
        )

    def test_bad_tables(self):
        model = tfknn.Classifier({"x": [0.0, 1.0], "pet": ["cat", "dog"]}, [0, 1], k=1)
        for queries, message in [
            ({"x": [1.0]}, "no column pet"),
            ({"x": ["big"], "pet": ["cat"]}, "column x must hold numbers, but row 0 is 'big'"),
            ({"x": [np.inf], "pet": ["cat"]}, "column x must be finite"),
            ({"x": [1, 2], "pet": ["cat"]}, "same length"),
            ({"x": 1, "pet": "cat"}, "column x"),
            ([{"x": 1, "pet": "cat"}, {"x": 1, "pett": "cat"}], "a row lacks the column pet"),
            ([[1.0, 0.0]], "takes a DataFrame"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                model.predict(queries)
        for table, options, message in [
            ({"x": [*map(str, range(19)), "?"]}, {}, r"row 19 is '\?'"),
            ({"x": [*map(str, range(14)), *"??????"]}, {}, r"row 14 is '\?'"),
            ({"x": [f"${n},000" for n in range(1, 21)]}, {}, r"row 0 is '\$1,000'"),
            ({"x": [[1, 2]] * 20}, {}, "numbers or text"),
            ({"t": 1_700_000_000_000_000_000 + np.arange(20)}, {}, "column t .* 2\\^53"),
            ({"name": [f"n{n}" for n in range(20)]}, {}, r"name \(free text\)"),
            ({"pet": ["a", "b"] * 10}, {"metric": "cosine"}, "categor"),
        ]:
            with self.assertRaisesRegex(tfknn.InputError, message):
                tfknn.Classifier(table, [0, 1] * 10, **options)
