"""A model as the page shows it: its facts, its kind of input, and its answers in words."""

import base64
import dataclasses
import io
import math
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from tfknn import pictures
from tfknn._internal import readable
from tfknn.errors import InputError
from tfknn.model import picture_convention
from tfknn.report import Viewer
from tfknn.search import Index
from tfknn.serving import limits
from tfknn.serving.page.form import Form, is_missing
from tfknn.serving.signature import DEFAULT, Arrays, Signature

_MOST_VOTES = 10
_MOST_NEIGHBORS = 30
_MOST_COLUMNS = 300
_SAMPLE_ROWS = 5000
_PREVIEW_SIZE = (560, 560)


@dataclasses.dataclass(frozen=True)
class Query:
    """A call of one row, and what the page shows of that row."""

    signature: Signature
    inputs: Arrays
    shown: dict[str, Any]


class View:
    """Nothing from the training rows is given out unless they are public or `show_examples`."""

    def __init__(
        self, model: Any, signatures: Mapping[str, Signature], show_examples: bool
    ) -> None:
        self._model, self._signatures = model, signatures
        self._predicts = not isinstance(model, Index)
        self._viewer = Viewer(model) if self._predicts else None
        self._table = model.table if self._predicts else None
        self._convention = picture_convention(model) if self._predicts else None
        self._private = not (show_examples or (self._predicts and model.metadata.public))
        self.form = self._build_form()

    def describe(self) -> dict[str, Any]:
        """The facts for the header, and the kind of input to offer."""
        model = self._model
        facts = [f"{model.examples.count:,} examples", f"{model.metric} distance"]
        facts += [f"k = {model.k}"] if self._predicts else []
        if self._convention:
            offer = {"pictures": {"max_bytes": limits.MAX_BODY_BYTES}}
        else:
            offer = {"row": self.form.describe()}
        return {"facts": facts, "predicts": self._predicts} | offer

    def read_picture(self, file: BinaryIO, with_preview: bool) -> Query:
        """A picture file, brought to the form of the training images."""
        if not self._convention:
            raise InputError("this model was not built from images; give it a row of values")
        image = pictures.open_picture(file)
        example = pictures.to_example(image, self._model.examples.shape, self._convention)
        shown = {"seen": pictures.thumbnail(example)}
        if with_preview:
            image.thumbnail(_PREVIEW_SIZE)
            pictures.flatten(image).save(preview := io.BytesIO(), "PNG", compress_level=1)
            shown["preview"] = _data_url(preview.getvalue())
        return self._array_query(example, shown)

    def read_row(self, entered: Any) -> Query:
        """What was entered in the form."""
        row = self.form.read(entered)
        values = [(name, _exact(value)) for name, value in row.items()]
        shown = {"values": values, "notes": self.form.notes(row)}
        keyed = next((each for each in self._signatures.values() if each.keyed), None)
        if keyed is None:
            return self._array_query(np.array(list(row.values())), shown)
        return Query(keyed, {n: np.array([row[n]], t) for n, t in keyed.dtypes.items()}, shown)

    def answer(self, query: Query, outputs: Arrays) -> dict[str, Any]:
        """A query's prediction, votes and neighbours."""
        row = {name: array[0] for name, array in outputs.items()}
        known, notes = bool(row.get("known", True)), list(query.shown.get("notes", ()))
        results = self._results(row)
        if not known:
            results = [{"name": "", "value": "none of these"}]
            limit = readable.number(self._model.config.max_distance)
            notes.insert(0, f"No training example is within a distance of {limit}.")
        if not self._private and len(query.shown.get("values", ())) > _MOST_COLUMNS:
            notes.append(f"The table shows the first {_MOST_COLUMNS} columns.")
        return query.shown | {
            "known": known,
            "results": results,
            "votes": self._votes(row["probabilities"]) if known and "probabilities" in row else [],
            "notes": notes,
            "k": len(row["neighbor_indices"]),
            "neighbors": self._neighbors(row),
            "examples_shown": not self._private,
            "label_names": self._viewer.label_names if self._viewer else [],
            "id_name": self._id_name(row),
        }

    def _build_form(self) -> Form:
        examples, table = self._model.examples, self._table
        if table is None:
            names = self._model.metadata.columns if self._predicts else ()
            return Form(names, examples.columns, {}, {}, False, self._private)
        rows = np.arange(0, examples.count, math.ceil(examples.count / _SAMPLE_ROWS))
        sample = table.decode(examples.read(rows)) if table.categories else {}
        nullable = bool(table.fills)
        return Form(
            table.names, len(table.names), table.categories, sample, nullable, self._private
        )

    def _array_query(self, example: np.ndarray, shown: dict[str, Any]) -> Query:
        signature = self._signatures[DEFAULT]
        with np.errstate(over="ignore"):  # The model refuses what has become infinite.
            batch = example.reshape(1, -1).astype(signature.dtypes["inputs"])
        return Query(signature, {"inputs": batch}, shown)

    def _results(self, row: Arrays) -> list[dict[str, str]]:
        if self._viewer is None:
            return []
        if "value" in row:
            values = [readable.number(value) for value in np.ravel(row["value"]).tolist()]
        else:
            label = row["label"]
            values = self._viewer.labels(label.decode() if isinstance(label, bytes) else label)
        # A lone result needs no made-up name.
        named = self._model.metadata.target or len(values) > 1
        names = self._viewer.label_names if named else [""]
        return [{"name": name, "value": value} for name, value in zip(names, values, strict=True)]

    def _id_name(self, row: Arrays) -> str:
        if self._private or "neighbor_ids" not in row:
            return "example"
        return (self._predicts and self._model.metadata.id_column) or "id"

    def _votes(self, shares: np.ndarray) -> list[dict[str, Any]]:
        leaders = [i for i in np.argsort(-shares, kind="stable")[:_MOST_VOTES] if shares[i]]
        names = [self._model.class_name(label) for label in self._model.classes[leaders].tolist()]
        return [
            {"name": n, "share": s} for n, s in zip(names, shares[leaders].tolist(), strict=True)
        ]

    def _neighbors(self, row: Arrays) -> list[dict[str, Any]]:
        model, indices = self._model, row["neighbor_indices"][:_MOST_NEIGHBORS]
        neighbors = [
            {"index": index, "distance": readable.number(distance, 4)}
            for index, distance in zip(indices.tolist(), row["neighbor_distances"], strict=False)
        ]
        if self._private:
            return neighbors
        for neighbor, example in zip(neighbors, model.examples.read(indices), strict=True):
            index = neighbor["index"]
            if "neighbor_ids" in row:
                neighbor["id"] = str(model.ids[index])
            if self._viewer:
                neighbor["labels"] = self._viewer.labels(model.labels[index])
            if self._convention:
                neighbor["picture"] = pictures.thumbnail(example)
            else:
                neighbor["values"] = self._values(example.ravel())
        return neighbors

    def _values(self, example: np.ndarray) -> list[str]:
        values = example.tolist()
        if self._table is not None:
            values = [value for [value] in self._table.decode(example[None]).values()]
        # float32 holds 7 digits, and more would show its rounding.
        digits = 10 if example.dtype == np.float64 else 7
        shown = values[:_MOST_COLUMNS]
        return [v if isinstance(v, str) else readable.number(v, digits) for v in shown]


def _exact(value: float | str) -> str:
    """A value as a field would hold it."""
    if is_missing(value):
        return ""
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
