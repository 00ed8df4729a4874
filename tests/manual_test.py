"""Runs the manual's examples: each page's blocks in order, in an empty folder."""

import contextlib
import os
import pathlib
import re
import signal
import subprocess
import sys
from unittest import mock

from absl.testing import parameterized

from scripts import write_api_page
from tests.commands.running import ROOT, CommandTest
from tests.support import shared_path
from tfknn import data

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n)?^```(python|sh)\n((?s:.*?))^```", re.MULTILINE)
DOWNLOADED = {"mnist": r"=(mnist|tensorflow_tutorial)\b", "fashion_mnist": r'[="]fashion_mnist'}
DONE = "-- the block is done --"


class ManualTest(CommandTest, parameterized.TestCase):
    @parameterized.named_parameters((page.stem, page) for page in PAGES)
    def test_examples_run(self, page):
        blocks = [block[1:] for block in BLOCK.findall(page.read_text()) if not block[0]]
        path = f"{pathlib.Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        store = str(self.folder / ".store")
        environment = {"PATH": path, "TFDS_DATA_DIR": store, "no_proxy": "127.0.0.1"}
        self.enterContext(mock.patch.dict(os.environ, environment))
        for name, mention in DOWNLOADED.items():
            if any(re.search(mention, code) for _, code in blocks):
                data.load(
                    name, data.Options(data_dir=store, manual_dir=str(shared_path("datasets")))
                )
        names = {"__name__": "__main__"}
        with self.shell() as run:
            for language, code in blocks:
                if language == "python":
                    exec(compile(code, str(page), "exec"), names)
                else:
                    run(code)

    @contextlib.contextmanager
    def shell(self):
        """Gives a function that runs code in one shell, which ends with all that it started."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["bash", "-e"], text=True, start_new_session=True, **pipes) as shell:

            def run(code):
                ended = f"echo; echo '{DONE}'"
                print(
                    f"trap 'kill 0' ERR; {{\n{code}}} </dev/null; {ended}",
                    file=shell.stdin,
                    flush=True,
                )
                output = []
                for line in shell.stdout:
                    if line.strip() == DONE:
                        return
                    output.append(line)
                self.fail(f"{code}\n{''.join(output)}")

            try:
                yield run
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)

    def test_the_api_page_is_up_to_date(self):
        self.assertMultiLineEqual(write_api_page.PAGE.read_text("utf-8"), write_api_page.page())

    def test_links_lead_somewhere(self):
        for page in PAGES:
            prose = BLOCK.sub("", page.read_text())
            for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                target = page.parent / file if file else page
                self.assertTrue(target.exists(), f"{page.name}: {file}")
                if anchor:
                    titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                    self.assertIn(anchor, anchors, page.name)
