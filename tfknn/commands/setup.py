"""Reads the data set and builds the model that the flags describe."""

import dataclasses
import math
import os
from typing import Any

import numpy as np

from tfknn import data
from tfknn._internal.examples import Examples
from tfknn._internal.memory import require_memory
from tfknn.commands import console, settings
from tfknn.commands.settings import FLAGS
from tfknn.errors import InputError
from tfknn.model import Classifier, Model, Regressor
from tfknn.search import Index, check_k
from tfknn.search.sharded import ShardedIndex, Workers

# The widest column's spread against the median column's.
_UNEVEN_SPREAD = 8


@dataclasses.dataclass
class Setup:
    """A data set and the model of its training part."""

    source: data.Source
    model: Model
    phases: console.Phases
    workers: Workers | None

    @property
    def is_chief(self) -> bool:
        """Whether this process is the one that prints and writes."""
        return self.workers is None or self.workers.number == 0

    def facts(self, k: object = None) -> list[tuple[str, str]]:
        """What was read and built, as lines for the user."""
        source = self.source
        size = f"{source.name}: {len(source.train):,} training examples"
        size += f", {len(source.test):,} test" if source.test else ""
        size += f", sharded over {self.workers.count} workers" if self.workers else ""
        facts = [("data", size), *(("note", note) for note in self.notes())]
        if source.columns:
            names = source.columns
            shown = names if len(names) <= 40 else (*names[:3], "...", names[-1])
            facts += [("target", ", ".join(source.target))]
            facts += [("columns", f"{', '.join(shown)} ({len(names)})")]
        return [*facts, ("model", describe(self.model, k))]

    def summary(self) -> dict[str, Any]:
        """As `facts`, for JSON."""
        return {
            "dataset": self.source.name,
            "train_size": len(self.source.train),
            "target": self.source.target,
            "columns": self.source.columns,
            "notes": self.notes(),
            "task": self.model.task,
            **settings.model_options(),
            "convention": self.model.convention,
            "seconds": self.phases.seconds,
        }

    def notes(self) -> list[str]:
        """What the user should know about the data."""
        examples = self.model.examples
        if examples.pixels or len(examples.shape) > 1 or self.model.features:
            return list(self.source.notes)
        rows = np.linspace(0, examples.count - 1, min(examples.count, 2000)).astype(int)
        spreads = examples.read(rows).std(axis=0, dtype=np.float64)
        typical = np.quantile(spreads[spreads > 0], 0.5, method="lower") if spreads.any() else 1
        if (ratio := spreads.max() / typical) < _UNEVEN_SPREAD:
            return list(self.source.notes)
        widest = int(spreads.argmax())
        name = self.source.columns[widest] if self.source.columns else f"feature {widest + 1}"
        advice = f"{name} spreads {ratio:,.0f} times as widely as the median column"
        return [*self.source.notes, f"{advice}, and so rules the distance; try --standardize."]


def build(scoring: bool = False) -> Setup:
    """Builds from the flags. Only the commands that score can share the work between machines."""
    phases = console.Phases()
    workers = _join_workers() if scoring and os.environ.get("TF_CONFIG") else None
    with phases.timed("read"):
        source = _read_source(scoring)
        check_k(FLAGS.k, len(source.train))
        held, options = source.train, settings.model_options()
        if workers:
            if len(held) < workers.count:
                raise InputError(f"{workers.count} workers cannot share {len(held)} examples")
            run = (options, FLAGS.max_k, FLAGS.validation_size, np.asarray(held.labels).tolist())
            workers.agree("labels or settings", repr(run).encode())
            held = held.shard(workers.number, workers.count)
            options["index_type"] = lambda *given: ShardedIndex(Index(*given), workers)
        require_memory(len(held) * math.prod(held.shape) * held.dtype.itemsize, "the training set")
        examples = Examples(held.examples())
    options |= {"columns": source.columns, "target": source.target, "public": source.public}
    with phases.timed("index"):
        labels = source.train.labels
        if FLAGS.task == "regress":
            model: Model = Regressor(examples, labels, **options)
        else:
            model = Classifier(examples, labels, class_names=source.class_names, **options)
    return Setup(source, model, phases, workers)


def describe(model: Model, k: object = None) -> str:
    """A model's settings on one line."""
    words = [f"k={k or model.k}", f"{model.metric} distance", f"{model.weights} weights"]
    if isinstance(model, Classifier):
        words.append(f"ties to the {model.ties}")
    for name in model.feature_options.chosen():
        value = getattr(model.feature_options, name)
        words.append(name if value is True else f"{name}={value}")
    return ", ".join(words)


def _read_source(scoring: bool) -> data.Source:
    source = data.load(FLAGS.dataset, settings.data_options())
    train, test = source.train, source.test if scoring else None
    if FLAGS.train_size:
        train = train.take(FLAGS.train_size, FLAGS.sample_seed)
    if FLAGS.test_size and scoring:
        if test is None:
            raise InputError("--test_size needs a test part; give --test_data")
        test = test.take(FLAGS.test_size, FLAGS.sample_seed)
    if test is not None and test.labels is None:
        raise InputError("the test part has no labels to score; to label it, use `predict FILE`")
    return dataclasses.replace(source, train=train, test=test)


def _join_workers() -> Workers:
    if needy := settings.feature_options().fitted + ["report"] * bool(FLAGS.report):
        raise InputError(
            f"--{needy[0]} needs the whole training set; leave it out, or unset TF_CONFIG"
        )
    return Workers(FLAGS.worker_timeout)
