import numpy as np
from playwright.sync_api import expect

import tfknn
from tests.browser import MARKUP, BrowserTest
from tests.pictures.support import STROKES, drawing, saved
from tests.serving.support import POINTS, model_folder, running, serving
from tfknn import pictures


def stroke_model():
    names = [name for name in STROKES for _ in range(3)]
    pens = [10, 16, 22] * len(STROKES)
    drawings = [drawing(name, pen=pen) for name, pen in zip(names, pens, strict=True)]
    images = np.array([pictures.to_example(image, (28, 28), "digit") for image in drawings])
    return tfknn.Classifier(images, names, k=3, class_names={"two": MARKUP})


class PageTest(BrowserTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.folder = cls.enterClassContext(model_folder())
        stroke_model().export(cls.folder)
        cls.client = cls.enterClassContext(running(cls.folder, show_examples=True))

    def open(self, client, **options):
        page = self.visit(client.server.url, **options)
        page.locator("#trial").wait_for()
        return page

    def choose(self, page, content):
        page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": content})

    def points(self, page, name):
        box = page.locator("#pad").bounding_box()
        return [(box["x"] + 40 + 150 * x, box["y"] + 40 + 150 * y) for x, y in STROKES[name]]

    def test_drawing_with_the_mouse(self):
        page = self.open(self.client)
        start, *rest = self.points(page, "seven")
        page.mouse.move(*start)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point)
        page.mouse.up()
        expect(page.locator("#prediction")).to_have_text("seven")
        expect(page.locator("#votes")).to_contain_text("100%")
        expect(page.locator("#seen")).to_have_js_property("naturalWidth", 28)
        expect(page.locator("#neighbors img")).to_have_count(3)
        page.click("#clear")
        expect(page.locator("#answer")).to_be_hidden()

    def test_drawing_with_a_finger_on_a_phone(self):
        page = self.open(self.client, viewport={"width": 360, "height": 700}, has_touch=True)
        touch = page.context.new_cdp_session(page)
        start, end = ([{"x": x, "y": y}] for x, y in self.points(page, "one"))
        for kind, points in [("touchStart", start), ("touchMove", end), ("touchEnd", [])]:
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        expect(page.locator("#prediction")).to_have_text("one")
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 360)

    def test_a_dropped_picture_whose_class_name_stays_text(self):
        page = self.open(self.client)
        transfer = page.evaluate_handle(
            """bytes => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([new Uint8Array(bytes)], "two.png"));
                return transfer;
            }""",
            list(saved(drawing("two")).getvalue()),
        )
        page.dispatch_event("#pad", "drop", {"dataTransfer": transfer})
        expect(page.locator("#prediction")).to_have_text(MARKUP)
        expect(page.locator("img[src=x]")).to_have_count(0)

    def test_bad_pictures_are_explained(self):
        page = self.open(self.client)
        self.choose(page, b"not a picture")
        expect(page.locator("#message")).to_contain_text("not in a known format")
        self.choose(page, saved(drawing(ink=255)).getvalue())
        expect(page.locator("#message")).to_contain_text("blank")

    def test_a_users_training_images_are_private_by_default(self):
        client = self.enterContext(running(self.folder))
        content = saved(drawing("one")).getvalue()
        _, answer = client.request("POST", "/page/picture", content)
        self.assertEqual([set(row) for row in answer["neighbors"]], [{"index", "distance"}] * 3)
        page = self.open(client)
        self.choose(page, content)
        expect(page.locator("#private")).to_be_visible()

    def test_a_regressor_takes_a_row_of_numbers(self):
        model = tfknn.Regressor(POINTS, [1.0, 2.0, 30.0, 40.0, 500.0], k=2)
        page = self.open(self.enterContext(serving(model, show_examples=True)))
        expect(page.locator("#pad")).to_be_hidden()
        page.fill("#numbers", "5, 5.5")
        page.click("#number-input button")
        expect(page.locator("#prediction")).to_have_text("35")
