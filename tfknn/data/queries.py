"""Files of examples to predict for: tables, .npy and IDX."""

from pathlib import Path

from tfknn._internal.files import file_errors
from tfknn.data import arrays, idx, tables
from tfknn.data.part import Part, same_layout
from tfknn.data.source import Options, Schema
from tfknn.errors import InputError


def is_query_file(path: str | Path) -> bool:
    """Whether `read_queries` is the reader for this file. It is not for pictures or folders."""
    path = Path(path)
    is_array = path.suffix.lower() == ".npy" or idx.is_idx_name(path)
    return not path.is_dir() and (is_array or tables.is_table_file(path))


def read_queries(path: str | Path, schema: Schema, options: Options) -> Part:
    """Reads the queries for a model.

    Args:
        path: a table, an .npy file or an IDX file of images.
        schema: that of the model's training data.
        options: how to read the file.

    Returns:
        Every row of the file, with labels if all rows have one. Its `inputs()` go to the model.

    Raises:
        InputError: if the file cannot be read, or does not fit the model.
    """
    path, shape = Path(path), schema.shape
    with file_errors(path):
        if path.suffix.lower() == ".npy":
            queries = arrays.read_npy(path)
        elif idx.is_idx_name(path):
            queries = idx.Images.open(path)[:]
        else:
            part = tables.read_test(path, schema, options, every_row=True).train
            return part if part.table is not None else part.reshape(shape)
    if not (same_layout(queries.shape[1:], shape) or same_layout(queries.shape, shape)):
        raise InputError(
            f"{path} has the shape {queries.shape}, but the model takes examples of shape {shape}; "
            "give one such example, or several along a first axis"
        )
    return Part.from_arrays(queries.reshape(-1, *shape))
