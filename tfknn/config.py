"""A model's options: each one's default, help and check, written once.

Flags, constructors and an export's settings derive from `ModelConfig`. The tables give each part
as "module:attribute", so that flags can be checked before TensorFlow loads.
"""

import dataclasses
import functools
import inspect
import math
import numbers
import pkgutil
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from tfknn.errors import InputError, check_choice

METRICS = {
    "l1": "tfknn.metrics:L1",
    "l2": "tfknn.metrics:L2",
    "cosine": "tfknn.metrics:Cosine",
    "dot": "tfknn.metrics:Dot",
    "chebyshev": "tfknn.metrics:Chebyshev",
    "hamming": "tfknn.metrics:Hamming",
    "minkowski": "tfknn.metrics:Minkowski",
}
WEIGHTINGS = {
    "uniform": "tfknn.voting:uniform",
    "distance": "tfknn.voting:inverse_distance",
    "softmax": "tfknn.voting:softmax",
    "hyperplane": "tfknn.voting:hyperplane",
}
TIES = {
    "lowest": "tfknn.voting:prefer_lowest",
    "highest": "tfknn.voting:prefer_highest",
    "nearest": "tfknn.voting:prefer_nearest",
}
# What `tune` can go by, and the task of each.
SCORES = {"accuracy": "classify", "balanced_accuracy": "classify", "rmse": "regress"}

# The hyperplane vote's cost grows as the cube of k.
MAX_HYPERPLANE_K = 256

# Takes an option's name and value, and gives the value as a plain Python type.
Check = Callable[[str, Any], Any]
_Class = TypeVar("_Class", bound=type)


@functools.cache
def _resolve(path: str) -> Any:
    return pkgutil.resolve_name(path)


def lookup(option: str, name: str, table: Mapping[str, str]) -> Any:
    """The class or function that a table gives for a name. An unknown name raises."""
    check_choice(option, name, table)
    return _resolve(table[name])


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"`{name}` must be True or False; got {value!r}")
    return bool(value)


def whole_number(least: int) -> Check:
    """The check of a whole number that is at least `least`."""

    def check(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
            raise InputError(f"`{name}` must be a whole number, {least} or more; got {value!r}")
        return int(value)

    return check


def _number(rule: str, holds: Callable[[float], bool]) -> Check:
    def check(name: str, value: Any) -> float:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (real and math.isfinite(value) and holds(float(value))):
            raise InputError(f"`{name}` must be {rule}; got {value!r}")
        return float(value)

    return check


def _option(default: Any, check: Check, help: str, step: str | None = None) -> Any:
    """A field. One with a `step` is a feature step, which runs if the option is on."""
    metadata = {"help": help, "check": check, "choices": None, "step": step}
    return dataclasses.field(default=default, metadata=metadata)


def _choice(default: str, table: Mapping[str, str], help: str) -> Any:
    def check(name: str, value: Any) -> str:
        check_choice(name, value, table)
        return str(value)

    metadata = {"help": help, "check": check, "choices": table, "step": None}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    """The checked options of a classifier or a regressor. Feature steps run in this order."""

    k: int = _option(5, whole_number(1), "How many neighbours vote.")
    metric: str = _choice("l1", METRICS, "The distance.")
    weights: str = _choice("uniform", WEIGHTINGS, "How much each neighbour's vote counts.")
    ties: str = _choice("lowest", TIES, "Which label wins a tied vote.")
    p: float = _option(
        2.0, _number("1 or more", lambda p: p >= 1), "The power of the minkowski metric."
    )
    temperature: float = _option(
        0.07,
        _number("above 0", lambda temperature: temperature > 0),
        "Softmax weights are exp(-distance / temperature).",
    )
    max_distance: float | None = _option(
        None,
        _number("a finite number", lambda _: True),
        "A query with no example this near is marked as unknown.",
    )
    deskew: bool = _option(
        False, _switch, "Shear each image upright.", "tfknn.features.images:Deskew"
    )
    gradient_stride: int = _option(
        0,
        whole_number(0),
        "Compare histograms of oriented gradients (HOG), on a grid this many pixels apart.",
        "tfknn.features.images:OrientedGradients",
    )
    standardize: bool | None = _option(
        None,
        _switch,
        "Scale each numeric column to unit variance. By default this is on for table files that "
        "do not hold pixels and for any table with text columns, and off for all else.",
        "tfknn.features.linear:Standardize",
    )
    entropy_weights: bool = _option(
        False,
        _switch,
        "Weight each numeric column by its mutual information with the class.",
        "tfknn.features.linear:EntropyWeights",
    )
    components: int = _option(
        0,
        whole_number(0),
        "Project on this many principal components (PCA) and on the linear discriminants (LDA).",
        "tfknn.features.linear:Projection",
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, field.metadata["check"](field.name, value))
        if self.p != ModelConfig.p and self.metric != "minkowski":
            raise InputError(f"`p` needs `metric=minkowski`; the metric is {self.metric}")
        if self.temperature != ModelConfig.temperature and self.weights != "softmax":
            raise InputError(f"`temperature` needs `weights=softmax`; they are {self.weights}")
        if self.weights == "hyperplane" and self.k > MAX_HYPERPLANE_K:
            raise InputError(
                f"the hyperplane vote takes a k of at most {MAX_HYPERPLANE_K}; got {self.k}"
            )
        if (self.max_distance or 0) < 0 and self.metric != "dot":
            raise InputError(f"`max_distance` must be 0 or more; got {self.max_distance}")
        if self.weights == "distance" and self.metric == "dot":
            raise InputError(
                "`weights=distance` divides by distances, and those of `metric=dot` can be "
                "negative; use `weights=softmax`"
            )

    @classmethod
    def from_names(cls, values: Mapping[str, Any]) -> Self:
        """The options among `values`. Those that it lacks keep their defaults."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: values[name] for name in names if name in values})

    @property
    def steps(self) -> list[str]:
        """The names of the feature steps that are on, in the order in which they run."""
        return [name for name in STEPS if getattr(self, name)]

    def changes(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}


_DEFAULTS = vars(ModelConfig())
STEPS: dict[str, str] = {
    field.name: field.metadata["step"]
    for field in dataclasses.fields(ModelConfig)
    if field.metadata["step"]
}


def documents_options(cls: _Class) -> _Class:
    """Writes the help of a constructor's options in place of `{options}` in its docstring."""
    taken, lines = inspect.signature(cls.__init__).parameters, []  # type: ignore[misc]
    for field in dataclasses.fields(ModelConfig):
        if field.name in taken:
            choices = field.metadata["choices"]
            listed = f" One of {', '.join(choices)}." if choices else ""
            line = f"{field.name}: {field.metadata['help']}{listed}"
            lines += textwrap.wrap(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").replace("    {options}", "\n".join(lines))
    return cls
