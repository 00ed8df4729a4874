"""Reads the data set and builds the model that the flags describe, or loads their export."""

import dataclasses
import os
import warnings
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfknn import data, saved_model
from tfknn._internal import text
from tfknn._internal.files import file_errors
from tfknn.commands import console, inputs
from tfknn.commands.arguments import Arguments
from tfknn.commands.job import Job
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features.column_kinds import LeftOutWarning
from tfknn.model import Classifier, Metadata, Model, Regressor
from tfknn.model.sharding import sharded_model
from tfknn.saved_model import signatures
from tfknn.search.sharded import Workers


def build(arguments: Arguments, scoring: bool = False, config: ModelConfig | None = None) -> Job:
    """The job that a command line describes.

    Args:
        arguments: the command line.
        scoring: whether the model is to be scored. Only then is the test part read, and only then
            can workers share the training set.
        config: the model's options, in place of the flags'.

    Returns:
        The job. If `log_dir` is set, its model's graph has been written there.

    Raises:
        InputError: if the data cannot be read, or does not suit the options.
    """
    if arguments.uses_export:
        job = _loaded(arguments, scoring)
    else:
        job = _built(arguments, scoring, config or arguments.model_config())
    if arguments.log_dir:
        _write_graph(job.model, os.path.expanduser(arguments.log_dir))
    return job


def read_source(arguments: Arguments, scoring: bool) -> data.Source:
    """The data set, cut to the size flags. It keeps its test part only for `scoring`."""
    source = data.load(arguments.dataset, arguments.data_options())
    train, notes = _take(source.train, arguments, "train_size")
    test, test_notes = _test_part(source.test, arguments) if scoring else (None, ())
    if scoring:
        _refuse_one_class(np.asarray(train.labels), cut=len(train) < len(source.train))
    return dataclasses.replace(
        source, train=train, test=test, notes=source.notes + notes + test_notes
    )


def fit(
    source: data.Source, config: ModelConfig, arguments: Arguments, workers: Workers | None = None
) -> Model:
    """The model of a data set's training part. Unless `config` says, a table is standardised."""
    train, labels = source.train, np.asarray(source.train.labels)
    warnings.simplefilter("ignore", LeftOutWarning)  # The notes say it.
    if config.standardize is None:
        config = dataclasses.replace(config, standardize=source.is_table)
    drawn = arguments.train_size and arguments.sample_seed is not None
    ids = train.numbers if train.ids is None and drawn else train.ids
    names = {name: getattr(source, name) for name in ("columns", "target", "id_column", "public")}
    options = vars(config) | names | {"convention": arguments.convention}
    model_type: type[Classifier | Regressor] = Classifier
    if arguments.task == "regress":
        model_type = Regressor
        del options["ties"]
    else:
        options["class_names"] = source.class_names
    if workers:
        metadata = Metadata.from_names(options)
        return sharded_model(model_type, train.inputs(), labels, workers, config, metadata, ids)
    return model_type(train.inputs(), labels, ids=ids, **options)


def load_model(model_dir: str) -> Model:
    """The newest version of an exported classifier or regressor."""
    model = saved_model.load(model_dir)
    if not isinstance(model, Model):
        raise InputError(f"{model_dir} holds an index, which has no labels; use it from Python")
    return model


def _built(arguments: Arguments, scoring: bool, config: ModelConfig) -> Job:
    phases = console.Phases()
    workers = _join_workers(arguments) if scoring and os.environ.get("TF_CONFIG") else None
    with phases.timed("read"):
        source = read_source(arguments, scoring)
    if workers:
        settings = (config, arguments.max_k, arguments.validation_size)
        labels = np.asarray(source.train.labels).tolist()
        workers.agree("labels or settings", repr((settings, labels)).encode())
    with phases.timed("index"):
        model = fit(source, config, arguments, workers)
    numbers, table = source.train.numbers, source.train.table if arguments.report else None
    return Job(
        arguments, source.name, model, numbers, source.test, source.notes, phases, workers, table
    )


def _loaded(arguments: Arguments, scoring: bool) -> Job:
    phases = console.Phases()
    if scoring and os.environ.get("TF_CONFIG"):
        raise InputError(
            "workers cannot share an export; leave out `model_dir`, or unset TF_CONFIG"
        )
    with phases.timed("load"):
        model = load_model(arguments.model_dir)
        changes = {n: getattr(arguments, n) for n in ("k", "max_distance") if arguments.given(n)}
        if changes:
            model = model.replace(config=dataclasses.replace(model.config, **changes))
    test = None
    notes: tuple[str, ...] = ()
    if scoring:
        _refuse_one_class(model.labels, cut=False)
        with phases.timed("read"):
            whole, notes = inputs.test_part_for(model, arguments)
        test, size_notes = _test_part(whole, arguments)
        notes += size_notes
    name, numbers = str(Path(arguments.model_dir)), np.arange(len(model.labels))
    return Job(arguments, name, model, numbers, test, notes, phases)


def _test_part(
    test: data.Part | None, arguments: Arguments
) -> tuple[data.Part | None, tuple[str, ...]]:
    if test is None:
        if arguments.test_size:
            raise InputError("`test_size` needs a test part; give `test_data`")
        return None, ()
    if test.labels is None and arguments.command != "audit":
        raise InputError("the test part has no labels to score; to label it, use `predict FILE`")
    return _take(test, arguments, "test_size")


def _take(part: data.Part, arguments: Arguments, flag: str) -> tuple[data.Part, tuple[str, ...]]:
    """As many examples as a size flag says, and a note if that drops whole classes."""
    if not (size := getattr(arguments, flag)):
        return part, ()
    taken = part.take(size, arguments.sample_seed)
    if part.labels is None:
        return taken, ()
    before, after = np.asarray(part.labels), np.asarray(taken.labels)
    dropped = sorted(set(before.tolist()) - set(after.tolist())) if _are_classes(before) else []
    if not dropped:
        return taken, ()
    which = "the class" if len(dropped) == 1 else f"{len(dropped):,} classes:"
    advice = "; `sample_seed=0` draws at random" if arguments.sample_seed is None else ""
    return taken, (f"`{flag}` leaves out {which} {text.listed([*map(str, dropped)])}{advice}.",)


def _are_classes(labels: np.ndarray) -> bool:
    return labels.dtype.kind != "f"


def _refuse_one_class(labels: np.ndarray, cut: bool) -> None:
    if _are_classes(labels) and (labels == labels[0]).all():
        fix = "give a larger `train_size`, or `sample_seed=0` to draw it at random"
        raise InputError(
            f"every training example has the class {labels[0]}, so a score would mean nothing; "
            + (fix if cut else "check the labels and `label_column`")
        )


def _join_workers(arguments: Arguments) -> Workers:
    for name in ("report", "log_dir"):
        if getattr(arguments, name):
            raise InputError(
                f"`{name}` needs the whole training set; leave it out, or unset TF_CONFIG"
            )
    return Workers(arguments.worker_timeout)


def _write_graph(model: Model, folder: str) -> None:
    """Writes the graph of an export's default signature as a TensorBoard event file."""
    signature = signatures.of(model)["serving_default"]
    model.traced_variables()
    graph = (
        tf.function(signature.function, autograph=False)
        .get_concrete_function(signature.inputs)
        .graph
    )
    with file_errors(folder):
        os.makedirs(folder, exist_ok=True)
    try:
        writer = tf.summary.create_file_writer(folder)
        with writer.as_default():
            tf.summary.graph(graph)
        writer.close()
    except tf.errors.OpError as error:
        raise InputError(f"`log_dir` cannot be written: {error.message.splitlines()[0]}") from None
