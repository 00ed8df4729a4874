"""Gives each column of a training table its role: label, id, feature or left out."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfknn._internal import frames, pixels
from tfknn._internal.text import listed
from tfknn.data.part import Part
from tfknn.data.source import Options, Source, name_of
from tfknn.data.tables import formats, ids, label
from tfknn.data.tables.cells import Cells, Column, is_numeric
from tfknn.data.tables.layout import Hints
from tfknn.errors import InputError


def read_training(path: Path, options: Options) -> Source:
    """The labelled rows of a table.

    Raises:
        InputError: with all that is wrong or ambiguous in the table's columns.
    """
    asked = label.asked_for(options)
    names = (
        label.DEFAULT_NAME,
        *asked,
        *filter(None, [options.id_column]),
        *options.ignore_columns,
    )
    table = formats.read(path, options, Hints(names, names))
    cells, notes, problems = Cells(table), list(table.notes), []
    cells.refuse_other_rows()
    targets = table.chosen(asked, "label_column")
    id_columns = table.chosen([options.id_column], "id_column")
    if set(id_columns) & set(targets):
        raise InputError("`id_column` and `label_column` name the same column; change one")
    ignored = table.chosen(options.ignore_columns, "ignore_columns")
    kept = table.chosen(options.keep_columns, "keep_columns")
    empty = [at for at in cells.padding() if at not in targets]
    free = table.others(targets + id_columns + ignored + empty)

    if not targets:
        finder = label.Finder(cells, free, options.task)
        if (found := finder.clear()) is None:
            problems.append(finder.advice())
        else:
            targets = [free.pop(free.index(found))]
            if found != table.find(label.DEFAULT_NAME):
                notes.append(f"The label is {table.names[found]}; `label_column` takes another.")
    if targets:
        cells = labelled_rows(cells, targets, notes, literal=targets[0] in kept)

    cells.infer_all(at for at in free if at not in ids.named(table, [at]))
    plain, doubtful = ids.find(cells, free)
    id_columns += [at for at in plain if at not in kept]
    features = {at: _feature(cells, at, at in kept) for at in free if at not in id_columns}
    problems += _problems(cells, features, [at for at in doubtful if at not in kept], ignored, kept)
    if not features or (not targets and len(table.names) == 1):
        raise InputError(
            f"{path} has no feature columns beside the label; separate its cells by commas, "
            "semicolons, tabs or spaces, and check `ignore_columns`"
        )
    table.refuse(problems)

    id_name, row_ids = _row_ids(cells, id_columns, notes, only_first=bool(options.id_column))
    notes += _spelling_notes(cells, [*targets, *features])
    if empty:
        notes.append(f"Skipped what is empty: {listed([table.names[at] for at in empty])}.")
    names = tuple(table.names[at] for at in features)
    table.chosen(names)  # This refuses a name that two columns share.
    labels = label.read(cells, targets, features, options.task)
    if table.header is None and options.task != "regress" and _starts_with_a_name(labels):
        raise InputError(
            f"{path}: line {cells.table.lines[0]} is the only row of its class, and may be a "
            'header. If so, name the labels\' column "label"; if not, add a header line'
        )
    columns = [column.values for column in features.values()]
    if (images := as_images(columns)) is not None:
        train = Part.from_arrays(images, labels, row_ids)
    else:
        train = Part.from_table(as_table(names, columns), labels, row_ids)
    return Source(
        name_of(path),
        dataclasses.replace(train, id_column=id_name),
        columns=names if table.header or images is None else (),
        target=tuple(table.names[at] for at in targets),
        notes=tuple(notes),
        id_column=id_name,
    )


def labelled_rows(cells: Cells, targets: Sequence[int], notes: list[str], literal: bool) -> Cells:
    """The rows that have a label. A note on the others is added to `notes`."""
    table, present = cells.table, label.present(cells, targets, literal)
    if present.all():
        return cells
    if not present.any():
        raise InputError(
            f"{table.path} has no labels in {table.names[targets[0]]}; check `label_column`"
        )
    lines = list(map(str, table.lines[~present].tolist()))
    s = "s" if len(lines) > 1 else ""
    notes.append(
        f"Left out {len(lines):,} row{s} of {table.path.name} with no label: "
        f"{table.unit}{s} {listed(lines)}."
    )
    return Cells(table.filter(present))


def as_images(columns: Sequence[pa.ChunkedArray]) -> np.ndarray | None:
    """[rows, columns] of uint8, if the columns are the pixels of images."""
    if not pixels.image_shape([len(columns)]):
        return None
    if not all(is_numeric(column) and not column.null_count for column in columns):
        return None
    try:
        rows = np.array([column.cast(pa.uint8()).to_numpy() for column in columns]).T
    except pa.ArrowInvalid:
        return None
    return rows if pixels.are_images(rows) else None


def as_table(names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> pa.Table:
    """The columns, with every number a float64, since uint8 would declare pixels."""
    return pa.table([one.cast(pa.float64()) if is_numeric(one) else one for one in columns], names)


def _feature(cells: Cells, at: int, is_kept: bool) -> Column:
    column = cells.inferred(at)
    if is_kept:
        return cells.categories(at) if column.fault else column
    values = column.values
    if not pa.types.is_dictionary(values.type) or at in cells.table.categories:
        return column
    # A model keeps every dictionary as categories, and leaves plain free text out.
    is_free = frames.is_free_text(len(values.chunk(0).dictionary), len(values) - values.null_count)
    return Column(values.cast(pa.string()), column.fault) if is_free else column


def _problems(
    cells: Cells,
    features: dict[int, Column],
    doubtful: list[int],
    ignored: list[int],
    kept: list[int],
) -> list[str]:
    """What is wrong with the feature columns, and the options that would settle it."""
    table, faults = cells.table, cells.faults(features)
    doubts = [f"{table.names[at]} may be an id, which would distort distances" for at in doubtful]
    problems = [*faults.values(), *doubts]
    if not problems:
        return []
    unsettled = sorted({*faults, *doubtful})
    advice = f"{table.option('ignore_columns', ignored + unsettled)} leaves "
    advice += "them out" if len(unsettled) > 1 else "the column out"
    if mixed := [at for at in faults if "is not a number; fix" in faults[at]]:
        keep = table.option("keep_columns", kept + mixed)
        advice += f"; if the values are names and not quantities, {keep} makes them categories"
    if doubtful:
        advice += f"; {table.option('id_column', doubtful[:1])} names the rows by it"
        advice += f"; {table.option('keep_columns', kept + doubtful)} uses it as a feature"
    problems[-1] += f"\n    {advice}"
    return problems


def _starts_with_a_name(labels: np.ndarray) -> bool:
    """Whether the first label, alone of them all, does not come again."""
    sizes = list(collections.Counter(labels.ravel().tolist()).values())
    return len(labels) >= ids.MANY_ROWS and sizes[0] == 1 and sizes.count(1) == 1


def _spelling_notes(cells: Cells, columns: list[int]) -> list[str]:
    """A note on the first classes or categories that may be one, such as Yes, yes and `yes.`."""
    for at in columns:
        values = cells.inferred(at).values
        if not pa.types.is_dictionary(values.type) or len(values.chunk(0).dictionary) > 100:
            continue
        seen: dict[str, str] = {}
        for value in values.chunk(0).dictionary.to_pylist():
            other = seen.setdefault(frames.comparable(value).rstrip("."), value)
            if other != value and len(value) > 2:
                return [f"{cells.table.names[at]} has both {other!r} and {value!r}, kept apart."]
    return []


def _row_ids(
    cells: Cells, columns: list[int], notes: list[str], only_first: bool
) -> tuple[str | None, np.ndarray]:
    """The name and values of the first id column that tells all rows apart; else the lines."""
    table = cells.table
    name, row_ids = None, table.lines
    for at in columns[:1] if only_first else columns:
        if ids.are_distinct(values := ids.read(cells, at)):
            name, row_ids = table.names[at], values
            notes.append(f"The ids are in {name}.")
            break
    if others := [table.names[at] for at in columns if table.names[at] != name]:
        lines = "" if name else f". Some repeat or are missing, so rows go by their {table.unit}"
        notes.append(
            f"Left out as ids: {listed(others)}{lines}; `keep_columns` keeps a real feature."
        )
    return name, row_ids
