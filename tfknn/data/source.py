"""What every reader takes and gives."""

import dataclasses
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from tfknn.data.part import Part
from tfknn.errors import InputError, check_choice

TASKS = ("classify", "regress")


def _option(default: Any, help_text: str, **metadata: Any) -> Any:
    return dataclasses.field(default=default, metadata={"help": help_text, **metadata})


@dataclasses.dataclass(frozen=True)
class Options:
    """How to read a data set. Each field's `metadata["help"]` says what it means."""

    test_data: str | None = _option(None, "A path to a separate test part.")
    data_dir: str | None = _option(None, "Where tfds keeps its data sets.")
    manual_dir: str | None = _option(None, "A folder of a tfds set's files, downloaded by hand.")
    task: str | None = _option(
        None,
        "Predict classes or quantities. Default: classes, but labels that look like quantities "
        "stop the run.",
        choices=TASKS,
    )
    label_column: str | None = _option(
        None,
        "The name or number of a table's label column; several for regression. Default: the "
        "column that clearly is the label.",
    )
    ignore_columns: tuple[str, ...] = _option((), "A table's columns to leave out.")
    keep_columns: tuple[str, ...] = _option(
        (), "A table's columns to use as they are, though they look like ids or mistyped numbers."
    )
    image_size: tuple[int, int] | None = _option(
        None, "Resize a data set's pictures to HEIGHTxWIDTH."
    )
    id_column: str | None = _option(
        None, "The column that names a table's rows. Default: one that is plainly an id."
    )
    encoding: str | None = _option(
        None, "The encoding of a text table. Default: UTF-8, Windows-1252 or UTF-16, as detected."
    )
    sheet: str | None = _option(
        None, "The name or number of the workbook's sheet to read. Default: the only table."
    )

    def __post_init__(self) -> None:
        if self.task is not None:
            check_choice("task", self.task, TASKS)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"{error}; set `encoding` to a name such as cp1252") from error
        if self.image_size and (len(self.image_size) != 2 or min(self.image_size) < 1):
            raise InputError(
                f"`image_size` must be a height and a width above 0; got {self.image_size}"
            )


@dataclasses.dataclass(frozen=True)
class Source:
    """A data set.

    Attributes:
        name: short, and safe as the name of a folder or a served model.
        train: the training part.
        test: the test part, if there is one.
        class_names: what each label stands for, where that is known.
        columns: the feature columns of a table; with no header, "column 1" and so on by place,
            or none if they are pixels.
        target: the label columns of a table.
        public: whether the examples are published ones, which anybody may be shown.
        notes: sentences for the user about what was read.
        id_column: the name of the table's column that gave the ids.
    """

    name: str
    train: Part
    test: Part | None = None
    class_names: dict[int | str, str] = dataclasses.field(default_factory=dict)
    columns: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    public: bool = False
    notes: tuple[str, ...] = ()
    id_column: str | None = None

    @property
    def is_table(self) -> bool:
        """Whether the examples are the rows of a table that does not hold pixels."""
        return self.train.table is not None


@dataclasses.dataclass(frozen=True)
class Schema:
    """What the training data had, and so what test data and queries must have.

    Attributes:
        shape: of one example.
        columns: `Source.columns`.
        target: `Source.target`.
        id_column: `Source.id_column`.
        categories: the columns that held no numbers.
        is_table: `Source.is_table`.
    """

    shape: tuple[int, ...]
    columns: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    id_column: str | None = None
    categories: Collection[str] = ()
    is_table: bool = False

    @classmethod
    def of(cls, source: Source) -> Self:
        """The schema of a source's training part."""
        train = source.train
        columns = (
            () if train.table is None else zip(source.columns, train.table.columns, strict=True)
        )
        categories = {
            name
            for name, cells in columns
            if cells.type != "double" or cells.null_count == len(cells)
        }
        names = (source.columns, source.target, source.id_column)
        return cls(train.shape, *names, categories, source.is_table)

    @property
    def size(self) -> int:
        """How many feature columns the training file had."""
        return len(self.columns) or math.prod(self.shape)


def safe_name(text: str) -> str:
    """`text` with only letters, digits, `_` and `-`."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:64].strip("_-") or "data"


def name_of(path: Path) -> str:
    """The name of the data set that a file or folder holds."""
    return safe_name(path.resolve().name.lstrip(".").partition(".")[0])
