"""Columns of text as Arrow dictionaries, so that each distinct value is looked at once."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfknn._internal import text


def encoded(raw: pa.ChunkedArray) -> pa.DictionaryArray:
    """The trimmed text of each cell. The dictionary holds the values that occur, once each."""
    if pa.types.is_nested(raw.type) or "binary" in str(raw.type):
        raw = pa.chunked_array([pa.nulls(len(raw), pa.string())])
    texts = raw.cast(pa.string()).dictionary_encode().combine_chunks()
    return _with_values(texts, pc.utf8_trim_whitespace(texts.dictionary))


def cleaned(texts: pa.DictionaryArray, missing: Collection[str]) -> pa.DictionaryArray:
    """The texts without differences that cannot be seen, and with nulls for the `missing` ones."""
    values = texts.dictionary
    is_odd = pc.match_substring_regex(values, "[^ -~]|  ")
    plain = pa.array(map(text.clean, values.filter(is_odd).to_pylist()), pa.string())
    values = pc.replace_with_mask(values, is_odd, plain)
    is_missing = pc.is_in(values, pa.array(missing, pa.string()))
    return _with_values(texts, pc.if_else(is_missing, None, values))


def matches(texts: pa.DictionaryArray, pattern: str) -> np.ndarray:
    """Whether each distinct value has a match for `pattern`."""
    return pc.match_substring_regex(texts.dictionary, pattern).to_numpy(zero_copy_only=False)


def first_row(texts: pa.DictionaryArray, values: np.ndarray) -> int | None:
    """The first row that holds one of the distinct values that are True in `values`."""
    return pc.index(pa.array(values).take(texts.indices), True).as_py() if values.any() else None


def to_numpy(texts: pa.DictionaryArray) -> np.ndarray:
    """The texts as an array, with "" for a null."""
    values = text.as_text([*texts.dictionary.to_pylist(), ""])
    return values.take(texts.indices.fill_null(len(values) - 1).to_numpy())


def _with_values(texts: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """The texts with each distinct value replaced. Equal replacements become one."""
    if values.equals(texts.dictionary):
        return texts
    new = values.dictionary_encode()
    return pa.DictionaryArray.from_arrays(new.indices.take(texts.indices), new.dictionary)
