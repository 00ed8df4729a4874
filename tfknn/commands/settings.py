"""The flags, and the checks on them that need no TensorFlow."""

import dataclasses
import pathlib
import shlex
from typing import Any

from absl import flags

from tfknn import data, options
from tfknn.data.source import TASKS
from tfknn.errors import InputError
from tfknn.pictures import CONVENTIONS

FLAGS: Any = flags.FLAGS

flags.DEFINE_string(
    "dataset",
    "sample",
    "`sample` (an embedded slice of Fashion-MNIST), a tfds name such as mnist or fashion_mnist, or "
    "a path: a CSV or .npz file, a folder of IDX files, or a folder of class folders.",
)
flags.DEFINE_string("test_data", None, "A path to a separate test part.")
flags.DEFINE_string("data_dir", None, "Where tfds keeps its data sets.")
flags.DEFINE_string("manual_dir", None, "A folder of a tfds set's files, downloaded by hand.")
flags.DEFINE_enum("task", "classify", TASKS, "Predict labels or quantities.")
flags.DEFINE_string("label_column", None, "A table's target column, or several. Default: label.")
flags.DEFINE_list("ignore_columns", [], "A table's columns to leave out.")
flags.DEFINE_list("keep_columns", [], "A table's columns to use though they look like ids.")
flags.DEFINE_string("image_size", None, "Resize a data set's pictures to HEIGHTxWIDTH.")
flags.DEFINE_integer("train_size", None, "Use the first N training examples.", lower_bound=1)
flags.DEFINE_integer("test_size", None, "Use the first N test examples.", lower_bound=1)
flags.DEFINE_integer("sample_seed", None, "Draw those N at random instead.", lower_bound=0)

flags.DEFINE_integer("k", 5, "How many neighbours vote.", lower_bound=1)
flags.DEFINE_enum("metric", "l1", options.METRIC_NAMES, "The distance.")
flags.DEFINE_enum("weights", "uniform", options.WEIGHTS, "How much each neighbour's vote counts.")
flags.DEFINE_enum("ties", "lowest", options.TIES, "Which label wins a tied vote.")
flags.DEFINE_bool("standardize", False, "Scale each column to unit variance.")
flags.DEFINE_bool("entropy_weights", False, "Weight columns by what they say about the class.")
flags.DEFINE_bool("deskew", False, "Shear each image upright.")
flags.DEFINE_integer("gradient_stride", 0, "Compare edges, on a grid this far apart.", 0)
flags.DEFINE_integer("components", 0, "Project on N principal components and the discriminants.", 0)
flags.DEFINE_enum("convention", None, CONVENTIONS, "How pictures are framed. Default: inferred.")

flags.DEFINE_integer("max_k", None, "sweep, --report: try k from 1 to this. Default: 30.", 1)
flags.DEFINE_integer("validation_size", 10_000, "sweep: training rows that choose k.", 1)
flags.DEFINE_float("worker_timeout", 120, "With TF_CONFIG: seconds to wait for other workers.", 1)
flags.DEFINE_bool("json", False, "Print the result as one JSON object.")
flags.DEFINE_string("output", None, "Write the predictions to this CSV file.")
flags.DEFINE_bool("kaggle", False, "predict: write --output as ImageId,Label, counted from 1.")
flags.DEFINE_string("save_pictures", None, "predict: a folder for pictures as the model saw them.")
flags.DEFINE_string("report", None, "Write an HTML report to this file.")
flags.DEFINE_string(
    "model_dir", None, "The folder of a model's versions. Default: saved_models/NAME."
)
flags.DEFINE_string("host", "127.0.0.1", "serve: the address to listen on.")
flags.DEFINE_integer("port", 8501, "serve: the port to listen on.", 0, 65535)
flags.DEFINE_bool("show_examples", False, "serve: let the page show your own training images.")

