"""Runs the command line, in this process for speed or in its own as users do."""

import contextlib
import csv
import io
import json
import pathlib
import sys
import types

import tensorflow as tf

from tfknn import main

COMMAND = [sys.executable, "-m", "tfknn.main"]
ROOT = pathlib.Path(__file__).parents[2]


class CommandTest(tf.test.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.create_tempdir().full_path)
        self.enterContext(contextlib.chdir(self.folder))

    def run_command(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            status = main.main(["tfknn", *map(str, arguments)])
        return types.SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())

    def text(self, *arguments):
        result = self.run_command(*arguments)
        self.assertEqual(result.status, 0, result.err)
        return result.out

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def assert_refused(self, arguments, message):
        result = self.run_command(*arguments)
        self.assertEqual((result.status, result.out), (1, ""))
        self.assertRegex(result.err, rf"\Aerror: .*{message}.*\n\Z")

    def write_csv(self, name, rows, encoding="utf-8"):
        with open(name, "w", newline="", encoding=encoding) as file:
            csv.writer(file).writerows(rows)

    def read_csv(self, name):
        with open(name, newline="", encoding="utf-8") as file:
            return list(csv.reader(file))
