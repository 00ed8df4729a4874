"""Each reader of data sets, beside the library that a user would otherwise call."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars
import pyarrow.csv
from PIL import Image

from benchmarks.inputs import Inputs
from benchmarks.table import best_time, compare, duration, goal, row
from tfknn import data

_MIXED_ROWS = 1_000_000
# VmHWM, unlike ru_maxrss, leaves out the memory of the process that started this one.
_PEAK_MEMORY = """
import pathlib, re, sys
from tfknn import data
data.load(sys.argv[1], data.Options())
print(re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def rows(given: Inputs) -> Iterator[str]:
    yield from _mixed_table(given.scratch / "mixed.csv")
    yield from _images(given)


def _mixed_table(path: Path) -> Iterator[str]:
    _write_mixed(path)
    ours = best_time(lambda: len(data.load(str(path), data.Options()).train))[0]
    theirs = best_time(lambda: len(pd.read_csv(path)))[0]
    case = f"read a mixed CSV, {_MIXED_ROWS:,} x 30"
    verdict = goal("at most 1.5 times as long", ours <= 1.5 * theirs)
    yield row(case, duration(ours), f"{duration(theirs)} pandas", f"{theirs / ours:.2f}x", verdict)
    command = [sys.executable, "-c", _PEAK_MEMORY, str(path)]
    peak = 1024 * int(subprocess.run(command, check=True, capture_output=True).stdout) / 1e9
    yield row(f"{case}: peak memory", f"{peak:.2f} GB", target=goal("under 3 GB", peak < 3))


def _write_mixed(path: Path) -> None:
    """An id, 12 measurements, 6 counts, 9 categories, a date and a label; some cells are NA."""
    random = np.random.default_rng(0)

    def drawn(values: list[str]) -> polars.Series:
        return polars.Series(values).gather(random.integers(len(values), size=_MIXED_ROWS))

    columns: dict[str, Any] = {"id": np.arange(1, _MIXED_ROWS + 1)}
    for at in range(12):
        values = random.normal(size=_MIXED_ROWS).round(4)
        values[random.random(_MIXED_ROWS) < 0.05 * (at % 2)] = np.nan
        columns[f"measure {at}"] = polars.Series(values, nan_to_null=True)
    for at in range(6):
        columns[f"count {at}"] = random.poisson(10**at, _MIXED_ROWS)
    for at, size in enumerate([2, 3, 5, 8, 12, 30, 200, 3000, 50_000]):
        columns[f"group {at}"] = drawn([f"kind {number}" for number in range(size)])
    columns["day"] = drawn([str(np.datetime64("2020-01-01") + day) for day in range(1000)])
    columns["label"] = drawn(["yes", "no"])
    polars.DataFrame(columns).write_csv(path, null_value="NA")


def _images(given: Inputs) -> Iterator[str]:
    def read(path: Any, **options: Any) -> float:
        return best_time(lambda: data.load(str(path), data.Options(**options)).train.to_array())[0]

    _, examples, _, labels, _ = given.mnist
    table = given.scratch / "train.csv"
    frame = pd.DataFrame(examples[:42_000]).add_prefix("pixel")
    frame.insert(0, "label", labels[:42_000])
    frame.to_csv(table, index=False)
    readers = {
        "polars": lambda: polars.read_csv(table).to_numpy(),
        "pyarrow": lambda: pyarrow.csv.read_csv(table).to_pandas().to_numpy(),
        "pandas": lambda: pd.read_csv(table).to_numpy(),
    }
    theirs = {name: best_time(reader)[0] for name, reader in readers.items()}
    yield compare("read Kaggle's MNIST CSV, 42,000 x 785", read(table), theirs)

    archive = given.scratch / "train.npz"
    np.savez_compressed(archive, x_train=examples, y_train=labels)
    theirs = {"NumPy": best_time(lambda: dict(np.load(archive)))[0]}
    yield compare("read an .npz, 60,000 images", read(archive), theirs)
    yield row("read gzipped IDX, 70,000 images", duration(read(given.folder / "mnist")))
    store = {"manual_dir": str(given.folder), "data_dir": str(given.scratch / "store")}
    data.load("mnist", data.Options(**store))
    yield row("read prepared tfds, 60,000 images", duration(read("mnist", **store)))

    classes = given.scratch / "classes"
    for number in range(5000):
        (folder := classes / str(labels[number])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(examples[number].reshape(28, 28)).save(folder / f"{number}.png")
    pillow = best_time(lambda: [np.asarray(Image.open(path)) for path in classes.glob("*/*")])[0]
    yield compare("read class folders, 5,000 PNGs", read(classes), {"Pillow": pillow})
