"""Reads test tables and queries: finds the training columns, and gives each its training type."""

import contextlib
import dataclasses
import re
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
    images = None if schema.is_table else training.as_bytes([*columns.values()])
    if images is not None and pixels.are_images(images):
        part = Part.from_arrays(images, labels)
    elif schema.columns and schema.is_table is not False:
        part = Part.from_table(training.as_table(columns), labels)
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
    features = {name: at for name, at in roles.features.items() if name not in schema.unused}
    categories = [at for name, at in features.items() if name in schema.categories]
    if fault := cells.summary_fault([at for at in categories if at is not None]):
        raise InputError(f"{path}, {fault}")
    return cells, roles._replace(features=features)


def _by_header(cells: Cells, schema: Schema, options: Options) -> _Roles:
    table = cells.table
    found = {name: table.find(name) for name in schema.columns} if _has_header(schema) else {}
    spare = table.others(at for at in [*found.values(), *training.padding(cells)] if at is not None)
    wanted = schema.target if _has_header(schema) else label.asked_for(options) or schema.target
    targets = [at for at in table.chosen(wanted) if at in spare]
    if len(targets) < max(1, len(wanted)):
        targets = label.by_name(table, spare)[:1] if len(wanted) <= 1 else []
    spare = [at for at in spare if at not in targets]
    id_columns = table.chosen(filter(None, [options.id_column, schema.id_column]))
    id_columns = [at for at in id_columns if at in spare] + ids.named(table, spare)
    if _has_header(schema):
        missing = [name for name, at in found.items() if at is None and name not in schema.unused]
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
        features, targets, named_ids = (
            [at for at in map(_place_of, names) if at is not None]
            for names in (schema.columns, schema.target, filter(None, [schema.id_column]))
        )
        numbered = [int(name) - 1 for name in options.ignore_columns if name.isdecimal()]
        full = 1 + max(features + targets + named_ids + numbered)
        # The file is laid out as the training file was, with or without the labels.
        for absent in ([], targets):
            places = [at for at in range(full) if at not in absent]
            if width >= len(places) and set(blank) >= set(range(len(places), width)):
                moved = {was: now for now, was in enumerate(places)}
                return _Roles(
                    {name: moved[at] for name, at in zip(schema.columns, features, strict=True)},
                    [] if absent else targets,
                    id_columns or [moved[at] for at in named_ids],
                )
    spare, targets = table.others(blank + ignored + id_columns), []
    if len(spare) > schema.size:
        by_place = [name for name in schema.target if _place_of(name) is not None]
        targets = table.chosen(label.asked_for(options) or by_place)
    spare = [at for at in spare if at not in targets]
    return _in_order(cells, schema, options, spare, targets, id_columns)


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
        if found is None and pixels.image_shape([schema.size]) and not schema.columns:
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
    return any(_place_of(name) is None for name in schema.columns)


def _place_of(name: str) -> int | None:
    """The place of a column that `name_by_place` named."""
    match = re.fullmatch(r"column ([1-9]\d*)", name)
    return int(match[1]) - 1 if match else None
