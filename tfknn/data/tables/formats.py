"""Tells a table's format by its content, and reads it with that format's library."""

import bz2
import codecs
import contextlib
import dataclasses
import functools
import gzip
import io
import lzma
import math
import mimetypes
import re
import shlex
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tfknn._internal.text import clean
from tfknn.data.source import Options
from tfknn.data.tables import delimited
from tfknn.data.tables.layout import Hints, Layout, Row, without_blanks
from tfknn.data.tables.table import Table, key, listed
from tfknn.errors import InputError

MAX_FILE_BYTES = 4 * 10**9
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_SPARSE_COLUMNS = 100_000

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_JSON_OR_HTML = re.compile(rb'\s*+(\[\s*+[\[{]|\{\s*+"|<[!?]|<html|<table)', re.IGNORECASE)
_ARFF = re.compile(rb"(\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_LIBSVM = re.compile(
    rb"(\s*+#.*+|\s*+[-+.\d]++(?=\s*\n))*+\s*+[-+.\de]++([ \t]++(qid|\d++):[-+.\deE]++)++ *[\r\n#]"
)


def is_table_file(path: Path) -> bool:
    """Whether a file is text or in one of the binary formats, and is not named as a picture."""
    if re.match("image/|application/pdf", mimetypes.guess_type(path.name)[0] or ""):
        return False
    if not path.is_file() or path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return True
    with contextlib.suppress(OSError), path.open("rb") as file:
        head = file.read(1024)
        marks = (*_UNPACKERS, _PARQUET, *_WORKBOOKS, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        return head.startswith(marks) or b"\0" not in head
    return True


def read(path: Path, options: Options, hints: Hints) -> Table:
    """The table in a file of any supported format."""
    content = _content(path)
    if content.startswith(_PARQUET):
        return _parquet(path, content)
    if content.startswith(_WORKBOOKS):
        return _workbook(path, content, options.sheet, hints)
    content, encoding = _utf8(path, content, options.encoding)
    if _JSON_OR_HTML.match(content):
        raise InputError(f"{path} is JSON, XML or a web page; save the table itself as CSV")
    if _ARFF.match(content):
        table = _arff(path, content)
    elif _LIBSVM.match(content[: delimited.MAX_LINE_CHARACTERS] + b"\n"):
        table = _libsvm(path, content)
    else:
        table = delimited.read(path, content, hints)
    if encoding == "UTF-8":
        return table
    note = f"Read {path.name} as {encoding}; `encoding` takes another."
    return dataclasses.replace(table, notes=(note, *table.notes))


@contextlib.contextmanager
def _reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Reports a library's `errors` as a fault of the file."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        cause = clean(str(error))[:200]
        raise InputError(f"cannot read {path} as {kind} ({cause}); save it again") from error


def _check_size(path: Path, size: int, limit: int, state: str = " unpacked") -> None:
    if size > limit:
        raise InputError(
            f"{path} is past the limit for a table, {limit / 1e9:g} GB{state}; "
            "use fewer rows, or save it as .npz"
        )


def _content(path: Path) -> bytes:
    _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "")
    content = path.read_bytes()
    unpack = next((_UNPACKERS[mark] for mark in _UNPACKERS if content.startswith(mark)), None)
    if unpack is None:
        return content
    unpacked = io.BytesIO()
    errors = (OSError, EOFError, zlib.error, lzma.LZMAError)
    with _reading(path, "a compressed file", *errors), unpack(io.BytesIO(content)) as file:
        while unpacked.write(file.read(2**22)):
            _check_size(path, unpacked.tell(), MAX_UNPACKED_BYTES)
    return unpacked.getvalue()


