import math

import tensorflow as tf

from tfknn.errors import InputError
from tfknn.serving.page.form import Form

TOWNS = [f"town {number}" for number in range(50_000)]


def numbers(count):
    return Form((), count, {}, {}, nullable=False, private=False)


def people(private=False):
    categories = {"sex": ["f", "m"], "title": ["Mr", "Ms", "Countess, The"], "town": TOWNS}
    sample = {
        "sex": ["f", "m"] * 4,
        "title": ["Mr"] * 3 + ["Ms"] * 4 + ["Countess, The"],
        "town": ["town 4321"] * 8,
    }
    return Form(["age", *categories], 4, categories, sample, nullable=True, private=private)


class FormTest(tf.test.TestCase):
    def test_a_pasted_row_may_have_any_one_separator(self):
        for line in (
            "1.5,-2,3e2",
            " 1.5  -2 300 ",
            "1.5\t-2\t300\n",
            "1.5; -2; 300",
            "[[1.5 -2.\n 300.]]",
        ):
            self.assertEqual(list(numbers(3).read({"text": line}).values()), [1.5, -2, 300])

    def test_a_doubtful_row_is_refused(self):
        for count, line, cause in [
            (3, "85,5 3", "expected 3 values"),
            (2, "85,5 3", "one kind of separator"),
            (2, "85,5;3", "write it as 1234.5"),
            (3, "1,2\n3,4", "must be a number"),
            (2, "1,", "must be a number"),
            (2, "0x10 1", "must be a number"),
            (2, "inf 1", "must be a number"),
            (2, "", "expected 2 values"),
        ]:
            with self.assertRaisesRegex(InputError, cause):
                numbers(count).read({"text": line})

    def test_a_header_line_matches_by_name(self):
        row = people().read({"text": 'id,town,title,sex,age\n7,town 1,"Countess, The",NA,'})
        self.assertTrue(math.isnan(row.pop("age")))
        self.assertEqual(row, {"sex": "", "title": "Countess, The", "town": "town 1"})

    def test_few_categories_are_listed_and_many_are_suggested(self):
        fields = people().describe()["fields"]
        self.assertEqual([len(field.get("categories", ())) for field in fields], [0, 2, 3, 0])
        self.assertEqual(people().suggestions("town", "")[:2], ["town 4321", "town 0"])
        self.assertEqual(people().suggestions("town", "N 49999"), ["town 49999"])
        self.assertEqual(people().suggestions("town", "town 4")[:2], ["town 4", "town 4321"])

    def test_private_data_offers_only_the_common_values_of_short_lists(self):
        form = people(private=True)
        listed = [field.get("categories") for field in form.describe()["fields"]]
        self.assertEqual(listed, [None, ["f", "m"], None, None])
        self.assertEqual(form.suggestions("title", ""), ["Ms", "Mr"])
        self.assertEqual(form.suggestions("town", "4321"), [])

    def test_notes_name_missing_values_and_unless_private_unseen_ones(self):
        row = people().read({"values": {"age": "", "sex": "f", "title": "Dr", "town": "town 3"}})
        filled = "Filled from the training rows: age."
        self.assertEqual(people().notes(row), [filled, "No training row has “Dr” as its title."])
        self.assertEqual(people(private=True).notes(row), [filled])

    def test_many_unnamed_columns_have_no_fields(self):
        self.assertLen(numbers(4).describe()["fields"], 4)
        self.assertEmpty(numbers(768).describe()["fields"])
