"""What `predict` found, as text, JSON, a CSV file or a Kaggle submission."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn import data
from tfknn._internal import text
from tfknn.commands import console
from tfknn.commands.job import Job
from tfknn.commands.outputs import Columns, spread
from tfknn.model import Classifier

_NEIGHBORS_SHOWN = 5


class Predictions:
    """A column for each thing that is known of the queries, in the order of their files.

    Attributes:
        outputs: the names of the model's outputs that `extend` needs.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._model = job, job.model
        self.outputs = [name for name in job.model.output_names if name != "probabilities"]
        self._places: dict[str, list[Any]] = {"source": [], "row": [], "id": []}
        self._answers: dict[str, list[np.ndarray]] = collections.defaultdict(list)
        self._id_columns: set[str | None] = set()

    def __len__(self) -> int:
        return len(self._places["source"])

    def extend(
        self,
        paths: Sequence[Path],
        part: data.Part,
        answers: Sequence[dict[str, tf.Tensor]],
        numbered: bool,
    ) -> None:
        """Adds the model's answers for the `numbered` rows of one file, or for some pictures."""
        nothing = [None] * len(part)
        self._places["source"] += [str(path) for path in paths] * (len(part) if numbered else 1)
        self._places["row"] += (part.numbers + 1).tolist() if numbered else nothing
        self._places["id"] += nothing if part.ids is None else part.ids.tolist()
        self._id_columns.add(part.id_column)
        for name in self.outputs:
            self._answers[name] += (text.to_numpy(answer[name]) for answer in answers)

    def as_json(self) -> list[dict[str, Any]]:
        """One object for each query. It lacks `row` or `id` where the query has none."""
        if not len(self):
            return []
        columns = self._places | {name: self._output(name).tolist() for name in self.outputs}
        columns |= {"name": self._names()} if "label" in columns else {"label": columns["value"]}
        found = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        for name in ("row", "id"):
            for each in found:
                if each[name] is None:
                    del each[name]
        return found

    def as_columns(self) -> Columns:
        """The CSV file. `known` and the ids come last, where there are any."""
        places, prediction = self._places, self.outputs[0]
        columns: Columns = [("source", places["source"]), ("row", places["row"])]
        columns += spread(prediction, self._output(prediction), self._model.metadata.target)
        if "label" in self.outputs:
            columns += [("name", self._names()), *spread("vote_share", self._output("vote_share"))]
        columns += _numbered("neighbor", self._output("neighbor_indices"))
        if "known" in self.outputs:
            columns += spread("known", self._output("known"))
        if any(id_ is not None for id_ in places["id"]):
            columns.append(("id", places["id"]))
        if "neighbor_ids" in self.outputs:
            columns += _numbered("neighbor_id", self._output("neighbor_ids"))
        return columns

    def as_submission(self) -> Columns:
        """The files' own ids and the model's label names or, with no ids, MNIST's ImageId,Label."""
        target = self._model.metadata.target
        columns = spread("Label", self._output(self.outputs[0]), target)
        if not self._id_column:
            return [("ImageId", range(1, len(self) + 1)), *columns]
        if len(target) == len(columns):
            columns = [(name, cells) for name, (_, cells) in zip(target, columns, strict=True)]
        return [(self._id_column, self._places["id"]), *columns]

    def print(self, written_to: str | None) -> None:
        """Prints a line for each query or, if they were written to a file, their number."""
        if written_to:
            console.print_facts([("predicted", f"{len(self):,} examples, for {written_to}")])
        else:
            columns = self._as_text()
            print()
            console.print_table(
                [name for name, _ in columns],
                zip(*(cells for _, cells in columns), strict=True),
                text=range(len(columns)),
            )
        if "known" in self.outputs:
            unknown = int(np.sum(~self._output("known")))
            console.print_unknown(unknown, len(self), self._model.config.max_distance)

    def _as_text(self) -> Columns:
        places = zip(self._places["source"], self._places["row"], strict=True)
        columns: Columns = [
            ("source", [f"{file} row {row}" if row else file for file, row in places])
        ]
        if self._id_column:
            columns.append((self._id_column, self._places["id"]))
        found = self._output(self.outputs[0])
        if "label" in self.outputs:
            shares = [f"{share:.0%}" for share in self._output("vote_share").tolist()]
            answers = [("label", found.tolist()), ("class", self._names()), ("votes", shares)]
        else:
            answers = [("value", [console.quantities(value) for value in found.tolist()])]
        if "known" in self.outputs:
            for row in np.flatnonzero(~self._output("known")):
                for number, (_, cells) in enumerate(answers):
                    cells[row] = "" if number else "unknown"
        names = "neighbor_ids" if "neighbor_ids" in self.outputs else "neighbor_indices"
        pairs = (
            self._output(n)[:, :_NEIGHBORS_SHOWN].tolist() for n in (names, "neighbor_distances")
        )
        nearest = [" ".join(map("{} ({:.5g})".format, *row)) for row in zip(*pairs, strict=True)]
        return [*columns, *answers, ("nearest examples (distance)", nearest)]

    @property
    def _id_column(self) -> str | None:
        """The name of the id column, if all the files have the same one."""
        return next(iter(self._id_columns)) if len(self._id_columns) == 1 else None

    def _output(self, name: str) -> np.ndarray:
        joined = np.concatenate(self._answers[name])
        return self._job.numbers[joined] if name == "neighbor_indices" else joined

    def _names(self) -> list[str]:
        assert isinstance(self._model, Classifier)
        labels = self._output("label").tolist()
        names = {label: self._model.class_name(label) for label in set(labels)}
        return [names[label] for label in labels]


def _numbered(name: str, neighbors: np.ndarray) -> Columns:
    return [(f"{name}_{number}", cells) for number, cells in enumerate(neighbors.T.tolist(), 1)]
