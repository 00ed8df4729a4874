"""What every reader takes and gives."""

import dataclasses
import re
from pathlib import Path

from tfknn.data.part import Part
from tfknn.errors import InputError, check_choice

TASKS = ("classify", "regress")


@dataclasses.dataclass(frozen=True)
class Options:
    """How to read a data set. Each field mirrors the flag of its name."""

    test_data: str | None = None
    data_dir: str | None = None
    manual_dir: str | None = None
    task: str = "classify"
    label_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    keep_columns: tuple[str, ...] = ()
    image_size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        check_choice("task", self.task, TASKS)
        if self.image_size and (len(self.image_size) != 2 or min(self.image_size) < 1):
            raise InputError(
                f"--image_size must be a height and a width above 0; got {self.image_size}"
            )


@dataclasses.dataclass(frozen=True)
class Source:
    """A data set.

    Attributes:
        name: short, and safe as the name of a folder or a served model.
        train: the training part.
        test: the test part, if there is one.
        class_names: what each label stands for, where that is known.
        columns: the feature columns of a table that has a header.
        target: the label columns of such a table.
        public: whether the examples are published ones, which anybody may be shown.
        notes: sentences for the user about what was read.
    """

    name: str
    train: Part
    test: Part | None = None
    class_names: dict[int | str, str] = dataclasses.field(default_factory=dict)
    columns: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    public: bool = False
    notes: tuple[str, ...] = ()


def safe_name(text: str) -> str:
    """`text` with only letters, digits, `_` and `-`."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:64].strip("_-") or "data"


def name_of(path: Path) -> str:
    """The name of the data set that a file or folder holds."""
    return safe_name(path.resolve().name.lstrip(".").partition(".")[0])
