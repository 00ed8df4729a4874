"""What a model is made of, and how each part follows from those before it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from tfknn._internal.examples import Examples
from tfknn._internal.ids import Ids
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features import Columns, Features
from tfknn.model.metadata import Metadata
from tfknn.search import Index


@dataclasses.dataclass(frozen=True, eq=False)
class Parts:
    """A model's state. Features and an index that are None are fitted when a model is made."""

    config: ModelConfig
    metadata: Metadata
    table: Columns | None
    examples: Examples
    labels: np.ndarray
    ids: Ids
    features: Features | None = None
    index: Any = None  # An `Index`, or what wraps one.

    @property
    def categories(self) -> int:
        """How many of the last columns hold category codes."""
        return len(self.table.categories) if self.table else 0

    def completed(self, classes: np.ndarray) -> Self:
        """These parts with those that are missing. `classes` has each row's class number."""
        parts, names = self, self.metadata.columns
        if names and len(names) != self.examples.columns:
            raise InputError(f"there are {self.examples.columns} columns but {len(names)} names")
        if names and not self.table and not self.examples.pixels:
            parts = dataclasses.replace(parts, table=Columns(names))
        if self.config.steps and not self.features:
            parts = dataclasses.replace(parts, features=parts.fit_features(classes))
        if self.index is None:
            parts = dataclasses.replace(parts, index=parts.build_index(self.ids))
        return parts

    def fit_features(self, classes: np.ndarray, rows: np.ndarray | None = None) -> Features:
        """The chosen steps, fitted to these rows or to all."""
        layout = (self.config, self.examples, self.categories)
        classes = classes if rows is None else classes[rows]
        return Features.fit(*layout, lambda: self.examples.chunks(rows), classes)

    def build_index(self, ids: Ids | None) -> Index:
        """An index of the examples' features or, with no steps, of the examples themselves."""
        points = self.examples
        if features := self.features:
            points = Examples((features(_flat(rows)) for rows in points.chunks()), False)
        config = self.config
        return Index(points, config.metric, p=config.p, ids=ids, categories=self.categories)

    def with_rows(
        self, batches: Sequence[np.ndarray], labels: np.ndarray, ids: Any, refit: bool
    ) -> Self:
        """The parts after `Model.add`, for checked `[rows, columns]` batches."""
        rows = (batch.reshape(-1, *self.examples.shape) for batch in batches)
        changed = dataclasses.replace(
            self,
            metadata=self.metadata.with_added_rows(),
            labels=np.concatenate([self.labels, labels]),
            ids=self.ids.extended(ids, len(labels)),
        )
        points = map(self.features, batches) if self.features else rows
        return changed._updated(
            lambda: self.examples.joined(rows), lambda: self.index.add(points, ids), refit
        )

    def without_rows(self, ids: Any, refit: bool) -> Self:
        """The parts after `Model.remove`."""
        rows = self.ids.rows_of(ids)
        labels = np.delete(self.labels, rows, axis=0)
        changed = dataclasses.replace(self, labels=labels, ids=self.ids.without(rows))
        if refit and self.table and self.categories:
            # A category that no row has any more would leave a trace of the removed rows.
            kept = np.delete(self.examples.array(), rows, axis=0)
            table, recoded = self.table.restricted(kept)
            if table.categories != self.table.categories:
                examples = Examples(recoded, False)
                return dataclasses.replace(
                    changed, table=table, examples=examples, features=None, index=None
                )
        return changed._updated(
            lambda: self.examples.without(rows),
            lambda: self.index.remove(self.ids.values[rows]),
            refit,
        )

    def _updated(
        self, examples: Callable[[], Examples], index: Callable[[], Index], refit: bool
    ) -> Self:
        if not self.features:  # The index holds the examples.
            changed = index()
            return dataclasses.replace(self, examples=changed.examples, index=changed)
        if refit and any(self.features.fitted.values()):
            return dataclasses.replace(self, examples=examples(), features=None, index=None)
        return dataclasses.replace(self, examples=examples(), index=index())


def _flat(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(len(rows), -1)
