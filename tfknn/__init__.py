"""Exact k-nearest-neighbour prediction as a TensorFlow graph."""

import importlib
from typing import TYPE_CHECKING, Any

from tfknn.errors import InputError

if TYPE_CHECKING:
    from tfknn.evaluation import audit, evaluate, sweep, tune
    from tfknn.model import Classifier, Regressor
    from tfknn.saved_model import load
    from tfknn.search import Index

__version__ = "0.2.0"
__all__ = [
    "Classifier",
    "Index",
    "InputError",
    "Regressor",
    "audit",
    "evaluate",
    "load",
    "sweep",
    "tune",
]

# Names load on first use, so that the command's --help need not wait for TensorFlow.
_HOMES = {
    "Classifier": "model",
    "Index": "search",
    "Regressor": "model",
    "audit": "evaluation",
    "evaluate": "evaluation",
    "load": "saved_model",
    "sweep": "evaluation",
    "tune": "evaluation",
}


def __getattr__(name: str) -> Any:
    if name in ("keras", "sklearn"):
        return importlib.import_module(f"tfknn.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"tfknn.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tfknn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
