"""Whole commands, from the start of their process to its end."""

import pathlib
from collections.abc import Iterable, Iterator

from PIL import Image, ImageOps

from benchmarks.inputs import Inputs
from benchmarks.processes import Run, run_python, run_tfknn
from benchmarks.table import compare, duration, goal, row

_FLAGS = pathlib.Path(__file__).parents[1] / "flags"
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


def rows(given: Inputs) -> Iterator[str]:
    store = (f"--manual_dir={given.folder}", f"--data_dir={given.scratch / 'store'}")
    first = run_tfknn("--dataset=fashion_mnist", *store)
    yield row("the headline command, preparing tfds first", _cost(first), target=_under(first, 1.5))
    turns = [
        (
            run_tfknn("--dataset=fashion_mnist", *store),
            run_python("-c", _PEER_SCRIPT, given.folder / "fashion_mnist"),
        )
        for _ in range(3)
    ]
    headline, peer = map(_fastest, zip(*turns, strict=True))
    assert headline.result["errors"] == 1377, headline.result
    yield compare("the headline command", headline.seconds, {"intelex script": peer.seconds}, 1.5)
    memory = (f"{headline.gigabytes:.2f} GB", f"{peer.gigabytes:.2f} GB intelex script")
    yield row("- peak memory", *memory, target=_under(headline, 1.5))
    yield row("the default command, on the sample", _cost(_best()))

    usual = {"fashion_mnist": headline, "mnist": _best("--dataset=mnist", *store)}
    for name, default in usual.items():
        best = _best(f"--flagfile={_FLAGS / name}_best.flags", *store)
        ratio = best.seconds / default.seconds
        yield row(
            f"{name}_best.flags ({best.result['errors']} errors)",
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
    yield row("`predict` on 1,000 of 280x280", _cost(_best("predict", pictures, model)))


def _best(*arguments: object) -> Run:
    return _fastest(run_tfknn(*arguments) for _ in range(2))


def _fastest(runs: Iterable[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


def _cost(run: Run) -> str:
    return f"{duration(run.seconds)}, {run.gigabytes:.2f} GB"


def _under(run: Run, gigabytes: float) -> str:
    return goal(f"under {gigabytes} GB", run.gigabytes < gigabytes)
