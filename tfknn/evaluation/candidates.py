"""The settings that `tune` tries: those that can suit the data, with the fixed options kept."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfknn._internal.pixels import are_images, image_shape
from tfknn.config import ModelConfig
from tfknn.errors import InputError
from tfknn.features.images import gradient_columns
from tfknn.features.pipeline import steps_using_labels
from tfknn.model import Classifier, Model

# Options, and their values.
Changes = dict[str, Any]

_MOST_COMPONENTS = 192
_ROWS_FOR_EACH_COMPONENT = 5
# The time of an eigendecomposition grows as the cube of the width.
_WIDEST_PROJECTED = 2048
# Points of the HOG grid along an image's longer side.
_GRID_POINTS = (7, 9)
# Softmax's temperature, as a share of the usual gap between the nearest and the farthest neighbour.
_TEMPERATURE_SHARE = 0.25
_SAMPLE_ROWS = 500


def spaces(model: Model, fixed: Changes) -> list[ModelConfig]:
    """The metrics and feature steps to try. Each takes a search of its own."""
    images = fixed.get("deskew") or fixed.get("gradient_stride") or _holds_images(model)
    tried = _for_images(model, fixed) if images else _for_columns(model)
    if not isinstance(model, Classifier):
        configs = _valid({"k": 1, "standardize": False} | changes | fixed for changes in tried)
        return [config for config in configs if not steps_using_labels(config)]
    base = {"k": 1, "standardize": False, "ties": "nearest"}
    return _valid(base | changes | fixed for changes in tried)


def votes(
    space: ModelConfig, fixed: Changes, distances: np.ndarray, classify: bool
) -> list[ModelConfig]:
    """The weightings to try in a space, whose neighbours lie at `[queries, k]` distances."""
    tried: list[Changes] = [{"weights": "uniform"}, {"weights": "distance"}]
    gaps = distances[:, -1] - distances[:, 0]
    gap = np.median(gaps[gaps > 0]) if gaps.any() else 1
    tried += [{"weights": "softmax", "temperature": float(f"{_TEMPERATURE_SHARE * gap:.2g}")}]
    tried += [{"weights": "hyperplane"}] * classify
    wanted = (each for each in tried if fixed.get("weights", each["weights"]) == each["weights"])
    base = vars(space) | {"k": distances.shape[1]}
    return _valid(base | changes | fixed for changes in wanted)


def _holds_images(model: Model) -> bool:
    """Whether the examples are images: by their shape or, if they are flat, by their looks."""
    examples = model.examples
    if model.table or not image_shape(examples.shape):
        return False
    sample = examples.read(np.arange(0, examples.count, -(-examples.count // _SAMPLE_ROWS)))
    return sample.ndim > 2 or are_images(sample) or are_images(np.rint(255.0 * sample))


def _for_columns(model: Model) -> list[Changes]:
    numeric = model.examples.columns - model.parts.categories
    # Between points on a line or in a plane, an angle says too little.
    angles = ["cosine"] * (numeric > 2 and not model.parts.categories)
    scalings = (True, False) if numeric else (False,)
    tried: list[Changes] = [
        {"standardize": scaled, "metric": metric}
        for scaled in scalings
        for metric in ("l1", "l2", *angles)
    ]
    if numeric > 1:
        scaled = {"standardize": True}
        tried += [scaled | {"metric": metric, "entropy_weights": True} for metric in ("l1", "l2")]
        tried += [scaled | {"metric": "l2", "components": _components(model, numeric)}]
    return tried


def _for_images(model: Model, fixed: Changes) -> list[Changes]:
    shape = image_shape(model.examples.shape)
    assert shape  # Else the model could not have image steps.
    height, width, channels = shape
    coarse, fine = (max(round(max(height, width) / points), 1) for points in _GRID_POINTS)
    tried: list[Changes] = [{"metric": metric} for metric in ("l1", "l2", "cosine")]
    # Deskewing is for ink on a plain ground, which is grey.
    for deskew in (False, True) if channels == 1 else (False,):
        for stride, project in ((coarse, False), (coarse, True), (fine, True)):
            stride, columns = fixed.get("gradient_stride", stride), model.examples.columns
            if stride:
                columns = gradient_columns(shape, stride)
            if columns >= fixed.get("components", 0):
                steps = {
                    "gradient_stride": stride,
                    "components": project * _components(model, columns),
                }
                tried.append({"metric": "l2", "deskew": deskew, **steps})
    return tried


def _components(model: Model, columns: int) -> int:
    """How many components to project on; 0 where there are too many columns."""
    most = min(columns, _MOST_COMPONENTS, model.examples.count // _ROWS_FOR_EACH_COMPONENT)
    return most if columns <= _WIDEST_PROJECTED else 0


def _valid(tried: Iterable[Changes]) -> list[ModelConfig]:
    """The distinct configs of those options that go together."""
    configs = []
    for options in tried:
        with contextlib.suppress(InputError):
            configs.append(ModelConfig(**options))
    return list(dict.fromkeys(configs))
