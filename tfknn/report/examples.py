"""Shows examples as pictures or as rows of values, with the ids that find them in their files."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfknn import pictures
from tfknn._internal import frames, readable, text
from tfknn._internal.batches import batches
from tfknn._internal.pixels import image_shape
from tfknn.model import Classifier, Model, inputs
from tfknn.pictures.thumbnails import Levels

_MOST_NAMED_COLUMNS = 40
_MOST_UNNAMED_COLUMNS = 8
_SAMPLE_ELEMENTS = 2**20
_VALUE_DIGITS = 10


@dataclasses.dataclass(frozen=True)
class Rows:
    """The examples of a training or test set.

    Attributes:
        ids: `[rows]` integers or text.
        id_name: what the ids are: a column's name, "line" or "file". None for numbers from 0.
        read: gives the examples at some positions, as an array or as a table.
    """

    ids: np.ndarray
    id_name: str | None
    read: Callable[[np.ndarray], Any]

    def select(self, positions: Any) -> "Rows":
        """Only the examples at these positions."""
        return Rows(self.ids[positions], self.id_name, lambda some: self.read(positions[some]))

    def name(self, position: int) -> str:
        """An example's id with what it is, as "line 12". Text speaks for itself."""
        if text.is_text(self.ids):
            return str(self.ids[position])
        return f"{self.id_name} {self.ids[position]}" if self.id_name else f"#{self.ids[position]}"


class Example(NamedTuple):
    """What the `examples` macro of parts.html shows of one example.

    Attributes:
        name: its id.
        labels: its class, or each of its targets.
        distance: from the example that it stands beside.
        picture: a `data:` URL, if it is an image.
        values: one for each of the viewer's `columns`; None where it is missing.
    """

    name: str
    labels: list[str]
    distance: float | None
    picture: str | None
    values: list[str | None]


class Viewer:
    """Decides once how a model's examples are shown.

    Attributes:
        label_names: the names of the label's column, or of each target.
        columns: the names of the columns whose values are shown.
        column_count: how many columns there are.
        shows_pictures: whether the examples are images.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._levels = model, _levels(model)
        self.label_names, self.column_count = _label_names(model), model.examples.columns
        self.columns = list(model.metadata.columns[:_MOST_NAMED_COLUMNS])
        self.shows_pictures = self._levels is not None
        # Flat rows that merely look like pictures keep their values too.
        if self._levels and (model.examples.pixels or len(model.examples.shape) > 1):
            self.columns = []
        elif not self.columns:
            count = min(self.column_count, _MOST_UNNAMED_COLUMNS)
            self.columns = [f"value {place + 1}" for place in range(count)]

    def show(
        self, rows: Rows, positions: Any, labels: np.ndarray, distances: Any = None
    ) -> list[Example]:
        """The examples at some positions of `rows`, given a label and a distance for each."""
        positions = np.asarray(positions, np.intp)
        if not len(positions):
            return []
        found = rows.read(positions)
        return list(
            map(
                Example,
                map(rows.name, positions),
                map(self.labels, labels),
                [None] * len(positions) if distances is None else distances,
                self._pictures(found, self._levels) if self._levels else [None] * len(positions),
                self._values(found) if self.columns else [[]] * len(positions),
            )
        )

    def labels(self, label: Any) -> list[str]:
        """The name of a class, or each target's value."""
        if isinstance(self._model, Classifier):
            return [self._model.class_name(label)]
        return [readable.number(value) for value in np.ravel(label)]

    def _pictures(self, found: Any, levels: Levels) -> list[str]:
        model = self._model
        encoded = batches(inputs.encode(found, model.table, model.metadata.columns), "examples")
        images = np.concatenate(list(encoded)).reshape(-1, *model.examples.shape)
        return [pictures.thumbnail(image, levels) for image in images]

    def _values(self, found: Any) -> list[list[str | None]]:
        table = self._model.table
        columns: Sequence[Sequence[Any]]
        if frames.is_table(found):
            names = self.columns if self._model.metadata.columns else None
            columns = [cells.to_pylist() for cells in frames.columns(found, names).values()]
        else:
            found = found.reshape(len(found), -1)
            columns = list(table.decode(found).values()) if table else found.T
        return [list(map(_cell, row)) for row in zip(*columns[: len(self.columns)], strict=True)]


def _cell(value: Any) -> str | None:
    if isinstance(value, float | np.floating):
        digits = min(np.finfo(type(value)).precision, _VALUE_DIGITS)
        return None if math.isnan(value) else readable.number(float(value), digits)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return readable.number(float(value))
    return None if value in (None, "") else str(value)


def _levels(model: Model) -> Levels | None:
    """The values of black and white, if the examples are images."""
    examples = model.examples
    if image_shape(examples.shape) is None or (model.table and model.table.categories):
        return None
    if examples.pixels and examples.array().max() >= 128:
        return 0, 255
    count = min(examples.count, math.ceil(_SAMPLE_ELEMENTS / examples.columns))
    return pictures.picture_levels(examples.read(np.linspace(0, examples.count - 1, count)))


def _label_names(model: Model) -> list[str]:
    count = model.labels[:1].size
    if len(model.metadata.target) == count:
        return list(model.metadata.target)
    if isinstance(model, Classifier):
        return ["label"]
    return [f"target {number + 1}" for number in range(count)] if count > 1 else ["target"]
