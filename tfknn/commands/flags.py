"""Every flag. Those of the model and of the readers derive from their options."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from absl import flags

import tfknn
from tfknn import data
from tfknn.config import SCORES, ModelConfig
from tfknn.pictures import CONVENTIONS

READING = [field.name for field in dataclasses.fields(data.Options)]
DATA = ["dataset", *READING, "train_size", "test_size", "sample_seed"]
MODEL = [field.name for field in dataclasses.fields(ModelConfig)]

_DEFINE_BY_TYPE: dict[Any, Any] = {
    bool: flags.DEFINE_bool,
    bool | None: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    float | None: flags.DEFINE_float,
    str | None: flags.DEFINE_string,
    tuple[str, ...]: flags.DEFINE_list,
    tuple[int, int] | None: flags.DEFINE_string,
}


def presets() -> dict[str, Path]:
    """The flag files that ship with tfknn, by name."""
    package = Path(tfknn.__file__).parent
    # A wheel holds a copy of the repository's flags/; a checkout has the folder itself.
    folder = package / "presets" if (package / "presets").is_dir() else package.parent / "flags"
    return {path.stem: path for path in sorted(folder.glob("*.flags"))}


def define() -> flags.FlagValues:
    """A new set of all the flags. absl's global set has others, which no command would obey."""
    values = flags.FlagValues()

    def add(kind: Any, name: str, default: Any, text: str, **rules: Any) -> None:
        kind(name, default, help=text, flag_values=values, module_name=__name__, **rules)

    string, integer, switch = flags.DEFINE_string, flags.DEFINE_integer, flags.DEFINE_bool
    choice, number = flags.DEFINE_enum, flags.DEFINE_float
    for field in (*dataclasses.fields(data.Options), *dataclasses.fields(ModelConfig)):
        facts = field.name, field.default, field.metadata["help"]
        if choices := field.metadata.get("choices"):
            add(choice, *facts, enum_values=list(choices))
        else:
            add(_DEFINE_BY_TYPE[field.type], *facts)

    add(
        string,
        "dataset",
        "sample",
        "sample (an embedded slice of Fashion-MNIST), a tfds name such as mnist or fashion_mnist, "
        "or a path: a table, an .npz file, a folder of IDX files, or a folder of class folders.",
    )
    add(integer, "train_size", None, "Use the first N training examples.", lower_bound=1)
    add(integer, "test_size", None, "Use the first N test examples.", lower_bound=1)
    add(integer, "sample_seed", None, "Draw those N at random instead.", lower_bound=0)
    add(choice, "preset", None, "Settings that other flags override.", enum_values=[*presets()])
    add(choice, "convention", None, "How pictures are framed.", enum_values=CONVENTIONS)
    add(integer, "max_k", None, "Try each k from 1 to this. Default: 30.", lower_bound=1)
    add(
        integer,
        "validation_size",
        10_000,
        "The training rows that choose k. Unless it is given, `tune` scores fewer on smaller data.",
        lower_bound=1,
    )
    add(
        choice,
        "score",
        None,
        "What `tune` goes by. Default: accuracy, or rmse.",
        enum_values=[*SCORES],
    )
    add(string, "save_flags", None, "Write the chosen model's flags to this file, for --flagfile.")
    add(
        number,
        "near_distance",
        None,
        "Rows at most this far apart are near duplicates.",
        lower_bound=0,
    )
    add(integer, "max_suspects", None, "How many to list. Default: 5% of the rows.", lower_bound=1)
    add(number, "worker_timeout", 120, "Seconds to wait for TF_CONFIG's workers.", lower_bound=1)
    add(switch, "json", False, "Print the result as one JSON object.")
    add(string, "output", None, "Write each example's result to this CSV file.")
    add(switch, "kaggle", False, "Write `output` as a Kaggle submission: an id and a label.")
    add(string, "save_pictures", None, "A folder for the pictures as the model saw them.")
    add(string, "report", None, "Write an HTML report to this file.")
    add(string, "log_dir", None, "Write the model's graph to this folder, for TensorBoard.")
    add(string, "model_dir", None, "The folder of an export's versions.")
    add(string, "host", "127.0.0.1", "The address to listen on.")
    add(integer, "port", 8501, "The port to listen on.", lower_bound=0, upper_bound=65535)
    add(switch, "show_examples", False, "Let the server's page show your own training examples.")
    return values


_NAMES = frozenset(define())


def spell(message: str) -> str:
    """A library's message with each option in backticks written as its flag.

    >>> spell("give `k=3` or `standardize=False`; see `predict`")
    'give --k=3 or --nostandardize; see `predict`'
    """

    def as_flag(option: re.Match[str]) -> str:
        name, value = option[1], option[2] or ""
        if name not in _NAMES:
            return option[0]
        return {"=False": f"--no{name}", "=True": f"--{name}"}.get(value, f"--{name}{value}")

    return re.sub(r"`(\w+)(=[^`]*)?`", as_flag, message)
