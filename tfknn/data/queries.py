"""Files of examples to predict for: tables, .npy and IDX."""

import math
from collections.abc import Collection
from pathlib import Path

from tfknn._internal.files import file_errors
from tfknn.data import arrays, idx, tables
from tfknn.data.part import Part, same_layout
from tfknn.data.source import Options
from tfknn.errors import InputError


def is_query_file(path: str | Path) -> bool:
    """Whether `read_queries` is the reader for a file of this name."""
    path = Path(path)
    known = path.suffix.lower() in (".npy", *tables.SUFFIXES) or idx.is_idx_name(path)
    return known and not path.is_dir()


def read_queries(
    path: str | Path,
    shape: tuple[int, ...],
    columns: tuple[str, ...],
    target: tuple[str, ...],
    options: Options,
    *,
    categories: Collection[str] = (),
    id_column: str | None = None,
) -> Part:
    """The queries for a model of the `Source` that had this shape, columns and target."""
    path, shape = Path(path), tuple(shape)
    with file_errors(path):
        if path.suffix.lower() == ".npy":
            queries = arrays.read_npy(path)
        elif path.suffix.lower() in tables.SUFFIXES:
            queries = tables.read_queries(path, math.prod(shape), columns, target, options)
        else:
            queries = idx.Images.open(path)[:]
    if not (same_layout(queries.shape[1:], shape) or same_layout(queries.shape, shape)):
        raise InputError(
            f"{path} has the shape {queries.shape}, but the model takes examples of shape {shape}; "
            "give one such example, or several along a first axis"
        )
    return Part.from_arrays(queries.reshape(-1, *shape))
