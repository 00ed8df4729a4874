"""No command loses a file, whatever it is told to write and whatever goes wrong meanwhile."""

import errno
import os
import pathlib
import resource
import subprocess
import threading
from unittest import mock

from PIL import Image

from tests.commands.running import COMMAND, CommandTest
from tests.data.files import IMAGES, idx_files
from tfknn.commands import process

TABLE = "--dataset=t.csv"
HEADER = "example,label,prediction"


class OutputsTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.write_csv("t.csv", [["x", "label"], *([x * x / 7, x % 2] for x in range(300))])

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def test_nothing_that_the_run_reads_is_overwritten(self):
        os.mkdir("idx")
        for name, content in idx_files().items():
            pathlib.Path("idx", name).write_bytes(content)
        os.makedirs("classes/a")
        Image.fromarray(IMAGES[0, ..., 0]).save("elsewhere.png")
        os.symlink("../../elsewhere.png", "classes/a/0.png")
        pathlib.Path("inner.flags").write_text("--k=1\n")
        pathlib.Path("outer.flags").write_text("--flagfile=inner.flags\n")
        os.link("t.csv", "hard.csv")
        os.symlink("t.csv", "soft.csv")
        os.makedirs("m/1/variables")
        for name in ("saved_model.pb", "variables/variables.index"):
            pathlib.Path("m/1", name).write_text("the model")
        pathlib.Path("idx/notes.csv").write_text("the user's own")
        before = self.contents()
        for arguments, path in [
            ([TABLE], "m/1/saved_model.pb"),
            (["--dataset=idx"], "idx/notes.csv"),
            *(([TABLE], name) for name in ("t.csv", "hard.csv", "soft.csv", "idx/../t.csv")),
            (["--test_data=t.csv"], "hard.csv"),
            (["sweep", "--dataset=idx"], "idx/t10k-labels-idx1-ubyte.gz"),
            (["--dataset=mnist", "--manual_dir=idx"], "idx/t10k-labels-idx1-ubyte.gz"),
            (["--dataset=classes"], "elsewhere.png"),
            (["--flagfile", "outer.flags"], "outer.flags"),
            (["--flagfile=outer.flags"], "inner.flags"),
            (["predict", "t.csv", "--dataset=sample"], "t.csv"),
            (["predict", "classes", "--dataset=sample"], "classes/a/0.png"),
            (["predict", "t.csv", "--model_dir=m"], "m/1/saved_model.pb"),
            (["--model_dir=m/1"], "m/1/variables/variables.index"),
        ]:
            for flag in ["--output"] if "predict" in arguments else ["--output", "--report"]:
                self.assert_refused([*arguments, f"{flag}={path}"], f"{flag} would overwrite")
        self.assert_refused(["--output=same", "--report=./same"], "would overwrite --output")
        self.assertEqual(self.contents(), before)
        for _ in range(2):  # Results may live beside the data, and be written again.
            self.text("--dataset=idx", "--output=idx/results.csv", "--report=idx/results.html")

    def test_saved_pictures_replace_no_input_and_join_no_data_set(self):
        os.makedirs("seen")
        os.makedirs("classes/a")
        for name in ("a.png", "seen/1-a.seen.png"):
            Image.fromarray(IMAGES[0, ..., 0]).save(name)
        model = ("--dataset=sample", "--train_size=50")
        self.assert_refused(
            ["predict", "a.png", "seen", *model, "--save_pictures=seen"], "would overwrite"
        )
        inside = ("--dataset=classes", "--save_pictures=classes/seen")
        self.assert_refused(["predict", "a.png", *inside], "would become training examples")

    def test_what_cannot_be_written_is_found_before_the_data_is_read(self):
        os.symlink("no/such.csv", "dangling.csv")
        for arguments, message in [
            (["--output=no/such.csv"], "folder that exists"),
            (["--output=dangling.csv"], "folder that exists"),
            (["--report=."], "must name a file"),
            (["--output=/proc/results.csv"], "--output cannot be written in /proc"),
            (["--output=" + "x" * 300], "File name too long"),
            (["--log_dir=t.csv"], "--log_dir cannot be written"),
            (["export", "--model_dir=t.csv/model"], "--model_dir cannot be written"),
            (["predict", "a.png", "--save_pictures=/proc/seen"], "--save_pictures cannot be"),
        ]:
            self.assert_refused([*arguments, "--dataset=absent.csv"], message)

    def test_a_full_disk_leaves_the_old_file_and_still_prints_the_result(self):
        pathlib.Path("out").write_text("the old results")
        before, limits = self.contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
        for flag in ("--output=out", "--report=out"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            try:
                result = self.run_command(TABLE, flag)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            self.assertEqual((result.status, result.err), (1, "error: out: File too large\n"))
            self.assertIn("accuracy", result.out)
            self.assertEqual(self.contents(), before)

    def test_links_modes_and_pipes_are_kept(self):
        pathlib.Path("private.csv").touch(0o600)
        os.symlink("private.csv", "link.csv")
        self.text(TABLE, "--output=link.csv")
        self.assertTrue(os.path.islink("link.csv"))
        self.assertEqual(os.stat("private.csv").st_mode & 0o777, 0o600)
        os.mkfifo("pipe")
        received = []
        reader = threading.Thread(
            target=lambda: received.append(self.read_csv("pipe")), daemon=True
        )
        reader.start()
        self.text(TABLE, "--output=pipe")
        reader.join()
        self.assertEqual(received, [self.read_csv("private.csv")])
        self.assertLen(received[0], 301)

    def test_stdout_can_be_the_output(self):
        with open("log.txt", "w") as log:
            subprocess.run([*COMMAND, TABLE, "--output=/dev/stdout"], stdout=log, check=True)
        self.assertRegex(
            pathlib.Path("log.txt").read_text(), rf"(?s)accuracy.*\n{HEADER}.*\n299,1,"
        )

    def test_the_files_are_written_though_nobody_reads_stdout(self):
        reading, writing = os.pipe()
        os.close(reading)
        words = ("sweep", TABLE, "--max_k=299", "--output=out.csv", "--report=report.html")
        done = subprocess.run([*COMMAND, *words], stdout=writing, stderr=subprocess.PIPE)
        os.close(writing)
        self.assertEqual((done.returncode, done.stderr), (141, b""))
        self.assertLen(self.read_csv("out.csv"), 301)
        self.assertIn("</html>", pathlib.Path("report.html").read_text())

    def test_output_that_is_lost_is_remembered(self):
        with open("/dev/full", "w") as full, mock.patch("sys.stdout", full):
            raw = process.make_lenient("stdout")
            print("a result", flush=True)
        self.assertEqual(raw.error.errno, errno.ENOSPC)
