"""Reads a table as training data, as test data or as queries."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfknn.data import labels
from tfknn.data.part import Part
from tfknn.data.source import Options, Source, name_of
from tfknn.data.tables import columns as naming
from tfknn.data.tables.cells import Cells, is_square_image
from tfknn.data.tables.layout import MISSING, find_layout, is_number
from tfknn.errors import InputError

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data")

_MEND_CELL = "mend or delete that row"
_MEND_FEATURE = _MEND_CELL + ", or leave the column out with --ignore_columns={column}"
_SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")


def read_training(path: Path, options: Options) -> Source:
    """A table with labels, all of whose other columns are features unless they are ignored."""
    table = _Table(path, options)
    columns, has_header = table.columns, table.layout.header is not None
    ignored = columns.chosen(options.ignore_columns, "--ignore_columns")
    kept = columns.chosen(options.keep_columns, "--keep_columns")
    targets = columns.chosen(naming.label_names(options), "--label_column")
    notes = list(table.layout.notes)
    if not targets:
        targets = [table.default_label(table.others(ignored))]
        if not has_header:
            notes.append(
                f"{path.name} has no header, so its {columns.names[targets[0]]} was taken as the "
                "label; --label_column takes another column's number."
            )
    index = [at for at in columns.saved_index() if at not in kept + targets]
    if index:
        notes.append(f"Skipped the unnamed first column of {path.name}: it is a saved index.")
    cells = Cells(table.layout, targets)
    if empty := [at for at in table.padding(cells) if at not in targets]:
        skipped = naming.listed([columns.names[at] for at in empty])
        notes.append(f"Skipped what is empty in {path.name}: {skipped}.")
    features = table.others(ignored + index + targets + empty)
    if not features:
        raise InputError(
            f"{path} has no feature columns beside the label; "
            "separate its cells by commas, semicolons or tabs, and check --ignore_columns"
        )
    values = cells.numbers(features, _MEND_FEATURE)
    table.refuse_ids(dict(zip(features, values, strict=True)), kept)
    train = Part.from_arrays(
        _examples(values, is_square_image(len(values))), table.labels(cells, targets)
    )
    return Source(
        name_of(path),
        train,
        columns=tuple(columns.names[at] for at in features) if has_header else (),
        target=tuple(columns.names[at] for at in targets),
        notes=tuple(notes),
    )


def read_test(path: Path, training: Source, options: Options) -> Source:
    """A table with the features of `training`. Without their label column it is unlabelled."""
    table = _Table(path, options, training.columns, training.target)
    cells, features, targets = table.match(math.prod(training.train.shape))
    examples = _examples(cells.numbers(features, _MEND_CELL), training.train.dtype == np.uint8)
    part = Part.from_arrays(examples, table.labels(cells, targets) if targets else None)
    return Source(name_of(path), part, notes=table.layout.notes)


def read_queries(
    path: Path, size: int, columns: Sequence[str], target: Sequence[str], options: Options
) -> np.ndarray:
    """[rows, size]: the features of a model that was trained on `columns` to predict `target`."""
    cells, features, _ = _Table(path, options, columns, target).match(size)
    return _examples(cells.numbers(features, _MEND_CELL), is_square_image(size))


class _Table:
    """A table whose head has been read, and the names that the training data had, if any."""

    def __init__(
        self, path: Path, options: Options, features: Sequence[str] = (), target: Sequence[str] = ()
    ) -> None:
        self._path, self._options, self._features = path, options, features
        self._target = target or naming.label_names(options)
        known = [naming.DEFAULT_LABEL, *self._target, *features, *options.ignore_columns]
        self.layout = find_layout(path, known)
        self.columns = naming.Columns(self.layout)

    def others(self, taken: Sequence[int]) -> list[int]:
        return sorted(set(range(self.layout.width)).difference(taken))

    def padding(self, cells: Cells) -> list[int]:
        """The columns with no name and no content that spreadsheets leave."""
        return [at for at in self.columns.unnamed if cells.is_empty(at)]

    def default_label(self, among: Sequence[int]) -> int:
        if self.layout.header is None and among:
            return self.columns.headerless_label(among)
        return self.columns.chosen([naming.DEFAULT_LABEL], "--label_column")[0]

    def refuse_ids(self, features: dict[int, np.ndarray], kept: Sequence[int]) -> None:
        for at, values in features.items():
            name = self.columns.names[at]
            # A sole feature that counts up is the x of a curve.
            counts = len(features) > 1 and naming.numbers_the_rows(values)
            if at not in kept and (counts or naming.is_id_name(name)):
                name = name.removeprefix("column ")
                raise InputError(
                    f"{self._path}: column {name} looks like an id, which would distort the "
                    f"distances; pass --ignore_columns={name}, or --keep_columns={name} if it is "
                    "a real feature"
                )

    def match(self, size: int) -> tuple[Cells, list[int], list[int]]:
        """The cells, the `size` feature columns in training order, and any label columns."""
        if self.layout.header is None:
            return self._match_by_place(size)
        targets = self.columns.chosen(self._target)
        if len(targets) < max(1, len(self._target)):
            targets = self.columns.chosen([naming.DEFAULT_LABEL])
        cells = Cells(self.layout, targets)
        if self._features:
            return cells, self._named_features(), targets
        ids = [at for at, name in enumerate(self.columns.names) if naming.is_id_name(name)]
        features = self.others(targets + self.columns.saved_index() + self.padding(cells))
        for spare in (self.columns.chosen(self._options.ignore_columns), ids):
            if len(features) > size:
                features = [at for at in features if at not in spare]
        self._check_count(features, size)
        return cells, features, targets

    def labels(self, cells: Cells, targets: Sequence[int]) -> np.ndarray:
        """[rows, targets] of quantities, or [rows] of classes."""
        if self._options.task == "regress":
            values = np.stack(cells.numbers(targets, _MEND_CELL), axis=1)
        else:
            values = self._classes(cells, targets[0])
        guessed = self.layout.header is None and not self._target
        if guessed and values.dtype.kind != "U" and naming.numbers_the_rows(values.ravel()):
            steps = np.diff(values.ravel())
            if len(values) >= 30 or (steps == 1).all():
                raise InputError(
                    f"{self._path} has no header, and its first column numbers the rows; pass "
                    "--ignore_columns=1 or, if that is the label, --label_column=1"
                )
        return values

    def _classes(self, cells: Cells, column: int) -> np.ndarray:
        texts = cells.texts(column)
        names = np.unique(texts).tolist()
        words = [name for name in names if not is_number(name)]
        # Among words, "none" or "NA" may well be a class; among numbers it is a gap.
        only_gaps = len(words) < len(names) and all(word.lower() in MISSING for word in words)
        if gaps := [word for word in words if only_gaps or not word]:
            row = int(np.isin(texts, gaps).argmax())
            raise cells.fault(row, column, "the label is missing", _MEND_CELL)
        if texts[-1].lower().rstrip(":") in _SUMMARY_WORDS and (texts == texts[-1]).sum() == 1:
            raise cells.fault(len(texts) - 1, column, "{cell} sums the table up", "delete that row")
        if words or all(name.lstrip("+-").isdecimal() for name in names):
            return labels.from_text(texts)
        return cells.numbers([column], _MEND_CELL)[0]

    def _named_features(self) -> list[int]:
        places = {name: self.columns.find(name) for name in self._features}
        if missing := [name for name, place in places.items() if place is None]:
            raise InputError(
                f"{self._path} has no column {naming.listed(missing)}; "
                f"give it the training data's columns (it has {naming.listed(self.columns.names)})"
            )
        return [place for place in places.values() if place is not None]

    def _match_by_place(self, size: int) -> tuple[Cells, list[int], list[int]]:
        blank = [at for at in self.others([]) if self._starts_blank(at)]
        features = self.others(blank) if self.layout.width > size else self.others([])
        if len(features) > size:
            features = self.others(blank + self.columns.chosen(self._options.ignore_columns))
        targets = []
        if len(features) == size + max(1, len(self._target)):
            targets = self.columns.chosen(self._target) or [self._unnamed_label(features, size)]
        features = [at for at in features if at not in targets]
        self._check_count(features, size)
        return Cells(self.layout, targets), features, targets

    def _starts_blank(self, column: int) -> bool:
        return not any(any(row.cells[column : column + 1]) for row in self.layout.head)

    def _unnamed_label(self, among: Sequence[int], size: int) -> int:
        if self._features and not is_square_image(size) and not self.columns.with_text(among):
            raise InputError(
                f"{self._path} has no header to say which of its {len(among)} columns are the "
                f"features ({naming.listed(self._features)}); add a header line"
            )
        return self.columns.headerless_label(among)

    def _check_count(self, features: Sequence[int], size: int) -> None:
        if len(features) != size:
            raise InputError(
                f"{self._path} has {len(features)} feature columns but the training data has "
                f"{size}; give it the same columns, or drop others with --ignore_columns"
            )


def _examples(columns: Sequence[np.ndarray], may_be_pixels: bool) -> np.ndarray:
    """[rows, columns] of uint8 if the values are pixels, else of float64."""
    pixels = may_be_pixels and all(map(_fits_a_byte, columns))
    return np.array(columns, np.uint8 if pixels else np.float64).T


def _fits_a_byte(values: np.ndarray) -> bool:
    if values.dtype == np.uint8:
        return True
    return values.min() >= 0 and values.max() <= 255 and not (values % 1).any()