def _utf8(path: Path, content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text as UTF-8 with no byte-order mark, and the name of the encoding that it had."""
    import charset_normalizer

    is_utf8 = False
    if encoding is None:
        # Its ranking is made for prose, and puts Windows-1252 first for UTF-8 with symbols.
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=[*_ENCODINGS], threshold=math.inf, preemptive_behaviour=False
        )
        possible = {name for match in matches for name in match.could_be_from_charset}
        encoding = next((_ENCODINGS[name] for name in _ENCODINGS if name in possible), None)
        is_utf8 = encoding == "UTF-8"
    try:
        if encoding and not is_utf8:
            content = content.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot read {path} as {encoding} ({error}); set `encoding`") from error
    if not encoding or content.count(b"\0", 0, 1024) > 4:
        raise InputError(
            f"{path} is not a table, or its text is not UTF-8, Windows-1252 or UTF-16; give a CSV, "
            "Parquet, .xlsx, ARFF, LIBSVM or .npz file, or name the text's `encoding`"
        )
    return content.removeprefix(codecs.BOM_UTF8), encoding


def _parquet(path: Path, content: bytes) -> Table:
    import pyarrow.parquet

    with _reading(path, "Parquet", pa.ArrowException, OSError):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        about = file.metadata
        stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        _check_size(path, max(stored, 4 * about.num_rows * about.num_columns), MAX_UNPACKED_BYTES)
        data = file.read()
    if not len(data):
        raise InputError(f"{path} has no rows of data")
    header = list(map(clean, data.column_names))
    declared = {at for at, kind in enumerate(data.schema.types) if pa.types.is_dictionary(kind)}
    return Table(path, data, header, np.arange(1, len(data) + 1), "row", categories=declared)


def _workbook(path: Path, content: bytes, sheet: str | None, hints: Hints) -> Table:
    import python_calamine

    with _reading(path, "a workbook", python_calamine.CalamineError, zipfile.BadZipFile):
        if content.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            _check_size(path, sum(member.file_size for member in members), MAX_UNPACKED_BYTES)
            if not {"[Content_Types].xml", "mimetype"} & {member.filename for member in members}:
                raise InputError(f"{path} is a zip archive; unpack it, and give what is inside")
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        load = functools.partial(book.get_sheet_by_name, load_merged_cells=False)
        found = [name for name in names if sheet and key(sheet) == key(name)]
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


def _arff(path: Path, content: bytes) -> Table:
    import arff

    # The library has no dates, and it would cut the fraction off an `integer` such as 2.5.
    attribute = r"""(?im)^([ \t]*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)"""
    text = re.sub(attribute + r"(?:date|integer)\b.*", r"\1string", content.decode())
    text = re.sub(attribute + r"(\{.*\})[ \t]*%.*", r"\1\2", text)  # Nor remarks after values.
    lines = re.split(r"\r\n?|\n", text)
    with _reading(path, "ARFF", arff.ArffException, ValueError):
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


def _libsvm(path: Path, content: bytes) -> Table:
    from sklearn.datasets import load_svmlight_file

    with _reading(path, "LIBSVM", ValueError, OverflowError):
        matrix, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    rows, width = matrix.shape
    if width > MAX_SPARSE_COLUMNS:
        raise InputError(f"{path} has {width:,} features; the limit is {MAX_SPARSE_COLUMNS:,}")
    _check_size(path, 8 * rows * width, MAX_UNPACKED_BYTES)
    dense = matrix.toarray(order="F")
    # LIBSVM counts features from 1, and scikit-learn from 0.
    features = range(0 if 0 in matrix.indices else 1, width)
    data = pa.table({"label": labels} | {f"feature {at}": dense[:, at] for at in features})
    numbers = _last_lines(content.decode().split("\n"), "#", rows)
    return Table(path, data, data.column_names, numbers, label=0, sparse=True)


def _last_lines(lines: list[str], comment: str, count: int) -> np.ndarray:
    """The numbers of the last `count` lines that are not blank or comments."""
    numbers = [at for at, line in enumerate(lines, 1) if line.strip()[:1] not in ("", comment)]
    return np.array(numbers[-count:])