_READING = [field.name for field in dataclasses.fields(data.Options)]
_FEATURES = [field.name for field in dataclasses.fields(options.FeatureOptions)]
_DATA = ["dataset", *_READING, "train_size", "test_size", "sample_seed"]
_MODEL = ["k", "metric", "weights", "ties", "convention", *_FEATURES]
_SCORING = [*_DATA, *_MODEL, "max_k", "worker_timeout", "json", "output", "report"]
_PREDICTING = ["model_dir", "json", "output", "kaggle", "save_pictures", "k", "convention"]
_ACCEPTED = {
    "evaluate": _SCORING,
    "sweep": [*_SCORING, "validation_size"],
    "predict": [*_DATA, *_MODEL, *_PREDICTING],
    "export": [*_DATA, *_MODEL, "model_dir", "json"],
    "serve": ["model_dir", "host", "port", "show_examples"],
}


def parse(argv: list[str]) -> tuple[str, list[str]]:
    """Parses and checks the flags. Gives the command and its files."""
    try:
        command, *files = FLAGS(argv)[1:] or ["evaluate"]
    except flags.Error as error:
        raise InputError(f"{error} (see --help)") from None
    if command not in _ACCEPTED:
        raise InputError(f"the command must be one of {', '.join(_ACCEPTED)}; got {command!r}")
    if files and command != "predict":
        raise InputError(f"{command} takes only flags, such as --dataset=PATH; got {files[0]!r}")
    _refuse_others(_ACCEPTED[command], command)
    if command == "predict":
        _check_predict(files)
    if command == "serve" and not FLAGS.model_dir:
        raise InputError("serve needs --model_dir, the folder that `export` wrote")
    data_options()
    _check_outputs([FLAGS.dataset, FLAGS.test_data, *files])
    return command, files


def given() -> list[str]:
    """The names of the flags that the user set."""
    return [flag.name for flag in FLAGS.get_flags_for_module(__name__) if flag.present]


def data_options() -> data.Options:
    """How the flags say to read data."""
    values = {name: FLAGS[name].value for name in _READING}
    values |= {name: tuple(values[name]) for name in ("ignore_columns", "keep_columns")}
    if size := FLAGS.image_size:
        sides = size.lower().replace(",", "x").split("x")
        if not all(side.strip().isdecimal() for side in sides):
            raise InputError(f"--image_size must be like 32x32; got {size!r}")
        values["image_size"] = tuple(map(int, sides * 2 if len(sides) == 1 else sides))
    return data.Options(**values)


def model_options() -> dict[str, Any]:
    """The flags that are arguments of a model."""
    names = [name for name in _MODEL if name != "ties" or FLAGS.task == "classify"]
    return {name: FLAGS[name].value for name in names}


def feature_options() -> options.FeatureOptions:
    """The transforms that the flags choose."""
    return options.FeatureOptions(**{name: FLAGS[name].value for name in _FEATURES})


def repeating_command(command: str) -> str:
    """A shell command that gives this run's result again, with flag files spelled out."""
    words = ["python", "-m", "tfknn.main", command]
    for name in dict.fromkeys(["dataset", "k", "metric", "weights", *given()]):
        if name not in ("json", "output") and (command, name) != ("sweep", "k"):
            words.append(FLAGS[name].serialize())
    return shlex.join(filter(None, words))


def _refuse_others(accepted: list[str], use: str) -> None:
    if others := [name for name in given() if name not in accepted]:
        raise InputError(f"--{others[0]} does not apply to {use}; leave it out")


def _check_predict(files: list[str]) -> None:
    if not files:
        raise InputError("predict needs the files to label: predict FILE... --dataset=mnist")
    if FLAGS.model_dir:
        accepted = [*_PREDICTING, "label_column", "ignore_columns"]
        _refuse_others(accepted, "predict with --model_dir, whose model is already built")
    elif not FLAGS["dataset"].present:
        raise InputError("predict needs a model: give --dataset, such as mnist, or --model_dir")
    if FLAGS.kaggle and not FLAGS.output:
        raise InputError("--kaggle needs --output, the file for the submission")


def _check_outputs(inputs: list[str | None]) -> None:
    taken = {pathlib.Path(path).expanduser().resolve() for path in inputs if path}
    for name in ("output", "report"):
        if FLAGS[name].value:
            path = pathlib.Path(FLAGS[name].value).expanduser().resolve()
            if path in taken:
                raise InputError(f"--{name} would overwrite {path}, which this run uses")
            if path.is_dir() or not path.parent.is_dir():
                raise InputError(f"--{name} must name a file in a folder that exists; got {path}")
            taken.add(path)
