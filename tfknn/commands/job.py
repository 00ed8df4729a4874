"""What a command works on, and how that is described to the user."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfknn import data
from tfknn.commands import console, flags
from tfknn.commands.arguments import Arguments
from tfknn.model import Classifier, Model, picture_convention
from tfknn.search.sharded import Workers

_MOST_COLUMNS_SHOWN = 40


@dataclasses.dataclass
class Job:
    """A model, built or loaded, and the test part to score it on.

    Attributes:
        arguments: the command line.
        name: of the data set, or of the export.
        model: the model.
        numbers: each training example's place in its file, counted from 0.
        test: the test part, if the command scores and there is one.
        remarks: sentences about what was read.
        phases: the time that the run has taken so far.
        workers: the cluster, if TF_CONFIG names one.
        table: the training table as it was read, if a report is to show its rows.
    """

    arguments: Arguments
    name: str
    model: Model
    numbers: np.ndarray
    test: data.Part | None
    remarks: tuple[str, ...]
    phases: console.Phases
    workers: Workers | None = None
    table: Any = None

    @property
    def is_chief(self) -> bool:
        """Whether this process is the one that prints and writes."""
        return self.workers is None or self.workers.number == 0

    @property
    def notes(self) -> list[str]:
        """What was done with the data, for the user."""
        table = self.model.table
        of_columns = table.notes if table and not self.arguments.uses_export else ()
        return [flags.spell(note) for note in (*self.remarks, *of_columns)]

    @contextlib.contextmanager
    def searching(self, queries: int) -> Iterator[Callable[[int], Any]]:
        """Times a search of this many queries. Gives a function to tell how many more are done."""
        with self.phases.timed("search"), console.progress_bar(queries) as bar:
            yield bar.update

    def test_inputs(self) -> tuple[Any, Any]:
        """The test examples and their labels; both None if there are none."""
        return (None, None) if self.test is None else (self.test.inputs(), self.test.labels)

    def facts(self, k: object = None) -> list[tuple[str, str]]:
        """What was read and built, as lines for the user. `k` replaces the model's."""
        size = f"{self.name}: {len(self.numbers):,} training examples"
        size += f", {len(self.test):,} test" if self.test else ""
        size += f", sharded over {self.workers.count} workers" if self.workers else ""
        metadata = self.model.metadata
        names = metadata.columns
        shown = names if len(names) <= _MOST_COLUMNS_SHOWN else (*names[:3], "...", names[-1])
        facts = [
            ("data", size),
            ("target", ", ".join(metadata.target)),
            ("columns", f"{', '.join(shown)} ({len(names):,})" if names else ""),
            *(("note", note) for note in self.notes),
            ("model", describe(self.model, k)),
        ]
        return [(name, value) for name, value in facts if value]

    def summary(self) -> dict[str, Any]:
        """As `facts`, for JSON."""
        model, metadata = self.model, self.model.metadata
        options = dataclasses.asdict(model.config)
        if not isinstance(model, Classifier):
            del options["ties"]
        return {
            "dataset": self.name,
            "train_size": len(self.numbers),
            "target": metadata.target,
            "id_column": metadata.id_column,
            "columns": metadata.columns,
            "notes": self.notes,
            "task": model.task,
            **options,
            "convention": picture_convention(model),
            "seconds": self.phases.seconds,
        }


def describe(model: Model, k: object = None) -> str:
    """A model's settings on one line. `k` replaces the model's."""
    words = [f"k={k or model.k}", f"{model.metric} distance", f"{model.weights} weights"]
    if isinstance(model, Classifier):
        words.append(f"ties to the {model.config.ties}")
    for name, value in model.config.changes().items():
        if name not in ("k", "metric", "weights", "ties") and value is not False:
            words.append(name if value is True else f"{name}={value:g}")
    return ", ".join(words)
