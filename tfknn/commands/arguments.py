"""Parses a command line, and makes the checks on it that need no TensorFlow."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl.flags import Error, FlagValues

from tfknn import data
from tfknn.commands import flags
from tfknn.commands.registry import COMMANDS, TABLE
from tfknn.config import ModelConfig
from tfknn.errors import InputError

_PATHS = ("test_data", "data_dir", "manual_dir", "model_dir", "report", "log_dir")


class Arguments:
    """A checked command line. Each flag's value is the attribute of its name.

    Attributes:
        command: the command's name.
        operands: what was given besides the command and its flags.
        flag_files: the files that flags were read from.
        notes: a sentence for each flag that was given and has no effect.
    """

    def __init__(self, words: Sequence[str]) -> None:
        """Parses the words that follow the program's name.

        Raises:
            InputError: if they do not make a command that can run.
        """
        self._values, positional = _parse(words)
        if self.preset:  # Parsed first, so that all other flags override it.
            words = [f"--flagfile={flags.presets()[self.preset]}", *words]
            self._values, positional = _parse(words)
        self.command, *self.operands = positional or ["evaluate"]
        self.flag_files = _flag_files(words, [])
        self.notes: list[str] = []
        self._check_command()
        self._check_flags(words)
        self._check_needs()
        self.notes += self._idle_flags()
        self.data_options()
        self.model_config()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._values, name)

    def given(self, name: str) -> bool:
        """Whether the user set a flag, on the command line or in a file."""
        return bool(self._values[name].present)

    @property
    def uses_export(self) -> bool:
        """Whether the command's model is loaded from `model_dir`, and not built."""
        return bool(self.model_dir and COMMANDS[self.command].with_export)

    def data_options(self) -> data.Options:
        """How the flags say to read data."""
        values = {name: getattr(self, name) for name in flags.READING}
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        if size := self.image_size:
            sides = size.lower().replace(",", "x").split("x")
            if not all(side.strip().isdecimal() for side in sides):
                raise InputError(f"--image_size must be like 32x32; got {size!r}")
            values["image_size"] = tuple(map(int, sides * 2 if len(sides) == 1 else sides))
        return data.Options(**values)

    def model_config(self) -> ModelConfig:
        """The model's options, as the flags give them."""
        return ModelConfig.from_names(self._values.flag_values_dict())

    def repeating_command(self) -> str:
        """A shell command that gives this run's result again, in any folder and environment."""
        words = [sys.executable, "-m", "tfknn.main", self.command]
        always = [] if self.uses_export else ["dataset", "k", "metric", "weights"]
        if self.command == "audit":  # Its k has another default.
            always = [name for name in always if name != "k"]
        for name in COMMANDS[self.command].flags:
            if name not in ("preset", "json", "output") and (name in always or self.given(name)):
                words.append(self.as_word(name))
        return shlex.join(filter(None, words))

    def as_word(self, name: str) -> str:
        """A flag with its value, to be given in any folder; empty if it has no value."""
        value = getattr(self, name)
        is_path = name in _PATHS or (name == "dataset" and value != "sample" and _exists(value))
        if value and is_path and "://" not in value:
            return f"--{name}={os.path.abspath(os.path.expanduser(value))}"
        return self._values[name].serialize()

    def _check_command(self) -> None:
        if self.command not in COMMANDS:
            raise InputError(
                f"the command must be one of {', '.join(COMMANDS)}; got {self.command!r}"
            )
        if self.operands and not COMMANDS[self.command].operands:
            raise InputError(
                f"{self.command} takes only flags, such as --dataset=PATH; got {self.operands[0]!r}"
            )

    def _check_flags(self, words: Sequence[str]) -> None:
        """Refuses a typed flag that does not apply. A flag file may serve several commands."""
        command, use = COMMANDS[self.command], self.command
        accepted = command.flags
        if self.model_dir and command.with_export:
            accepted, use = command.with_export, f"{use} with --model_dir, whose model is built"
        for name in self._values:
            if not self.given(name) or name in accepted:
                continue
            if any(re.fullmatch(rf"--?(no)?{name}(=.*)?", word, re.DOTALL) for word in words):
                fix = "give --max_k" if name == "k" and "max_k" in accepted else "leave it out"
                raise InputError(f"--{name} does not apply to {use}; {fix}")
            self.notes.append(f"The flag file's --{name} does not apply to {use}.")
            self._values[name].unparse()

    def _check_needs(self) -> None:
        command, operands = self.command, COMMANDS[self.command].operands
        if operands and not self.operands:
            raise InputError(f"{command} needs something to {command}: {command} {operands}")
        if command == "predict" and not (self.model_dir or self.given("dataset")):
            raise InputError("predict needs a model: give --dataset, such as mnist, or --model_dir")
        if command in ("add", "remove", "serve") and not self.model_dir:
            raise InputError(f"{command} needs --model_dir, the folder that `export` wrote")
        if self.kaggle and not self.output:
            raise InputError("--kaggle needs --output, the file for the submission")

    def _idle_flags(self) -> list[str]:
        """Names the flags that the command takes, but that the other flags leave without effect."""
        scores = self.command not in ("predict", "export", "add")
        draws = self.train_size or self.test_size or (scores and self.command != "evaluate")
        tfds = self.dataset != "sample" and not os.path.isfile(self.dataset)
        files = (self.dataset, self.test_data or "", *self.operands)
        tables = any(map(_may_be_table, files))
        conditions = {
            **dict.fromkeys([*TABLE, "keep_columns"], (tables, "without a table")),
            "dataset": (
                not (self.uses_export and self.test_data),
                "with --model_dir and --test_data",
            ),
            "max_k": (self.report or self.command != "evaluate", "without --report"),
            "sample_seed": (draws, "without --train_size or --test_size"),
            "test_data": (scores, f"on {self.command}"),
            "test_size": (scores, f"on {self.command}"),
            "convention": (not scores or self.uses_export, f"on {self.command}"),
            "ties": (self.task != "regress", "with --task=regress"),
            "data_dir": (tfds, "unless --dataset is a tfds name"),
            "manual_dir": (tfds, "unless --dataset is a tfds name"),
            "worker_timeout": (os.environ.get("TF_CONFIG"), "without TF_CONFIG"),
        }
        return [
            f"--{name} has no effect {when}."
            for name, (applies, when) in conditions.items()
            if self.given(name) and not applies
        ]


def _parse(words: Sequence[str]) -> tuple[FlagValues, list[str]]:
    values = flags.define()
    try:
        return values, values(["tfknn", *words])[1:]
    except Error as error:
        raise InputError(f"{error} (see --help)") from None
    except UnicodeDecodeError:
        raise InputError("--flagfile must be a UTF-8 text file, with a flag on each line") from None


def _flag_files(words: Sequence[str], found: list[Path]) -> list[Path]:
    """The files that `--flagfile` names among these words, and those that they name in turn."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if match := re.fullmatch(r"--?flagfile(?:=(.*))?", word.strip()):
            path = Path(os.path.expanduser(match[1] or following))
            if path not in found and path.is_file():
                found.append(path)
                _flag_files(path.read_text().splitlines(), found)
    return found


def _may_be_table(name: str) -> bool:
    path = Path(os.path.expanduser(name))
    return path.suffix.lower() not in (".npz", ".npy") and bool(path.suffix or os.path.isfile(path))


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))
