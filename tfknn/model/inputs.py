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
    examples: Data, labels: Any, ids: Any, config: ModelConfig, metadata: Metadata
) -> tuple[Columns | None, ModelConfig, Metadata]:
    """The step for a table's columns, and the options and names that follow from the table.

    Arrays and tables of pixels need no such step.
    """
    table, named_labels, named_ids = None, _named(labels), _named(ids)
    names = metadata.columns
    if frames.is_table(examples):
        roles = _copies(examples, named_ids, "the ids") | _copies(
            examples, named_labels, "the label"
        )
        table = None if _holds_pixels(examples) else fit_columns(examples, roles)
        names = table.names if table else tuple(frames.column_names(examples))
    if config.standardize is None:
        # A category's weight in the distance means something only beside unit variances.
        config = dataclasses.replace(config, standardize=bool(table and table.categories))
    target = metadata.target or tuple(named_labels)
    id_column = metadata.id_column or next(iter(named_ids), None)
    named = dataclasses.replace(metadata, columns=names, target=target, id_column=id_column)
    return table, config, named


def encode(data: Data, table: Columns | None, names: Sequence[str]) -> Data:
    """Examples or queries as numbers. A table's columns go by name, and an array's by place."""
    if frames.is_table(data):
        if table is None:
            return frames.as_array(data, names)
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
    return numeric and are_images(frames.as_array(table, frames.column_names(table)))


def _named(values: Any) -> dict[str, Any]:
    """The columns of a Series or a DataFrame of labels or ids, by name."""
    if frames.is_table(values):
        return frames.columns(values)
    name = getattr(values, "name", None) if hasattr(values, "to_frame") else None
    return frames.columns({name: values}) if isinstance(name, str) and name else {}


def _copies(table: Any, named: dict[str, Any], role: str) -> dict[str, str]:
    """The columns of `table` that are also among `named`, as when a label was left in."""
    shared = frames.columns(table, [name for name in frames.column_names(table) if name in named])
    return {name: role for name, cells in shared.items() if cells.equals(named[name])}
