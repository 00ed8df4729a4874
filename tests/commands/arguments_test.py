import dataclasses
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys

import tfknn
from tests.commands.running import ROOT, CommandTest
from tfknn import data
from tfknn.commands import flags
from tfknn.commands.arguments import Arguments
from tfknn.commands.registry import COMMANDS
from tfknn.config import ModelConfig

SMALL = ("--train_size=60", "--test_size=5")


class ArgumentsTest(CommandTest):
    def test_help_version_and_flag_mistakes_do_not_load_tensorflow(self):
        lines = ["--help", "--version", "--metric=l3", "--k=0", "--port=1", "--output=no/such.csv"]
        code = (
            f"import sys, tfknn.main as m; [m.main(['', x]) for x in {lines}]; print(*sys.modules)"
        )
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        self.assertEqual(done.stderr.count("error: "), 4)
        self.assertIn(f"\ntfknn {tfknn.__version__}\n", done.stdout)
        self.assertNoCommonElements(["tensorflow", "scipy.ndimage"], done.stdout.split())

    def test_every_option_is_a_flag_and_every_flag_is_in_the_help_and_the_manual(self):
        values, shown = flags.define(), self.text("--help")
        for field in (*dataclasses.fields(ModelConfig), *dataclasses.fields(data.Options)):
            self.assertEqual(values[field.name].value or None, field.default or None)
        manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
        for name in values:
            self.assertRegex(shown, rf"\n  --(\[no\])?{name}\b")
            self.assertTrue(re.search(rf"--(no)?{name}\b", manual), name)
        self.assertNotIn("--metric", self.text("serve", "--help"))

    def test_other_flags_override_a_preset_in_any_order(self):
        for words in (
            ["--k=3", "--nodeskew", "--preset=mnist_best"],
            ["--preset", "mnist_best", "--k", "3", "--nodeskew"],
        ):
            given = Arguments(words)
            self.assertEqual(
                (given.dataset, given.k, given.deskew, given.metric), ("mnist", 3, False, "l2")
            )
        pathlib.Path("mine.flags").write_text("--k=7\n--preset=mnist_best\n")
        self.assertEqual(Arguments(["--flagfile=mine.flags"]).model_config().k, 7)

    def test_each_preset_is_its_file_in_flags(self):
        files = sorted((ROOT / "flags").glob("*.flags"))
        self.assertEqual(list(flags.presets()), [file.stem for file in files])
        for file in files:
            preset, read = Arguments([f"--preset={file.stem}"]), Arguments([f"--flagfile={file}"])
            self.assertEqual(preset.repeating_command(), read.repeating_command())

    def test_a_built_package_has_the_presets(self):
        source = self.folder / "source"
        for name in ("tfknn", "flags"):
            shutil.copytree(
                ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        for name in ("setup.py", "setup.cfg", "README.md"):
            shutil.copy(ROOT / name, source)
        build = [sys.executable, "setup.py", "-q", "build_py", f"--build-lib={self.folder}/built"]
        subprocess.run(build, cwd=source, check=True, capture_output=True)
        shutil.rmtree(source)
        code = "from tfknn.commands import flags; print(flags.presets()['mnist_best'])"
        environment = os.environ | {"PYTHONPATH": str(self.folder / "built")}
        found = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        self.assertEqual(found.strip(), f"{self.folder}/built/tfknn/presets/mnist_best.flags")

    def test_a_flag_that_has_no_effect_is_never_silent(self):
        pathlib.Path("best.flags").write_text("--k=9\n--metric=l2\n")
        for words, note in [
            (["sweep", "--flagfile=best.flags", "--max_k=2"], "flag file's --k does not apply"),
            (["--max_k=3"], "--max_k has no effect without --report"),
            (["--label_column=kind"], "--label_column has no effect without a table"),
            (["--data_dir=store"], "--data_dir has no effect unless"),
            (["--worker_timeout=5"], "--worker_timeout has no effect without TF_CONFIG"),
        ]:
            result = self.run_command(*words, *SMALL, "--json")
            self.assertRegex(result.err, rf"\Anote: .*{note}.*\n\Z")
            self.assertEqual(json.loads(result.out)["train_size"], 60)

    def test_the_repeating_command_needs_no_activated_environment_or_folder(self):
        self.write_csv("my table.csv", [["x", "label"], *([x * x, x % 3 // 2] for x in range(9))])
        words = ["--dataset=my table.csv", "--k=2", "--nostandardize", "--json"]
        command = Arguments(words).repeating_command() + " --json"
        self.assertStartsWith(command, shlex.quote(sys.executable))
        environment = {"PATH": "/nowhere", "PYTHONPATH": str(ROOT)}
        repeated = json.loads(
            subprocess.check_output(command, shell=True, cwd="/", env=environment)
        )
        self.assertEqual(repeated | {"seconds": 0}, json.loads(self.text(*words)) | {"seconds": 0})

    def test_mistakes_get_one_line(self):
        pathlib.Path("binary.flags").write_bytes(b"\xff\xfe-\0")
        for arguments, message in [
            (["--k=0"], "--k must be a whole number, 1 or more; got 0"),
            (["--metric=l3"], r"l1\|l2\|cosine"),
            (["--p=3"], "--p needs --metric=minkowski"),
            (["--preset=best"], r"fashion_mnist_best\|mnist_best"),
            (["train"], ", ".join(COMMANDS)),
            (["evaluate", "mine.csv"], "--dataset=PATH"),
            (["sweep", "--k=9"], "--k does not apply to sweep; give --max_k"),
            (["sweep", "--model_dir=x"], "--model_dir does not apply to sweep"),
            (["--model_dir=x", "--metric=l2"], "--metric does not apply to evaluate with"),
            (["serve", "--model_dir=x", "--log_dir=logs"], "--log_dir does not apply to serve"),
            (["--verbosity=1"], "verbosity"),
            (["--logtostderr"], "logtostderr"),
            (["--flagfile=missing.flags"], "missing.flags"),
            (["--flagfile=binary.flags"], "UTF-8 text file"),
            (["--image_size=big"], "like 32x32"),
        ]:
            self.assert_refused(arguments, message)
