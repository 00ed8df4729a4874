"""Cuts tfknn/data/sample.npz from Debian's dataset-fashion-mnist package.

Run `python scripts/cut_sample.py` where tfknn is installed. Every run writes the same arrays.
"""

from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from tfknn.data import catalog, idx

SIZES = {"train": 5000, "test": 1000}
SAMPLE = Path(__file__).resolve().parents[1] / "tfknn" / "data" / "sample.npz"


def main() -> None:
    source = idx.read_folder(catalog.DEBIAN_FASHION_MNIST)
    info = tfds.builder_cls("fashion_mnist")().info
    arrays = {"class_names": np.array(info.features["label"].names)}
    for split, size in SIZES.items():
        part = getattr(source, split).take(size)
        arrays |= {f"x_{split}": part.to_array(), f"y_{split}": part.labels}
    np.savez_compressed(SAMPLE, allow_pickle=False, **arrays)
    print(f"{SAMPLE}: {SAMPLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
