"""Tells a table's format by its content, and hands it to that format's reader."""

import bz2
import codecs
import contextlib
import dataclasses
import gzip
import io
import lzma
import math
import mimetypes
import mmap
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfknn.data.source import Options
from tfknn.data.tables import delimited, libraries
from tfknn.data.tables.delimited import Content
from tfknn.data.tables.layout import Hints
from tfknn.data.tables.table import Table
from tfknn.errors import InputError

MAX_FILE_BYTES = 4 * 10**9

_SAMPLE_BYTES = 20 * 10**6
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
    if content[:4] == _PARQUET:
        return libraries.read_parquet(path, content)
    if content[:4] in _WORKBOOKS:
        return libraries.read_workbook(path, content, options.sheet, hints)
    encoding = options.encoding or _encoding(path, content)
    try:
        text = content if encoding == "UTF-8" else str(content, encoding).encode()
        table = _text(path, text, hints)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not all {encoding} text; set `encoding`, such as `encoding=cp1252`"
        ) from error
    if encoding == "UTF-8":
        return table
    note = f"Read {path.name} as {encoding}; `encoding` takes another."
    return dataclasses.replace(table, notes=(note, *table.notes))


def _content(path: Path) -> Content:
    libraries.check_size(path, size := path.stat().st_size, MAX_FILE_BYTES, "")
    with path.open("rb") as file:
        is_large = size > _SAMPLE_BYTES
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    unpack = next((_UNPACKERS[mark] for mark in _UNPACKERS if content[:8].startswith(mark)), None)
    if unpack is None:
        return content
    unpacked = io.BytesIO()
    errors = (OSError, EOFError, zlib.error, lzma.LZMAError)
    with (
        libraries.reading(path, "a compressed file", *errors),
        unpack(io.BytesIO(content)) as stream,
    ):
        while unpacked.write(stream.read(2**22)):
            libraries.check_size(path, unpacked.tell(), libraries.MAX_UNPACKED_BYTES)
    return unpacked.getvalue()


def _encoding(path: Path, content: Content) -> str:
    import charset_normalizer

    # The sample ends with a whole character: at a line end, after an even number of bytes.
    end = content.find(b"\n", _SAMPLE_BYTES)
    sample = content[: end + end % 2 if end > 0 else None]
    # It scores text as prose, and takes UTF-8 with many symbols for Windows-1252. With chunks too
    # short to score, what decodes the sample decides.
    match = charset_normalizer.from_bytes(
        sample,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=[*_ENCODINGS],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise _not_a_table(path)
    return _ENCODINGS[match.encoding]


def _text(path: Path, text: Content, hints: Hints) -> Table:
    head = text[: delimited.MAX_LINE_CHARACTERS].removeprefix(codecs.BOM_UTF8)
    if head.count(b"\0", 0, 1024) > 4:
        raise _not_a_table(path)
    if _JSON_OR_HTML.match(head):
        raise InputError(f"{path} is JSON, XML or a web page; save the table itself as CSV")
    if _ARFF.match(head):
        return libraries.read_arff(path, str(text, "utf-8-sig"))
    if _LIBSVM.match(head + b"\n"):
        return libraries.read_libsvm(path, str(text, "utf-8-sig"))
    return delimited.read(path, text, hints)


def _not_a_table(path: Path) -> InputError:
    return InputError(
        f"{path} is not a table, or its text is not UTF-8, Windows-1252 or UTF-16; give a CSV, "
        "Parquet, .xlsx, ARFF, LIBSVM or .npz file, or name the text's `encoding`"
    )
