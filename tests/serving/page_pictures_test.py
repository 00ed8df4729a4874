import io
import pathlib
import shutil
from unittest import mock

import numpy as np
from playwright.sync_api import expect

import tfknn
from tests.browser import MARKUP, PHONE, PHONE_SIDEWAYS, BrowserTest
from tests.pictures.support import STROKES, drawing
from tests.serving.support import model_folder, running
from tfknn import pictures
from tfknn.serving import limits

LONG_NAME = "ななつ・Σεπτέμβριος_" * 3
# The share of the pad that is not white.
INK = """() => {
    const { data } = pad.getContext("2d").getImageData(0, 0, pad.width, pad.height);
    return data.filter((value) => value < 128).length / (0.75 * data.length);
}"""


def stroke_model():
    names = [name for name in STROKES for _ in range(3)]
    pens = [10, 16, 22] * len(STROKES)
    drawings = [drawing(name, pen=pen) for name, pen in zip(names, pens, strict=True)]
    images = np.array([pictures.to_example(image, (28, 28), "digit") for image in drawings])
    ids = [f"secret/{name}_{pen}.png" for name, pen in zip(names, pens, strict=True)]
    shown_as = {"two": MARKUP, "seven": LONG_NAME}
    return tfknn.Classifier(images, names, k=3, ids=ids, class_names=shown_as)


def encoded(image, kind="PNG"):
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def choose(page, content):
    page.set_input_files("#file", {"name": "a", "mimeType": "image/png", "buffer": content})


def points(page, name):
    box = page.locator("#pad").bounding_box()
    return [
        {
            "x": box["x"] + box["width"] * (0.2 + 0.6 * x),
            "y": box["y"] + box["height"] * (0.2 + 0.6 * y),
        }
        for x, y in STROKES[name]
    ]


def draw(page, name):
    start, *rest = points(page, name)
    page.mouse.move(**start)
    page.mouse.down()
    for point in rest:
        page.mouse.move(**point, steps=3)
    page.mouse.up()


def draw_with_a_finger(page, name):
    start, *rest = points(page, name)
    touch = page.context.new_cdp_session(page)
    events = [
        ("touchStart", [start]),
        *(("touchMove", [point]) for point in rest),
        ("touchEnd", []),
    ]
    for kind, touches in events:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})


def hold_requests(page):
    """A list that gains each query, which reaches the server only once it is continued."""
    held = []
    page.route("**/page/picture*", lambda route: held.append(route))
    return held


def wait_for(page, held, count):
    for _ in range(1500):
        if len(held) >= count:
            return
        page.wait_for_timeout(20)
    raise AssertionError("the page sent no query")


