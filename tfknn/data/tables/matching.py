"""Reads test tables and queries: finds the training columns, and gives each its training type."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfknn._internal import pixels
from tfknn.data.part import Part
from tfknn.data.source import Options, Schema, Source, name_of
from tfknn.data.tables import formats, ids, label, training
from tfknn.data.tables.cells import Cells, is_numeric
from tfknn.data.tables.layout import Hints
from tfknn.data.tables.table import listed, name_by_place
from tfknn.errors import InputError


class _Roles(NamedTuple):
    """Where a file has each column. A feature that a sparse file does not mention is at None."""

    features: dict[str, int | None]
    targets: list[int]
    id_columns: list[int]


def read_test(path: Path, schema: Schema, options: Options, words: bool) -> Source:
    """The labelled rows of a table, or all rows if none is. `words` says that labels are text."""
    cells, roles = _match(path, schema, options)
    notes, labels = list(cells.table.notes), None
    literal = bool(set(cells.table.chosen(options.keep_columns)) & set(roles.targets))
    if roles.targets and label.present(cells, roles.targets, literal).any():
        cells = training.labelled_rows(cells, roles.targets, notes, literal)
        labels = label.read(cells, roles.targets, options.task, words)
    return Source(name_of(path), _part(cells, roles, schema, labels), notes=tuple(notes))


def read_queries(path: Path, schema: Schema, options: Options) -> Part:
    """Every row of a table, with its label if all rows have one."""
    cells, roles = _match(path, schema, options)
    labels = None
    if roles.targets and label.present(cells, roles.targets).all():
        # A prediction does not depend on the labels, so a bad one does not stop it.
        with contextlib.suppress(InputError):
            labels = label.read(cells, roles.targets, options.task)
            labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    return _part(cells, roles, schema, labels)


def _part(cells: Cells, roles: _Roles, schema: Schema, labels: np.ndarray | None) -> Part:
    columns = _features(cells, roles, schema)
    if schema.is_table:
        part = Part.from_table(training.as_table(columns), labels)
    elif (images := training.as_images([*columns.values()])) is not None:
        part = Part.from_arrays(images, labels)
    else:
        part = Part.from_arrays(_array(cells, roles, columns), labels)
    if not roles.id_columns:
        return dataclasses.replace(part, ids=cells.table.lines)
    at = roles.id_columns[0]
    return dataclasses.replace(part, ids=ids.read(cells, at), id_column=cells.table.names[at])


def _match(path: Path, schema: Schema, options: Options) -> tuple[Cells, _Roles]:
    names = (*label.asked_for(options), *schema.target, *schema.columns, *options.ignore_columns)
    likely = _has_header(schema) or not schema.categories
    spelled = (*schema.target, *schema.categories, *filter(None, [schema.id_column]))
    hints = Hints((label.DEFAULT_NAME, *names), spelled, likely)
    cells = Cells(formats.read(path, options, hints))
    match = _by_header if cells.table.header else _by_place
    roles = match(cells, schema, options)
    categories = [at for name, at in roles.features.items() if name in schema.categories]
    if fault := cells.summary_fault([at for at in categories if at is not None]):
        raise InputError(f"{path}, {fault}")
    return cells, roles


def _by_header(cells: Cells, schema: Schema, options: Options) -> _Roles:
    table = cells.table
    found = {name: table.find(name) for name in schema.columns} if _has_header(schema) else {}
    spare = table.others(at for at in [*found.values(), *training.padding(cells)] if at is not None)
    # A number would mean a column of the training file, and this file may have no labels.
    asked = [name for name in label.asked_for(options) if not (found and name.isdecimal())]
    choices = (table.chosen(schema.target), table.chosen(asked), label.by_name(table, spare))
    count = len(schema.target or asked) or 1
    targets = next((one for one in choices if len(set(one) & set(spare)) == count), [])
    spare = [at for at in spare if at not in targets]
    id_columns = table.chosen(filter(None, [options.id_column, schema.id_column]))
    id_columns = [at for at in id_columns if at in spare] + ids.named(table, spare)
    if _has_header(schema):
        missing = [name for name, at in found.items() if at is None]
        if missing and not (table.sparse and all(n.startswith("feature ") for n in missing)):
            raise InputError(
                f"{table.path} has no column {listed(missing)}; "
                f"give it the training data's columns (it has {listed(table.names)})"
            )
        return _Roles(found, targets, id_columns)
    for extra in (table.chosen(options.ignore_columns), id_columns[:1], id_columns):
        if len(spare) > schema.size:
            spare = [at for at in spare if at not in extra]
    return _in_order(cells, schema, options, spare, targets, id_columns)


def _by_place(cells: Cells, schema: Schema, options: Options) -> _Roles:
    table = cells.table
    width, blank = len(table.names), training.padding(cells)
    ignored = table.chosen(options.ignore_columns)
    id_columns = table.chosen(filter(None, [options.id_column]))
    if width == schema.size:
        return _in_order(cells, schema, options, table.others([]), [], [])
    if schema.columns and not _has_header(schema):
        layouts = list(_training_layouts(cells, schema, options))
        for roles in layouts:
            numbers = [at for name, at in roles.features.items() if name not in schema.categories]
            if all(at is None or is_numeric(cells.inferred(at).values) for at in numbers):
                return roles._replace(id_columns=id_columns or roles.id_columns)
        if layouts:
            return layouts[0]  # Reading it names the cell that does not fit.
    id_columns = id_columns or table.chosen(_by_place_only([schema.id_column]))
    spare, targets = table.others(blank + ignored + id_columns), []
    if len(spare) > schema.size:
        targets = table.chosen(label.asked_for(options) or _by_place_only(schema.target))
    spare = [at for at in spare if at not in targets]
    return _in_order(cells, schema, options, spare, targets, id_columns)


def _training_layouts(cells: Cells, schema: Schema, options: Options) -> Iterator[_Roles]:
    """The ways to read a file as the training file, which had no header: with or without labels."""
    features, targets, id_columns = (
        [int(name.split()[1]) - 1 for name in _by_place_only(names)]
        for names in (schema.columns, schema.target, [schema.id_column])
    )
    ignored = [int(name) - 1 for name in options.ignore_columns if name.isdecimal()]
    width = len(cells.table.names)
    for absent in ([], targets):
        kept = sorted(set(range(1 + max(features + targets + id_columns + ignored))) - {*absent})
        # Any further columns must be ones that a model leaves out: text, dates or nothing.
        further = (cells.inferred(at).values for at in range(len(kept), width))
        if len(kept) > width or any(
            is_numeric(one) and one.null_count < len(one) for one in further
        ):
            continue
        moved = {was: now for now, was in enumerate(kept)}
        places = zip(schema.columns, map(moved.get, features), strict=True)
        yield _Roles(dict(places), [] if absent else targets, [moved[at] for at in id_columns])


def _in_order(
    cells: Cells,
    schema: Schema,
    options: Options,
    spare: list[int],
    targets: list[int],
    id_columns: list[int],
) -> _Roles:
    """Takes the `spare` columns as the features, but for one more, which must be the label."""
    table = cells.table
    if len(spare) == schema.size + 1 and not targets:
        found = None if schema.categories else label.Finder(cells, spare, options.task).clear()
        if found is None and pixels.image_shape([schema.size]) and not schema.is_table:
            found = spare[0]  # MNIST's layout, in too few rows to tell.
        if found is None:
            raise InputError(
                f"{table.path} has {len(spare)} columns, and nothing says which {schema.size} are "
                "the features; add a header line, or give the label's number as `label_column`"
            )
        targets, spare = [found], [at for at in spare if at != found]
    if len(spare) != schema.size:
        raise InputError(
            f"{table.path} has {len(spare)} feature columns but the training data has "
            f"{schema.size}; give it the same columns, or drop others with `ignore_columns`"
        )
    names = schema.columns or map(name_by_place, range(schema.size))
    id_columns = [at for at in id_columns if at not in spare]
    return _Roles(dict(zip(names, spare, strict=True)), targets, id_columns)


def _features(cells: Cells, roles: _Roles, schema: Schema) -> dict[str, pa.ChunkedArray]:
    places = {at: name for name, at in roles.features.items() if at is not None}
    columns = {
        at: cells.categories(at) if name in schema.categories else cells.numbers(at)
        for at, name in places.items()
    }
    faults = [column.fault for column in columns.values() if column.fault]
    numbers = {at: column for at, column in columns.items() if is_numeric(column.values)}
    if faults := faults or [fault for _, fault in cells.decimal_faults(numbers)]:
        raise training.refusal(cells.table.path, faults[:10])
    zeros = pa.chunked_array([np.zeros(len(cells.table))])
    return {n: zeros if at is None else columns[at].values for n, at in roles.features.items()}


def _array(cells: Cells, roles: _Roles, columns: dict[str, pa.ChunkedArray]) -> np.ndarray:
    """[rows, features] for a model that cannot fill missing values."""
    for name, at in roles.features.items():
        if at is not None and columns[name].null_count:
            row = int(columns[name].is_null().to_numpy().argmax())
            fault = cells.table.fault(row, at, "the value is missing; fill it in")
            raise training.refusal(cells.table.path, [fault])
    return np.array([column.to_numpy() for column in columns.values()], np.float64).T


def _has_header(schema: Schema) -> bool:
    return len(_by_place_only(schema.columns)) < len(schema.columns)


def _by_place_only(names: Iterable[str | None]) -> list[str]:
    """The names that `name_by_place` made."""
    return [name for name in names if name and re.fullmatch(r"column [1-9]\d*", name)]
