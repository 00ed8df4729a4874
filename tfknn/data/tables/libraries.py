"""Parquet, workbooks, ARFF and LIBSVM, each through a library that is imported when needed."""

import contextlib
import dataclasses
import functools
import io
import re
import shlex
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfknn._internal.frames import comparable
from tfknn._internal.text import clean, listed
from tfknn.data.tables.delimited import Content
from tfknn.data.tables.layout import Hints, Layout, Row, without_blanks
from tfknn.data.tables.table import Table
from tfknn.errors import InputError

MAX_UNPACKED_BYTES = 2 * 10**9
MAX_SPARSE_COLUMNS = 100_000


def read_parquet(path: Path, content: Content) -> Table:
    """A Parquet file."""
    import pyarrow.parquet

    with reading(path, "Parquet", pa.ArrowException, OSError):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        about = file.metadata
        stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        check_size(path, max(stored, 4 * about.num_rows * about.num_columns), MAX_UNPACKED_BYTES)
        data = file.read()
    if not len(data):
        raise InputError(f"{path} has no rows of data")
    header = list(map(clean, data.column_names))
    declared = {at for at, kind in enumerate(data.schema.types) if pa.types.is_dictionary(kind)}
    return Table(path, data, header, np.arange(1, len(data) + 1), "row", categories=declared)


def read_workbook(path: Path, content: Content, sheet: str | None, hints: Hints) -> Table:
    """The named or numbered sheet of a workbook, or else the only one that holds a table."""
    import python_calamine

    with reading(path, "a workbook", python_calamine.CalamineError, zipfile.BadZipFile):
        if content[:2] == b"PK":
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_size(path, sum(member.file_size for member in members), MAX_UNPACKED_BYTES)
            if not {"[Content_Types].xml", "mimetype"} & {member.filename for member in members}:
                raise InputError(f"{path} is a zip archive; unpack it, and give what is inside")
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        load = functools.partial(book.get_sheet_by_name, load_merged_cells=False)
        found = [name for name in names if sheet and comparable(sheet) == comparable(name)]
        found = found or [name for at, name in enumerate(names, 1) if sheet == str(at)]
        if sheet and not found:
            raise InputError(
                f"{path} has no sheet {sheet!r}; set `sheet` to one of {listed(names)}"
            )
        # A sheet of one column holds remarks.
        found = found or [name for name in names if load(name).width > 1]
        if len(found) > 1:
            choices = listed([f"`sheet={shlex.quote(name)}`" for name in found])
            raise InputError(f"{path} has several sheets with a table; pass one of {choices}")
        name = (found or names)[0]
        values = load(name).to_python(skip_empty_area=False)

    def rows() -> Iterator[Row]:
        return without_blanks(Row(at, [*map(_cell_text, row)]) for at, row in enumerate(values, 1))

    table = Layout(path, rows(), hints).collect(rows())
    notes = (f"Read the sheet {name} of {path.name}.",) if sheet or len(names) > 1 else ()
    return dataclasses.replace(table, unit="row", notes=notes + table.notes)


def _cell_text(value: object) -> str:
    """A cell as it would be typed. A sheet stores 7 as 7.0."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_arff(path: Path, text: str) -> Table:
    """Weka's format."""
    import arff

    # The library has no dates or ranges, and would cut the fraction off an `integer` such as 2.5.
    attribute = r"""(?im)^([ \t]*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)"""
    text = re.sub(attribute + r"(?:date|integer|real *\[).*", r"\1string", text)
    text = re.sub(attribute + r"(\{.*\})[ \t]*%.*", r"\1\2", text)  # Nor remarks after values.
    lines = re.split(r"\r\n?|\n", text)
    with reading(path, "ARFF", arff.ArffException, ValueError):
        file = arff.load(iter(lines))
    if not file["data"]:
        raise InputError(f"{path} has no rows of data")
    header, kinds = zip(*file["attributes"], strict=True)
    data = pa.table(dict(zip(header, zip(*file["data"], strict=True), strict=True)))
    return Table(
        path,
        data,
        list(map(clean, header)),
        _last_lines(lines, "%", len(data)),
        label=len(header) - 1,  # As in Weka.
        categories={at for at, kind in enumerate(kinds) if isinstance(kind, list)},
    )


def read_libsvm(path: Path, text: str) -> Table:
    """A sparse file, as a dense table."""
    from sklearn.datasets import load_svmlight_file

    with reading(path, "LIBSVM", ValueError, OverflowError):
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    rows, width = matrix.shape
    if width > MAX_SPARSE_COLUMNS:
        raise InputError(f"{path} has {width:,} features; the limit is {MAX_SPARSE_COLUMNS:,}")
    check_size(path, 8 * rows * width, MAX_UNPACKED_BYTES)
    dense = matrix.toarray(order="F")
    # LIBSVM counts features from 1, and scikit-learn from 0.
    features = range(0 if 0 in matrix.indices else 1, width)
    data = pa.table({"label": labels} | {f"feature {at}": dense[:, at] for at in features})
    numbers = _last_lines(text.split("\n"), "#", rows)
    return Table(path, data, data.column_names, numbers, label=0, sparse=True)


def _last_lines(lines: list[str], comment: str, count: int) -> np.ndarray:
    """The numbers of the last `count` lines that are not blank or comments."""
    numbers = [at for at, line in enumerate(lines, 1) if line.strip()[:1] not in ("", comment)]
    return np.array(numbers[-count:])


@contextlib.contextmanager
def reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Reports a library's `errors` as a fault of the file."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        cause = clean(str(error))[:200]
        raise InputError(f"cannot read {path} as {kind} ({cause}); save it again") from error


def check_size(path: Path, size: int, limit: int, state: str = " unpacked") -> None:
    """Refuses a table of more than `limit` bytes."""
    if size > limit:
        raise InputError(
            f"{path} is past the limit for a table, {limit / 1e9:g} GB{state}; "
            "use fewer rows, or save it as .npz"
        )
