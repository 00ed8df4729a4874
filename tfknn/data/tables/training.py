"""Gives each column of a training table its role: label, id, feature or left out."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfknn._internal import frames, pixels
from tfknn.data.part import Part
from tfknn.data.source import Options, Source, name_of
from tfknn.data.tables import formats, ids, label
from tfknn.data.tables.cells import Cells, Column, is_numeric
from tfknn.data.tables.layout import Hints
from tfknn.data.tables.table import Table, key, listed
from tfknn.errors import InputError


def read_training(path: Path, options: Options) -> Source:
    """The labelled rows of a table.

    Raises:
        InputError: with all that is wrong or ambiguous in the table's columns.
    """
    asked, asked_id = label.asked_for(options), [options.id_column] if options.id_column else []
    names = (label.DEFAULT_NAME, *asked, *asked_id, *options.ignore_columns)
    table = formats.read(path, options, Hints(names, names))
    cells, notes, problems = Cells(table), list(table.notes), []
    if fault := cells.summary_fault():
        raise InputError(f"{path}, {fault}")
    targets = table.chosen(asked, "label_column")
    id_columns = table.chosen(asked_id, "id_column")
    if set(id_columns) & set(targets):
        raise InputError("`id_column` and `label_column` name the same column; change one")
    ignored = table.chosen(options.ignore_columns, "ignore_columns")
    kept = table.chosen(options.keep_columns, "keep_columns")
    empty = [at for at in padding(cells) if at not in targets]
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
    if problems:
        raise refusal(path, problems)

    id_name, row_ids = _row_ids(cells, id_columns[:1] if asked_id else id_columns)
    notes += _id_notes(table, id_columns, id_name)
    notes += _spelling_notes(cells, [*targets, *features])
    if empty:
        notes.append(f"Skipped what is empty: {listed([table.names[at] for at in empty])}.")
    columns = {table.names[at]: column.values for at, column in features.items()}
    table.chosen(columns)  # This refuses a name that two columns share.
    labels = label.read(cells, targets, options.task)
    if (images := as_images([*columns.values()])) is not None:
        train = Part.from_arrays(images, labels, row_ids)
    else:
        train = Part.from_table(as_table(columns), labels, row_ids)
    return Source(
        name_of(path),
        dataclasses.replace(train, id_column=id_name),
        columns=tuple(columns) if table.header or images is None else (),
        target=tuple(table.names[at] for at in targets),
        notes=tuple(notes),
        id_column=id_name,
    )


def refusal(path: Path, problems: Sequence[str]) -> InputError:
    """One error for all the problems of a file."""
    if len(problems) == 1:
        return InputError(f"{path}: {problems[0]}")
    return InputError("\n  - ".join([f"{path} has {len(problems)} problems:", *problems]))


def padding(cells: Cells) -> list[int]:
    """The columns with no name and no content that spreadsheets leave."""
    table = cells.table
    unnamed = [at for at in table.others([]) if not (table.header and table.header[at])]
    blank = [at for at in unnamed if not is_numeric(table.data[at])]
    blank = [at for at in blank if not str(table.data[at][0].as_py() or "").strip()]
    return [at for at in blank if cells.words(at, [""]).null_count == len(table)]


def labelled_rows(cells: Cells, targets: Sequence[int], notes: list[str], literal: bool) -> Cells:
    """The rows that have a label. A note on the others is added to `notes`."""
    table, present = cells.table, label.present(cells, targets, literal)
    if present.all():
        return cells
    if not present.any():
        raise InputError(
            f"{table.path} has no labels in {table.names[targets[0]]}; check `label_column`"
        )
    lines = table.lines[~present].tolist()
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


def as_table(columns: dict[str, pa.ChunkedArray]) -> pa.Table:
    """The columns, with every number a float64, since uint8 would declare pixels."""
    return pa.table(
        {name: one.cast(pa.float64()) if is_numeric(one) else one for name, one in columns.items()}
    )


def _feature(cells: Cells, at: int, is_kept: bool) -> Column:
    column = cells.inferred(at)
    if is_kept:
        return cells.categories(at) if column.fault else column
    values = column.values
    if pa.types.is_dictionary(values.type) and at not in cells.table.categories:
        # A model keeps every dictionary as categories, and leaves plain free text out.
        distinct = len(values.unique().drop_null())
        if frames.is_free_text(distinct, len(values) - values.null_count):
            return column._replace(values=values.cast(pa.string()))
    return column


def _problems(
    cells: Cells,
    features: dict[int, Column],
    doubtful: list[int],
    ignored: list[int],
    kept: list[int],
) -> list[str]:
    """What is wrong with the feature columns, and the options that would settle it."""
    table = cells.table
    faults = {at: column.fault for at, column in features.items() if column.fault}
    numbers = {at: one for at, one in features.items() if is_numeric(one.values) and not one.fault}
    faults |= dict(cells.decimal_faults(numbers))
    problems = list(faults.values())[:10]
    problems += [
        f"{table.names[at]} may be an id, which would distort distances" for at in doubtful
    ]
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


def _spelling_notes(cells: Cells, columns: list[int]) -> list[str]:
    """A note on the first classes or categories that may be one, such as Yes, yes and `yes.`."""
    for at in columns:
        values = cells.inferred(at).values
        if not pa.types.is_dictionary(values.type) or len(values.chunk(0).dictionary) > 100:
            continue
        seen: dict[str, str] = {}
        for value in values.chunk(0).dictionary.to_pylist():
            other = seen.setdefault(key(value).rstrip("."), value)
            if other != value and len(value) > 2:
                return [f"{cells.table.names[at]} has both {other!r} and {value!r}, kept apart."]
    return []


def _row_ids(cells: Cells, columns: list[int]) -> tuple[str | None, np.ndarray]:
    """The name and values of the first id column that tells all rows apart; else the lines."""
    for at in columns:
        if ids.are_distinct(values := ids.read(cells, at)):
            return cells.table.names[at], values
    return None, cells.table.lines


def _id_notes(table: Table, columns: list[int], chosen: str | None) -> list[str]:
    notes = [f"The ids are in {chosen}."] if chosen else []
    if others := [table.names[at] for at in columns if table.names[at] != chosen]:
        note = f"Left out as ids: {listed(others)}"
        if not chosen:
            note += f". Some repeat or are missing, so rows go by their {table.unit} number"
        notes.append(f"{note}; `keep_columns` keeps a real feature.")
    return notes
