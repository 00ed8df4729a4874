import json
import re

import numpy as np
from playwright.sync_api import expect

import tfknn
from tests.browser import MARKUP, PHONE, BrowserTest
from tests.serving.support import POINTS, fruit_model, model_folder, running, serving


class RowPageTest(BrowserTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.folder = cls.enterClassContext(model_folder())
        fruit_model(max_distance=100, standardize=False).export(cls.folder)
        cls.client = cls.enterClassContext(running(cls.folder, show_examples=True))

    def open(self, client, **options):
        page = self.visit(client.server.url, **options)
        page.locator("#row-input").wait_for()
        return page, page.locator("#results dd")

    def enter(self, page, name, text):
        page.get_by_label(name, exact=True).fill(text)
        page.keyboard.press("Enter")

    def paste(self, page, text):
        page.evaluate("paste.open = true")
        page.fill("#pasted", text)
        page.click("#paste-form button")

    def test_named_fields_a_list_of_categories_and_the_neighbours_values(self):
        page, prediction = self.open(self.client, **PHONE)
        expect(page.locator("#pad")).to_be_hidden()
        expect(page.locator("select option")).to_have_text(["", "red", "yellow", "赤紫"])
        page.get_by_label("colour").select_option("赤紫")
        self.enter(page, "weight (g)", "8")
        expect(page.locator("#results dt")).to_have_text("fruit")
        expect(prediction).to_have_text("ぶどう")
        expect(prediction).to_be_in_viewport(ratio=1)
        nearest = page.locator("#neighbors tbody tr").nth(1).locator("th, td")
        expect(nearest).to_have_text(["secret-11", "ぶどう", "0.5", "8.5", "赤紫"])
        self.assert_fits_the_width(page)

    def test_missing_doubtful_and_far_values(self):
        page, prediction = self.open(self.client)
        self.enter(page, "weight (g)", "155")
        expect(page.locator("#notes")).to_have_text("Filled from the training rows: colour.")
        self.enter(page, "weight (g)", "85,5")
        expect(page.locator("#message")).to_contain_text("weight (g) must be a number")
        self.enter(page, "weight (g)", "9000")
        expect(prediction).to_have_text("none of these")
        expect(page.locator("#votes li")).to_have_count(0)

    def test_a_pasted_row_fills_the_fields(self):
        page, prediction = self.open(self.client)
        self.paste(page, "colour\tname\tweight (g)\ngreen\tx\t121.5")
        expect(prediction).to_have_text("banana")
        expect(page.get_by_label("colour")).to_have_value("green")
        expect(page.get_by_label("weight (g)")).to_have_value("121.5")

    def test_private_rows_give_out_no_id_label_or_value(self):
        client = self.enterContext(running(self.folder))
        _, answer = client.request("POST", "/page/row", {"text": "8,red"})
        self.assertEqual([set(row) for row in answer["neighbors"]], [{"index", "distance"}] * 3)
        self.assertNotIn("secret", json.dumps([answer, client.request("GET", "/page/model")]))
        page, _ = self.open(client)
        self.enter(page, "weight (g)", "8")
        expect(page.locator("#neighbors thead th")).to_have_text(["example", "distance"])

    def test_a_wide_table_with_long_names_and_many_categories_on_a_phone(self):
        random = np.random.default_rng(0)
        table = {f"非常に長い列の名前_{'x' * 30}_{n}": random.normal(size=600) for n in range(310)}
        table = {MARKUP: [f"عميل {number % 200}" for number in range(600)]} | table
        targets = np.tile([1790190.4, 48.85661], (600, 1))
        model = tfknn.Regressor(table, targets, k=40, target=["price", "latitude"])
        page, prediction = self.open(self.enterContext(serving(model, True)), **PHONE)
        expect(page.locator("#fields input")).to_have_count(311)
        expect(page.locator("#fields-form .primary")).to_be_in_viewport()
        page.locator("#fields input").first.fill("199")
        expect(page.locator("datalist option")).to_have_attribute("value", "عميل 199")
        self.enter(page, MARKUP, "عميل 199")
        expect(page.locator("#results dt")).to_have_text(["price", "latitude"])
        expect(prediction).to_have_text(["1,790,190", "48.85661"])
        expect(prediction.last).to_be_in_viewport()
        expect(page.locator("#neighbors-title")).to_contain_text("30 of 40")
        expect(page.locator("#notes")).to_contain_text("first 300 columns")
        expect(page.locator("img[src=x]")).to_have_count(0)
        self.assert_fits_the_width(page)

    def test_the_page_follows_a_version_with_other_columns(self):
        folder = self.enterContext(model_folder())
        tfknn.Regressor(POINTS, [1.0, 2.0, 30.0, 40.0, 500.0], k=2).export(folder)
        page, prediction = self.open(self.enterContext(running(folder)))
        self.paste(page, "5, 5.5")
        expect(prediction).to_have_text("35")
        tfknn.Regressor([[5.0, 5.5, 0.5], [5.0, 5.5, 9.0]], [7.0, 8.0], k=1).export(folder)
        expect(page.locator("#summary")).to_have_text(re.compile("version 2 · 2 examples.*k = 1"))
        expect(prediction).to_be_hidden()
        self.enter(page, "column 3", "9")
        expect(prediction).to_have_text("8")
