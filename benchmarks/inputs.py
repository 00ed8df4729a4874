"""The real data sets, and seeded made-up ones that the search was not tuned on."""

import dataclasses
import functools
import pathlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfknn import data

_SHIFTS = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1), (0, 2)]


class Task(NamedTuple):
    """Flat examples and queries, with labels where they have them."""

    name: str
    examples: np.ndarray
    queries: np.ndarray
    labels: np.ndarray | None = None
    truth: np.ndarray | None = None


@dataclasses.dataclass
class Inputs:
    """Where the IDX folders are, and an empty folder to write in."""

    folder: pathlib.Path
    scratch: pathlib.Path

    @functools.cached_property
    def fashion(self) -> Task:
        return self._read("Fashion", "fashion_mnist")

    @functools.cached_property
    def mnist(self) -> Task:
        return self._read("MNIST", "mnist")

    @functools.cached_property
    def banking(self) -> Task | None:
        """Sentence embeddings of Banking77, if the folder has them."""
        if not (path := self.folder / "banking77" / "minilm.npz").exists():
            return None
        with np.load(path) as arrays:
            parts = [arrays[name].astype(np.float32) for name in ("x_train", "x_test")]
        return Task("Banking77 embeddings", *parts)

    def _read(self, name: str, folder: str) -> Task:
        source = data.load(str(self.folder / folder), data.Options())
        flat = (part.to_array().reshape(len(part), -1) for part in (source.train, source.test))
        return Task(name, *flat, source.train.labels, source.test.labels)


def shifted_copies(images: np.ndarray, copies: int) -> Iterator[np.ndarray]:
    """Batches of flat 28x28 images, each copy moved by a pixel or two."""
    for shift in _SHIFTS[:copies]:
        for batch in np.array_split(images.reshape(-1, 28, 28), 10):
            yield np.roll(batch, shift, axis=(1, 2)).reshape(len(batch), -1)


def shuffled(task: Task) -> Task:
    order = np.random.default_rng(0).permutation(task.examples.shape[1])
    return Task("shuffled columns", task.examples.take(order, 1), task.queries.take(order, 1))


def colour(task: Task) -> Task:
    """32x32x3 images: clothes in random colours and places, on shaded and grainy grounds."""
    random = np.random.default_rng(0)

    def paint(flat: np.ndarray) -> np.ndarray:
        ink = np.pad(flat.reshape(-1, 28, 28, 1) / 255, [(0, 0), (2, 2), (2, 2), (0, 0)])
        ink = np.roll(ink, random.integers(-2, 3, 2), axis=(1, 2))
        dye, top, bottom = random.uniform(0, 245, (3, len(flat), 1, 1, 3))
        ground = top + (bottom - top) * np.linspace(0, 1, 32)[:, None, None]
        painted = ink * dye + (1 - ink) * ground + random.uniform(0, 10, (len(flat), 32, 32, 3))
        return painted.astype(np.uint8).reshape(len(flat), -1)

    parts = (np.split(part, len(part) // 50) for part in (task.examples, task.queries[:2000]))
    return Task("32x32x3 images", *(np.concatenate([*map(paint, part)]) for part in parts))


def embeddings() -> Task:
    """1,000 overlapping classes, with a spectrum that decays slowly as a network's does."""
    random = np.random.default_rng(0)
    mixing = np.linalg.qr(random.standard_normal((768, 768))).Q / np.arange(1, 769)[:, None] ** 0.4
    classes = random.standard_normal((1000, 768), np.float32)[random.integers(1000, size=105_000)]
    rows = (classes + random.standard_normal(classes.shape, np.float32)) @ mixing.astype(np.float32)
    return Task("100,000 x 768 embeddings", rows[:100_000], rows[100_000:])


def measurements(columns: int) -> Task:
    """A table of correlated, skewed float64 columns."""
    random = np.random.default_rng(0)
    rows = random.gamma(2, size=(110_000, columns)) @ random.standard_normal((columns, columns))
    return Task(f"100,000 x {columns} table", rows[:100_000], rows[100_000:])


def noise() -> Task:
    rows = np.random.default_rng(0).integers(256, size=(62_000, 784), dtype=np.uint8)
    return Task("60,000 x 784 noise", rows[:60_000], rows[60_000:])


def counts() -> Task:
    """Sparse word counts of documents on 50 topics."""
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.full(500, 0.3), 50)
    rows = random.poisson(200 * topics[random.integers(50, size=52_000)]).astype(np.float32)
    return Task("50,000 x 500 counts", rows[:50_000], rows[50_000:])


def ties() -> dict[str, Task]:
    """Ordinary rows, and rows of the same size whose distances tie or nearly tie."""
    random = np.random.default_rng(0)
    examples, queries = np.split(random.standard_normal((103_000, 16), np.float32), [100_000])
    one_hot = np.eye(16, dtype=np.float32)[random.integers(16, size=103_000)]
    cases = {
        "ordinary rows": (examples, queries),
        "equal rows": (np.full_like(examples, 0.5), queries),
        "one-hot rows": np.split(one_hot, [100_000]),
        "far queries": (examples, queries + 1000),
    }
    return {name: Task(f"100,000 x 16, {name}", *parts) for name, parts in cases.items()}


def with_categories(rows: int) -> Task:
    """25 standardised columns, and then 5 of category codes, the last with 50,000 categories."""
    random = np.random.default_rng(0)
    numbers = random.gamma(2, size=(rows + 2000, 25)) @ random.standard_normal((25, 25))
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    codes = random.integers(0, [2, 3, 7, 20, 50_000], (len(numbers), 5))
    table = np.hstack([numbers, codes]).astype(np.float32)
    return Task(f"{rows:,} x 30 table with categories", table[:rows], table[rows:])
