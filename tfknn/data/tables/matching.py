"""Reads test tables and queries: finds the training columns, and gives each its training type."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfknn._internal import pixels
from tfknn._internal.text import listed
from tfknn.data.part import Part
from tfknn.data.source import Options, Schema, Source, name_of
from tfknn.data.tables import formats, ids, label, training
from tfknn.data.tables.cells import Cells, is_numeric
from tfknn.data.tables.layout import Hints
from tfknn.data.tables.table import Table, name_by_place
from tfknn.errors import InputError

# Where a file has the features, in the training order; the labels; and the ids, the best first.
_Places = tuple[list[int], list[int], list[int]]


def read_test(
    path: Path, schema: Schema, options: Options, words: bool = False, every_row: bool = False
) -> Source:
    """The labelled rows of a table, or all rows if none is.

    `words` says that labels are text. With `every_row`, labels are given only if all are sound.
    """
    names = schema.columns or tuple(map(name_by_place, range(schema.size)))
    cells = Cells(_table(path, schema, options))
    match = _by_header if cells.table.header else _by_place
    places, targets, id_columns = match(cells, schema, options)
    if id_columns and not (targets or cells.table.header or options.id_column):
        _refuse_doubtful_id(cells, schema, id_columns[0], words)
    categories = {at for at, name in zip(places, names, strict=True) if name in schema.categories}
    cells.refuse_other_rows(categories)

    notes = list(cells.table.notes)
    literal = bool(set(cells.table.chosen(options.keep_columns)) & set(targets))
    present = label.present(cells, targets, literal) if targets else np.array(False)
    if is_labelled := present.all() if every_row else present.any():
        cells = training.labelled_rows(cells, targets, notes, literal)
    table, labels = cells.table, None
    features = {at: (cells.categories if at in categories else cells.numbers)(at) for at in places}
    table.refuse(cells.faults(features).values())
    if is_labelled:
        # A prediction does not depend on the labels, so a bad one does not stop it.
        with contextlib.suppress(InputError) if every_row else contextlib.nullcontext():
            labels = label.read(cells, targets, features, options.task, words)
            labels = labels[:, 0] if labels.shape[1:] == (1,) else labels

    columns = [features[at].values for at in places]
    if schema.is_table:
        part = Part.from_table(training.as_table(names, columns), labels)
    else:
        part = Part.from_arrays(_array(table, places, columns), labels)
    id_name = table.names[id_columns[0]] if id_columns else None
    row_ids = ids.read(cells, id_columns[0]) if id_columns else table.lines
    part = dataclasses.replace(part, ids=row_ids, id_column=id_name)
    return Source(name_of(path), part, notes=tuple(notes))


def _table(path: Path, schema: Schema, options: Options) -> Table:
    names = (*label.asked_for(options), *schema.target, *schema.columns, *options.ignore_columns)
    spelled = (*schema.target, *schema.categories, *filter(None, [schema.id_column]))
    likely = _has_header(schema) or not schema.categories
    hints = Hints((label.DEFAULT_NAME, *names), spelled, likely, schema.columns)
    table = formats.read(path, options, hints)
    if not table.sparse:
        return table
    # A feature that a sparse file never mentions is all zeros.
    zeros = pa.array(np.zeros(len(table)))
    omitted = {name: zeros for name in schema.columns if name.startswith("feature ")}
    data = pa.table(omitted | dict(zip(table.names, table.data.columns, strict=True)))
    return dataclasses.replace(table, data=data, header=data.column_names, label=None)


def _by_header(cells: Cells, schema: Schema, options: Options) -> _Places:
    table = cells.table
    found = {name: table.find(name) for name in schema.columns} if _has_header(schema) else {}
    if missing := [name for name, at in found.items() if at is None]:
        raise InputError(
            f"{table.path} has no column {listed(missing)}; "
            f"give it the training data's columns (it has {listed(table.names)})"
        )
    features = [at for at in found.values() if at is not None]
    spare = table.others(features + cells.padding())
    # A number would mean a column of the training file, and this file may have no labels.
    asked = [name for name in label.asked_for(options) if not (found and name.isdecimal())]
    choices = (table.chosen(schema.target), table.chosen(asked), label.by_name(table, spare))
    count = len(schema.target or asked) or 1
    targets = next((one for one in choices if len(set(one) & set(spare)) == count), [])
    spare = [at for at in spare if at not in targets]
    id_columns = table.chosen([options.id_column, schema.id_column])
    id_columns = [at for at in id_columns if at in spare] + ids.named(table, spare)
    if features:
        return features, targets, id_columns
    for extra in (table.chosen(options.ignore_columns), id_columns[:1], id_columns):
        if len(spare) > schema.size:
            spare = [at for at in spare if at not in extra]
    id_columns = [at for at in id_columns if at not in spare]
    return *_in_order(cells, schema, options, spare, targets), id_columns


def _by_place(cells: Cells, schema: Schema, options: Options) -> _Places:
    table = cells.table
    if len(table.names) == schema.size:
        return table.others([]), [], []
    if schema.columns and not _has_header(schema):
        return _as_trained(cells, schema, options)
    id_columns = table.chosen([options.id_column])
    id_columns = id_columns or table.chosen(map(name_by_place, _places([schema.id_column])))
    spare = table.others(cells.padding() + table.chosen(options.ignore_columns) + id_columns)
    asked = label.asked_for(options) or map(name_by_place, _places(schema.target))
    targets = table.chosen(asked) if len(spare) > schema.size else []
    spare = [at for at in spare if at not in targets]
    return *_in_order(cells, schema, options, spare, targets), id_columns


def _as_trained(cells: Cells, schema: Schema, options: Options) -> _Places:
    """The places that the training file had, with or without its labels. It had no header."""
    table, targets = cells.table, _places(schema.target)
    features, id_columns = _places(schema.columns), _places([schema.id_column])
    ignored = [int(name) - 1 for name in options.ignore_columns if name.isdecimal()]
    width = 1 + max(features + targets + id_columns + ignored)
    numeric = set(features).difference(_places(schema.categories))
    layouts = []
    for absent in ([], targets):
        now = {was: at for at, was in enumerate(sorted(set(range(width)).difference(absent)))}
        # Any further columns must be ones that a model leaves out: text, dates or nothing.
        further = (cells.inferred(at).values for at in range(len(now), len(table.names)))
        if len(now) <= len(table.names) and not any(
            is_numeric(one) and one.null_count < len(one) for one in further
        ):
            layouts.append(now)
    if not layouts:
        raise InputError(
            f"{table.path} has {len(table.names)} columns and no header; give it the training "
            f"file's columns, with or without the label, or just the {schema.size} features"
        )
    # If none has numbers in the right places, reading the first names the cell that does not fit.
    now = max(
        layouts, key=lambda one: all(is_numeric(cells.inferred(one[at]).values) for at in numeric)
    )
    found, targets, id_columns = (
        [now[at] for at in places if at in now] for places in (features, targets, id_columns)
    )
    return found, targets, table.chosen([options.id_column]) or id_columns


def _refuse_doubtful_id(cells: Cells, schema: Schema, id_place: int, words: bool) -> None:
    """A file with the label and no id has as many columns as one with the id and no label."""
    table = cells.table
    places = [at - (at > id_place) for at in _places(schema.target)]
    could_be_labels = (is_numeric(cells.inferred(at).values) != words for at in places)
    if any(could_be_labels) and not ids.look_like(cells, id_place):
        raise InputError(
            f"{table.path} has no header, and {table.names[id_place]} may be the id or a feature; "
            f"pass {table.option('id_column', [id_place])} if it is the id, or give just the "
            f"{schema.size} features"
        )


def _in_order(
    cells: Cells, schema: Schema, options: Options, spare: list[int], targets: list[int]
) -> tuple[list[int], list[int]]:
    """Takes the `spare` columns as the features, but for one more that plainly is none."""
    table, size = cells.table, schema.size
    if len(spare) == size + 1 and not targets:
        if pixels.image_shape([size]) and not schema.is_table:
            found = label.Finder(cells, spare, options.task).clear()
            targets = [spare[0] if found is None else found]  # MNIST's layout, if the rows are few.
        elif not schema.categories:
            targets = [at for at in spare if not is_numeric(cells.inferred(at).values)]
        spare = [at for at in spare if [at] != targets]
    if len(spare) != size:
        names = "the training file's names" if _has_header(schema) else '"label" above any labels'
        raise InputError(
            f"{table.path} has {len(spare)} feature columns but the training data has {size}; "
            f"give it just those, or add a header line with {names}"
        )
    return spare, targets


def _array(table: Table, places: list[int], columns: list[pa.ChunkedArray]) -> np.ndarray:
    """[rows, features] for a model that cannot fill missing values."""
    table.refuse(
        table.fault(column.is_null().to_numpy().argmax(), at, "the value is missing; fill it in")
        for at, column in zip(places, columns, strict=True)
        if column.null_count
    )
    if (images := training.as_images(columns)) is not None:
        return images
    return np.array([column.to_numpy() for column in columns], np.float64).T


def _has_header(schema: Schema) -> bool:
    return len(_places(schema.columns)) < len(schema.columns)


def _places(names: Iterable[str | None]) -> list[int]:
    """The places of the columns that `name_by_place` named."""
    found = (re.fullmatch(r"column ([1-9]\d*)", name or "") for name in names)
    return [int(match[1]) - 1 for match in found if match]
