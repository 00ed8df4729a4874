"""Prints one table of tfknn's times beside its peers', and marks the targets that it misses."""

import argparse
import pathlib
import tempfile

from benchmarks import (
    commands,
    evaluation,
    http_load,
    interfaces,
    living,
    readers,
    scale,
    search,
    table,
)
from benchmarks.inputs import Inputs

_SECTIONS = {
    "images": search.images,
    "sizes": search.sizes,
    "untuned": search.untuned,
    "ties": search.ties,
    "living": living.rows,
    "settings": search.settings,
    "interfaces": interfaces.rows,
    "readers": readers.rows,
    "commands": commands.rows,
    "evaluation": evaluation.rows,
    "http": http_load.rows,
    "scale": scale.rows,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=pathlib.Path, help="holds mnist/ and fashion_mnist/, as IDX")
    parser.add_argument("--only", nargs="+", choices=_SECTIONS, default=_SECTIONS)
    options = parser.parse_args()
    print(table.HEADER)
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            for row in _SECTIONS[name](Inputs(options.data.resolve(), pathlib.Path(scratch))):
                print(row, flush=True)


if __name__ == "__main__":
    main()
