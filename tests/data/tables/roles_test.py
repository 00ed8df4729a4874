import re
import shlex

import numpy as np

from tests.data.files import LABELS, PIXELS, csv_text, load
from tests.data.tables.support import CLEAN, TableTestCase, columns_text
from tests.support import shared_path
from tfknn.errors import InputError

_rng = np.random.default_rng(0)
N = 300
X, Y, Z = _rng.normal(size=(3, N)).round(3)
WORDS, OTHER_WORDS = _rng.choice(["u", "v", "w"], (2, N))
FLAG = _rng.integers(0, 2, N)
SCORES = _rng.integers(0, 16, (4, N))
PRICE = _rng.integers(500, 5000, N) * 100


def first_advice(message):
    """The options of a message's first suggestion, as a shell would pass them."""
    line = message.splitlines()[1]
    return dict(shlex.split(option)[0].split("=") for option in re.findall("`(.*?)`", line))


class LabelTest(TableTestCase):
    def test_a_column_that_clearly_is_the_label_is_taken(self):
        scores = dict(zip("abcd", SCORES, strict=True))
        for expected, text in [
            ("column 3", "0,1,1\n0,2,1\n0,3,2\n0,7,1\n0,8,2\n0,9,2\n"),
            ("column 3", "1.5,2.0,0\n1.6,2.1,0\n5.5,6.0,1\n5.6,6.1,1\n"),
            ("column 1", columns_text(False, a=FLAG, x=X, price=PRICE)),
            ("column 1", columns_text(False, letter=WORDS, **scores)),
            ("column 3", columns_text(False, flag=FLAG, x=X, kind=WORDS)),
            ("column 1", csv_text(np.c_[LABELS, PIXELS])),
            ("column 785", csv_text(np.c_[PIXELS, LABELS])),
            ("Outcome", columns_text(a=WORDS, x=X, Outcome=FLAG)),
            ("target", columns_text(a=WORDS, target=FLAG, x=X)),
            ("Class", columns_text(x=X, Class=FLAG, z=Z)),
            ("y", columns_text(a=WORDS, x1=X, y=FLAG)),
            ("kind", columns_text(x=X, y=Y, kind=WORDS)),
            ("label", columns_text(target=WORDS, x=X, label=FLAG)),
            ("kind", columns_text(x=X, kind=WORDS, z=Z)),
        ]:
            with self.subTest(text[:30]):
                self.assertEqual(self.read(text).target, (expected,))

    def test_otherwise_the_run_stops_and_the_first_advice_is_right(self):
        for expected, text in [
            ("column 3", columns_text(False, pregnancies=SCORES[0], x=X, ill=FLAG)),
            ("column 4", columns_text(False, sex=WORDS, x=X, z=Z, rings=SCORES[0])),
            ("column 3", columns_text(False, a=WORDS, x=X, b=OTHER_WORDS)),
            ("column 3", columns_text(False, x=X, y=Y, z=Z)),
            ("house value", columns_text(x=X, **{"house value": PRICE}, coast=WORDS)),
            ("bought", columns_text(id=range(N), sex=WORDS, x=X, z=Z, bought=FLAG)),
            ("z", columns_text(x=X, y=Y, z=Z)),
            ("column 1", columns_text(False, ill=FLAG, score=SCORES[0], z=Z)),
            ("y", columns_text(kind=WORDS, x=SCORES[0], y=SCORES[1])),
            ("spent", columns_text(id=range(N), Genre=WORDS, x=X, spent=PRICE // 5000)),
            ("column 3", columns_text(False, vendor=WORDS, x=X, speed=PRICE)),
            ("z", columns_text(Gender=WORDS, x=X, z=Z)),
            ("z", columns_text(x=X, river=WORDS, rooms=SCORES[0], z=Z)),
            ("it's good", columns_text(x=X, y2=Y, **{"it's good": SCORES[0]})),
        ]:
            with self.subTest(text[:30]):
                advice = first_advice(self.refusal(text))
                self.assertEqual(self.read(text, **advice).target, (expected,))

    def test_a_feature_named_class_is_not_taken(self):
        text = columns_text(lived=FLAG, x=X, **{"class": WORDS}, z=Z)
        self.assertIn("`label_column=lived`", self.refusal(text))

    def test_regression_never_takes_a_column_by_its_place(self):
        text = "1.5,2.0,0\n1.6,2.1,0\n5.5,6.0,1\n5.6,6.1,1\n"
        self.assertEqual(first_advice(self.refusal(text, task="regress")), {"label_column": "3"})

    def test_labels_come_back_as_they_came(self):
        for given in ([1, 2], [-5, 900], ["none", "-"], ["01234", "98765"], [2**60 + 1, 2**60]):
            source = self.read(columns_text(a=[0.5, 1], label=given))
            self.assertEqual(source.train.labels.tolist(), given)
        self.assertEqual(self.read("a,label\n1,0x10\n2,16\n").train.labels.tolist(), ["0x10", "16"])

    def test_rows_with_no_label_are_left_out_and_named(self):
        for label, gap in [("x", ""), ("x", "?"), ("x", "NA"), (7, "none")]:
            source = self.read(f"a,label\n1,{label}\n2,{gap}\n3,{label}\n")
            self.assertTable(source.train, [[1, 3]], [label] * 2)
            self.assertEqual(source.train.ids.tolist(), [2, 4])
            self.assertEqual(source.notes, ("Left out 1 row of table.csv with no label: line 3.",))
        kept = self.read("a,label\n1,EU\n2,NA\n", keep_columns=("label",))
        self.assertEqual(kept.train.labels.tolist(), ["EU", "NA"])

    def test_fractional_labels_need_regression(self):
        text = "a,b,label\n1,2,0.5\n3,4,2\n"
        self.assertRegex(self.refusal(text), "0.5.*`task=regress`")
        self.assertTable(self.read(text, task="regress").train, [[1, 3], [2, 4]], [0.5, 2])
        several = self.read(text, task="regress", label_column="label, A")
        self.assertTable(several.train, [[2, 4]], [[0.5, 1], [2, 3]])
        self.assertEqual(several.target, ("label", "a"))

    def test_prices_are_not_classes_unless_the_user_says_so(self):
        np.savez(self.folder / "a.npz", x=X, y=PRICE)
        for path in (self.write("a.csv", columns_text(x=X, label=PRICE)), self.folder / "a.npz"):
            self.assertRefused("look like quantities; pass `task=regress`", path)
            self.assertAllEqual(load(path, task="classify").train.labels, PRICE)
        self.assertLen(self.read(columns_text(x=X, label=np.arange(N) // 2)).train, N)
        self.assertIn("`task=regress`", self.refusal(columns_text(x=X, label=PRICE // 6000)))

    def test_an_unknown_column_is_refused(self):
        self.assertRegex(self.refusal(CLEAN, ignore_columns=("age",)), "'age'.*`ignore_columns`")


class IdsTest(TableTestCase):
    def test_a_plain_id_names_the_rows_and_is_no_feature(self):
        serials = _rng.choice(10**7, N, replace=False)
        for name, ids in {
            "PatientId": serials,
            "Sample number": serials,
            "n": _rng.permutation(N),
            "protein": [f"P{serial}" for serial in serials],
            "id": [f"{serial:09}" for serial in serials],
            "tweet_id": serials + 1_700_000_000_000_000_001,
            "uuid": [str(10**30 + row) for row in range(N)],
        }.items():
            with self.subTest(name):
                source = self.read(columns_text(**{name: ids}, x=X, z=Z, label=FLAG))
                self.assertEqual((source.id_column, source.columns), (name, ("x", "z")))
                self.assertEqual(source.train.ids.tolist(), list(ids))

    def test_the_user_may_choose_or_keep_an_id(self):
        text = columns_text(n=range(N), x=X, code=PRICE + np.arange(N) / 1000, label=FLAG)
        self.assertEqual(self.read(text, keep_columns=("n",)).columns, ("n", "x", "code"))
        chosen = self.read(text, id_column="code")
        self.assertEqual((chosen.id_column, chosen.columns), ("code", ("x",)))

    def test_the_label_cannot_be_the_id(self):
        self.assertIn("the same column", self.refusal(CLEAN, label_column="3", id_column="label"))

    def test_ids_that_repeat_give_way_to_lines(self):
        source = self.read("id,a,label\n7,1,x\n7,2,y\n")
        self.assertEqual((source.columns, source.id_column), (("a",), None))
        self.assertEqual(source.train.ids.tolist(), [2, 3])
        self.assertIn("rows go by their line", source.notes[0])

    def test_a_column_that_may_be_an_id_stops_the_run(self):
        text = columns_text(ticket=np.cumsum(SCORES[0] + 1) + 5, x=X, label=FLAG)
        self.assertRegex(self.refusal(text), "`id_column=ticket`.*`keep_columns=ticket`")
        self.assertEqual(self.read(text, keep_columns=("ticket",)).columns, ("ticket", "x"))

    def test_fractions_under_the_name_of_an_id_stop_the_run(self):
        self.assertIn("`keep_columns=index`", self.refusal(columns_text(x=X, index=Z, label=FLAG)))

    def test_the_x_of_a_curve_is_a_feature(self):
        self.assertEqual(self.read(columns_text(x=range(N), label=FLAG)).columns, ("x",))

    def test_a_part_of_the_rows_keeps_its_ids_and_cells_together(self):
        train = self.read(columns_text(id=range(N), x=X, w=WORDS, label=FLAG)).train
        for part in (train.take(9), train.take(9, seed=1), train.shard(1, 3)):
            self.assertAllEqual(part.inputs()["x"].to_numpy(), X[part.ids])
            self.assertAllEqual(part.labels, FLAG[part.ids])


class RealTablesTest(TableTestCase):
    # The label column, whether it is found with no option, rows, features, classes, the first id.
    FILES = (
        ("tables/Smarket.csv", "Direction", True, 1250, 8, 2, 1),
        ("tables/banknote_authentication.csv", "5", True, 1372, 4, 2, 1),
        ("tables/breast-cancer-wisconsin.data", "11", False, 699, 9, 2, 1),
        ("tables/ecoli.data", "9", True, 336, 7, 8, "AAT_ECOLI"),
        ("tables/glass.data", "11", True, 214, 9, 6, 1),
        ("tables/heart_scale", "1", True, 270, 13, 2, 1),
        ("tables/iris.arff", "class", True, 150, 4, 3, 73),
        ("tables/kaggle_Iris.csv", "Species", True, 150, 4, 3, 1),
        ("tables/optdigits.tra", "65", False, 3823, 64, 10, 1),
        ("tables/penguins.csv", "species", False, 344, 6, 3, 2),
        ("tables/pima-indians-diabetes.csv", "9", False, 768, 8, 2, 1),
        ("tables/titanic_train.csv", "Survived", False, 891, 10, 2, 1),
        ("tables/wdbc.data", "2", True, 569, 30, 2, 842302),
        ("tables/winequality-red.csv", "quality", False, 1599, 11, 6, 2),
        ("tables/zip.test.gz", "1", True, 2007, 256, 10, 1),
        ("csv/mnist_test_10.csv", "1", True, 10, 784, 7, 1),
        ("csv/mnist_train_100.csv", "1", True, 100, 784, 10, 1),
        ("csv/validationsample.csv", "label", True, 27, 784, 8, 2),
    )

    def test_each_is_read_rightly_and_none_takes_a_wrong_label(self):
        for name, column, is_clear, *expected in self.FILES:
            path = shared_path("user-files", name)
            with self.subTest(name):
                source = load(path, label_column=column)
                train = source.train
                found = [len(train), *train.shape, len(set(train.labels)), train.ids[0]]
                self.assertEqual(found, expected)
                self.assertEqual(source.is_table, name.startswith("tables"))
                if is_clear:
                    self.assertEqual(load(path).target, source.target)
                else:
                    with self.assertRaises(InputError) as caught:
                        load(path)
                    self.assertEqual(first_advice(str(caught.exception)), {"label_column": column})

    def test_titanic_and_its_test_file_have_the_same_types(self):
        folder = shared_path("user-files", "tables")
        options = {"label_column": "Survived", "test_data": str(folder / "titanic_test.csv")}
        source = load(folder / "titanic_train.csv", **options)
        train, test = source.train, source.test
        free_text = ["Name", "Ticket", "Cabin"]
        self.assertEqual(*(part.table.drop_columns(free_text).schema for part in (train, test)))
        self.assertEqual(train.table["Age"].null_count, 177)
        self.assertEqual((len(test), test.labels, test.ids[0]), (418, None, 892))
        self.assertEqual(test.id_column, "PassengerId")
