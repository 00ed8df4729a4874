"""A real browser for the tests of pages."""

import shutil
import unittest

import tensorflow as tf
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}
PHONE_SIDEWAYS = PHONE | {"viewport": {"width": 664, "height": 340}}
# Chromium otherwise calls home as it starts.
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class BrowserTest(tf.test.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        chromium = shutil.which("chromium")
        if not chromium:
            raise unittest.SkipTest("chromium is not on PATH")
        playwright = cls.enterClassContext(sync_playwright())
        cls.browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        cls.addClassCleanup(cls.browser.close)
        expect.set_options(timeout=30_000)

    def visit(self, url, **options):
        """Opens a page. The test fails if a script of it does, or if it loads from elsewhere."""
        page = self.enterContext(self.browser.new_context(**options)).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
        self.addCleanup(lambda: self.assertEqual(faults, []))
        page.goto(url)
        return page

    def assert_fits_the_width(self, page):
        width = page.evaluate("document.documentElement.scrollWidth")
        self.assertLessEqual(width, page.viewport_size["width"])
