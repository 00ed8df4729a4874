"""The commands, and the flags that each takes. `tfknn.commands.NAME.run(arguments)` runs one."""

import textwrap
from typing import NamedTuple

from absl.flags import Flag, FlagValues

from tfknn.commands.flags import DATA, MODEL, spell

# The flags that say how a table's cells are read, whichever model they are for.
TABLE = ["label_column", "ignore_columns", "id_column", "encoding", "sheet"]
_BUILDING = ["preset", *DATA, *MODEL, "convention", "log_dir", "json"]
_SCORING = [*_BUILDING, "max_k", "worker_timeout", "output", "report"]
_PREDICTING = ["model_dir", "output", "kaggle", "save_pictures"]
_EXPORTED = ["model_dir", "k", "max_distance", "convention", "log_dir", "json", "output"]
_VOTING = ["weights", "ties", "temperature", "max_distance"]
_AUDITING = ["model_dir", "near_distance", "max_suspects", "json", "output", "report"]


class Command(NamedTuple):
    """One command.

    Attributes:
        summary: its line in the help.
        flags: all the flags that it takes.
        operands: what it takes besides flags, as the help shows it.
        with_export: if it can use an export in place of building a model, its flags then.
    """

    summary: str
    flags: list[str]
    operands: str = ""
    with_export: list[str] | None = None


COMMANDS = {
    "evaluate": Command(
        "score the test part, or an export (the default command)",
        [*_SCORING, "model_dir"],
        with_export=[
            *_EXPORTED,
            *(n for n in DATA if n not in ("train_size", "task")),
            "max_k",
            "report",
        ],
    ),
    "sweep": Command(
        "score every k from one search, and choose one by leave-one-out",
        [*(name for name in _SCORING if name not in ("k", "max_distance")), "validation_size"],
    ),
    "tune": Command(
        "choose the metric, feature steps, weighting and k, on the training rows",
        [
            *(name for name in _BUILDING if name not in ("max_distance", "convention", "log_dir")),
            *("score", "save_flags", "max_k", "validation_size"),
        ],
    ),
    "audit": Command(
        "list duplicates, and the rows whose neighbours disagree with their labels",
        ["preset", *DATA, *(name for name in MODEL if name not in _VOTING), *_AUDITING],
        with_export=[
            "k",
            "convention",
            *_AUDITING,
            *(n for n in DATA if n not in ("train_size", "task")),
        ],
    ),
    "predict": Command(
        "label tables, pictures, folders of pictures, and .npy and IDX files",
        [*_BUILDING, *_PREDICTING],
        "FILE...",
        with_export=[*_EXPORTED, *_PREDICTING, *TABLE],
    ),
    "export": Command("write the next version of a SavedModel", [*_BUILDING, "model_dir"]),
    "add": Command(
        "add labelled examples to an export, as its next version",
        ["model_dir", "json", "convention", *TABLE],
        "FILE...",
    ),
    "remove": Command(
        "remove examples from an export, as its next version", ["model_dir", "json"], "ID..."
    ),
    "serve": Command(
        "serve exports over HTTP, with a page to try them on",
        ["model_dir", "host", "port", "show_examples"],
    ),
}


def help_text(values: FlagValues, command: str | None) -> str:
    """The help of one command, or of all."""
    shown = {command: COMMANDS[command]} if command else COMMANDS
    lines = ["Exact k-nearest-neighbour prediction.", "", "usage: tfknn [COMMAND] [--flags]", ""]
    lines += [f"  {f'{name} {each.operands}':<17}{each.summary}" for name, each in shown.items()]
    lines += ["", "flags:" if command else "flags (`tfknn COMMAND --help` lists one command's):"]
    for name in dict.fromkeys(name for each in shown.values() for name in each.flags):
        lines += _flag_help(values[name])
    lines += ["  --flagfile", "      Read flags from this file, one on each line."]
    return "\n".join([*lines, "  --version", "      Print tfknn's version."])


def _flag_help(flag: Flag) -> list[str]:
    default = f" (default: {flag.default})" if flag.default else ""
    text = textwrap.wrap(spell(flag.help), 94, break_on_hyphens=False)
    return [f"  --{'[no]' * flag.boolean}{flag.name}{default}", *(" " * 6 + line for line in text)]
