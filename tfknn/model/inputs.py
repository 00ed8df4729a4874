"""Brings examples and queries, which may be tables, to rows of numbers."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfknn._internal import frames, text
from tfknn._internal.batches import Data, batches
from tfknn._internal.pixels import are_images, image_shape
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features import Columns
from tfknn.features.column_kinds import fit_columns
from tfknn.model.metadata import Metadata


def fit_table(
    examples: Data, labels: Any, config: ModelConfig, metadata: Metadata
) -> tuple[Columns | None, ModelConfig, Metadata]:
    """The step for a table's columns, and the options and names that follow from the table.

    Arrays and tables of pixels need no such step.
    """
    table = None
    if frames.is_table(examples):
        table = None if _holds_pixels(examples) else fit_columns(examples)
        names = table.names if table else tuple(frames.column_names(examples))
        metadata = dataclasses.replace(metadata, columns=names)
    if config.standardize is None:
        # A category's weight in the distance means something only beside unit variances.
        config = dataclasses.replace(config, standardize=bool(table and table.categories))
    if not metadata.target:
        metadata = dataclasses.replace(metadata, target=_names_of(labels))
    return table, config, metadata


def encode(data: Data, table: Columns | None, names: Sequence[str]) -> Data:
    """Examples or queries as numbers. A table's columns go by name, and an array's by place."""
    if frames.is_table(data):
        if table is None:
            return _as_array(data, names)
        return table.encode(data) if tf.executing_eagerly() else table.encode_tensors(data)
    if table is None or not table.fills:
        return data
    if table.categories:
        raise InputError(
            "this model has text columns, so it takes a DataFrame or a dict with the columns "
            + text.listed(table.names)
        )
    return _filled(data, table) if tf.executing_eagerly() else table.fill(data)


def _filled(data: Data, table: Columns) -> Iterator[np.ndarray]:
    for batch in batches(data, "queries"):
        yield table.fill(batch).numpy() if np.isnan(batch).any() else batch


def _holds_pixels(table: Any) -> bool:
    if image_shape([len(frames.column_names(table))]) is None:
        return False
    numeric = all(map(frames.holds_numbers, frames.columns(table).values()))
    return numeric and are_images(_as_array(table, ()))


def _as_array(table: Any, names: Sequence[str]) -> np.ndarray:
    columns = frames.columns(table, names or None)
    return np.array([frames.as_numbers(cells, name) for name, cells in columns.items()]).T


def _names_of(labels: Any) -> tuple[str, ...]:
    """The names that a Series or a DataFrame of labels has."""
    if frames.is_table(labels):
        return tuple(frames.column_names(labels))
    name = getattr(labels, "name", None) if hasattr(labels, "to_frame") else None
    return (name,) if isinstance(name, str) and name else ()
