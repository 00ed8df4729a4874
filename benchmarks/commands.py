"""Whole commands, from the start of their process to its end."""

import pathlib
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageOps

from benchmarks.inputs import Inputs, measurements
from benchmarks.processes import Run, run_python, run_tfknn
from benchmarks.table import compare, duration, goal, row

_PEER_SCRIPT = """
import gzip, sys
import numpy as np
from sklearnex.neighbors import KNeighborsClassifier

def read(name, header):
    content = gzip.open(f"{sys.argv[1]}/{name}-ubyte.gz").read()
    return np.frombuffer(content, np.uint8, offset=header)

def images(part):
    return read(part + "-images-idx3", 16).reshape(-1, 784).astype(np.float32)

model = KNeighborsClassifier(5, metric="manhattan", algorithm="brute")
model.fit(images("train"), read("train-labels-idx1", 8))
print((model.predict(images("t10k")) != read("t10k-labels-idx1", 8)).sum())
"""
_PEER_TABLE_SCRIPT = """
import sys
import pandas as pd
from sklearnex.neighbors import KNeighborsClassifier

train, queries = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
labels = train.pop("label")
model = KNeighborsClassifier(5, metric="manhattan", algorithm="brute")
model.fit((train / train.std()).to_numpy("float32"), labels)
pd.Series(model.predict((queries / train.std()).to_numpy("float32"))).to_csv(sys.argv[3])
"""


def rows(given: Inputs) -> Iterator[str]:
    store = (f"--manual_dir={given.folder}", f"--data_dir={given.scratch / 'store'}")
    first = run_tfknn("--dataset=fashion_mnist", *store)
    yield row("the headline command, preparing tfds first", _cost(first), target=_under(first, 1.5))
    turns = [
        (
            run_python("-m", "tfknn.main", "--k=5", "--dataset=fashion_mnist", *store),
            run_python("-c", _PEER_SCRIPT, given.folder / "fashion_mnist"),
        )
        for _ in range(2)
    ]
    headline, peer = map(_fastest, zip(*turns, strict=True))
    assert "1,377 of 10,000" in headline.result, headline.result
    yield compare("the headline command", headline.seconds, {"intelex script": peer.seconds}, 2)
    memory = (f"{headline.gigabytes:.2f} GB", f"{peer.gigabytes:.2f} GB intelex script")
    yield row("- peak memory", *memory, target=_under(headline, 1.5))
    yield row("the default command, on the sample", _cost(_best()))

    usual = {"fashion_mnist": headline, "mnist": _best("--dataset=mnist", *store)}
    for name, default in usual.items():
        best = run_tfknn(f"--preset={name}_best", *store)
        ratio = best.seconds / default.seconds
        yield row(
            f"`--preset={name}_best` ({best.result['errors']} errors)",
            _cost(best),
            f"{duration(default.seconds)} default settings",
            f"{ratio:.2f} of it",
            f"{goal('at most 3', ratio <= 3)}, {_under(best, 3)}",
        )

    (pictures := given.scratch / "pictures").mkdir()
    for number, digit in enumerate(given.mnist.queries[:1000]):
        drawing = ImageOps.invert(Image.fromarray(digit.reshape(28, 28))).resize((280, 280))
        drawing.convert("RGB").save(pictures / f"{number}.png")
    model = f"--model_dir={given.scratch / 'model'}"
    yield row("`export` of MNIST", _cost(run_tfknn("export", "--dataset=mnist", *store, model)))
    yield row("`predict` on one picture", _cost(_best("predict", pictures / "0.png", model)))
    yield row("`predict` on 1,000 of 280x280", _cost(run_tfknn("predict", pictures, model)))

    train, queries = _write_tables(given)
    files = (queries, f"--dataset={train}", f"--output={given.scratch / 'labels.csv'}")
    table = run_python("-m", "tfknn.main", "predict", *files)
    peer = run_python("-c", _PEER_TABLE_SCRIPT, train, queries, given.scratch / "peer.csv")
    ours, theirs = (
        np.loadtxt(given.scratch / name, int, delimiter=",", skiprows=1, usecols=column)
        for name, column in [("labels.csv", 2), ("peer.csv", 1)]
    )
    assert np.mean(ours == theirs) > 0.999  # The peer rounds otherwise.
    case = "`predict` from CSV to CSV, 100,000 rows of 20 columns against 20,000"
    yield compare(case, table.seconds, {"pandas and intelex script": peer.seconds})


def _write_tables(given: Inputs) -> tuple[pathlib.Path, pathlib.Path]:
    rows = measurements(20).examples
    labels = (rows[:, :3] > np.median(rows[:, :3], axis=0)).sum(axis=1)
    names = ",".join(f"x{number}" for number in range(20))
    train, queries = given.scratch / "train.csv", given.scratch / "queries.csv"
    labelled = np.column_stack([rows + np.random.default_rng(0).normal(size=rows.shape), labels])
    np.savetxt(train, labelled[:20_000], "%.6g", ",", header=names + ",label", comments="")
    np.savetxt(queries, rows, "%.6g", ",", header=names, comments="")
    return train, queries


def _best(*arguments: object) -> Run:
    return _fastest(run_tfknn(*arguments) for _ in range(2))


def _fastest(runs: Iterable[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


def _cost(run: Run) -> str:
    return f"{duration(run.seconds)}, {run.gigabytes:.2f} GB"


def _under(run: Run, gigabytes: float) -> str:
    return goal(f"under {gigabytes} GB", run.gigabytes < gigabytes)