class PicturePageTest(BrowserTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.folder = cls.enterClassContext(model_folder())
        stroke_model().export(cls.folder)
        cls.client = cls.enterClassContext(running(cls.folder, show_examples=True))

    def open(self, client=None, **options):
        page = self.visit((client or self.client).server.url, **options)
        page.locator("#pad").wait_for()
        return page, page.locator("#results dd")

    def test_drawing_with_the_mouse(self):
        page, prediction = self.open()
        draw(page, "one")
        expect(prediction).to_have_text("one")
        expect(page.locator("#votes")).to_contain_text("100%")
        expect(page.locator("#seen")).to_have_js_property("naturalWidth", 28)
        expect(page.locator("#neighbors img")).to_have_count(3)
        expect(page.locator("#neighbors")).to_contain_text("secret/one_16.png")
        page.click("#clear")
        expect(page.locator("#answer")).to_be_hidden()

    def test_a_selection_does_not_break_the_pad(self):
        page, prediction = self.open()
        draw(page, "seven")
        whole_stroke = page.evaluate(INK)

        def begin_a_stroke_on_the_heading():
            page.hover("#name", position={"x": 2, "y": 15})
            page.mouse.down()
            page.mouse.move(**points(page, "one")[-1], steps=5)
            page.mouse.up()

        for select in (lambda: page.keyboard.press("Control+A"), begin_a_stroke_on_the_heading):
            page.click("#clear")
            select()
            self.assertTrue(page.evaluate("getSelection().toString()"))
            draw(page, "seven")
            self.assertNear(page.evaluate(INK), whole_stroke, 0.002)
            expect(prediction).to_have_text(LONG_NAME)

    def test_on_a_phone_the_answer_is_in_view_and_the_page_never_jumps(self):
        for phone in (PHONE, PHONE_SIDEWAYS):
            page, prediction = self.open(**phone)
            draw_with_a_finger(page, "one")
            expect(prediction).to_have_text("one")
            for part in (page.locator("#pad"), page.locator("#clear"), prediction):
                expect(part).to_be_in_viewport(ratio=0.99)

            page.evaluate("scrollTo(0, 60)")
            places = [page.locator("#pad").bounding_box()]
            page.tap("#clear")
            expect(prediction).to_be_hidden()
            places.append(page.locator("#pad").bounding_box())
            draw_with_a_finger(page, "seven")
            expect(prediction).to_have_text(LONG_NAME)
            places.append(page.locator("#pad").bounding_box())
            self.assertEqual(places, places[:1] * 3)
            self.assertEqual(page.evaluate("scrollY"), 60)
            self.assert_fits_the_width(page)

    def test_clear_drops_a_drawing_that_is_still_being_encoded(self):
        page, _ = self.open()
        page.evaluate("""() => {
            const toBlob = pad.toBlob.bind(pad);
            window.encoded = new Promise((resolve) => {
                pad.toBlob = (done) => toBlob((blob) => resolve(() => done(blob)));
            });
        }""")
        draw(page, "one")
        page.click("#clear")
        page.evaluate("async () => (await encoded)()")
        page.wait_for_timeout(500)
        expect(page.locator("#answer")).to_be_hidden()
        expect(page.locator("#busy")).to_be_hidden()

    def test_only_the_last_picture_is_painted_and_answered(self):
        page, prediction = self.open()
        held = hold_requests(page)
        choose(page, encoded(drawing("seven", pen=40)))
        wait_for(page, held, 1)
        choose(page, encoded(drawing("one")))
        wait_for(page, held, 2)
        held[1].continue_()
        page.wait_for_function(INK)
        ink = page.evaluate(INK)
        held[0].continue_()
        page.wait_for_timeout(500)
        expect(prediction).to_have_text("one")
        self.assertEqual(page.evaluate(INK), ink)

    def test_a_slow_server_dims_the_old_answer_and_then_times_out(self):
        page, prediction = self.open()
        draw(page, "one")
        expect(prediction).to_have_text("one")
        page.clock.install()
        held = hold_requests(page)
        draw(page, "seven")
        wait_for(page, held, 1)
        expect(page.locator("#busy")).to_be_visible()
        expect(page.locator("#answer")).to_have_css("opacity", "0.35")
        page.clock.fast_forward(31_000)
        expect(page.locator("#message")).to_contain_text("did not answer within 30 seconds")
        expect(page.locator("#busy")).to_be_hidden()
        expect(prediction).to_be_hidden()

    def test_dropped_files_and_folders(self):
        page, prediction = self.open()
        folder = pathlib.Path(self.create_tempdir())
        (folder / "two.tiff").write_bytes(encoded(drawing("two"), "TIFF"))
        browser = page.context.new_cdp_session(page)

        def drop(path):
            data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
            for kind in ("dragEnter", "dragOver", "drop"):
                event = {"type": kind, "data": data, **points(page, "one")[0]}
                browser.send("Input.dispatchDragEvent", event)

        drop(folder / "two.tiff")
        expect(prediction).to_have_text(MARKUP)
        expect(page.locator("img[src=x]")).to_have_count(0)
        page.wait_for_function(INK)
        drop(folder)
        expect(page.locator("#message")).to_contain_text("To label a folder")

    @mock.patch.object(limits, "MAX_BODY_BYTES", 2_000_000)
    def test_a_file_over_the_limit_is_shrunk_or_else_explained(self):
        page, prediction = self.open()
        huge = drawing("one").convert("RGB").resize((1000, 1000))
        choose(page, encoded(huge, "BMP"))
        expect(prediction).to_have_text("one")
        choose(page, encoded(huge, "TIFF"))
        expect(page.locator("#message")).to_contain_text("has 3 MB, and the limit is 2 MB")

    def test_bad_pictures_are_explained(self):
        page, _ = self.open()
        for content, cause in [
            (b"not a picture", "not in a known format"),
            (encoded(drawing(ink=255)), "blank"),
            (b"", "not in a known format"),
        ]:
            choose(page, content)
            expect(page.locator("#message")).to_contain_text(cause)

    def test_private_images_stay_hidden_and_a_new_version_answers_again(self):
        folder = self.enterContext(model_folder())
        shutil.copytree(self.folder, folder)
        client = self.enterContext(running(folder))
        content = encoded(drawing("one"))
        _, answer = client.request("POST", "/page/picture", content)
        self.assertEqual([set(row) for row in answer["neighbors"]], [{"index", "distance"}] * 3)
        page, prediction = self.open(client)
        choose(page, content)
        expect(page.locator("#private")).to_be_visible()

        tfknn.load(folder).remove([f"secret/one_{pen}.png" for pen in (10, 16, 22)]).export(folder)
        expect(page.locator("#summary")).to_contain_text("version 2")
        expect(prediction).not_to_have_text("one")
        expect(prediction).to_be_visible()
