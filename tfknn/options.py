"""A model's options. The command line checks flags against these before TensorFlow loads."""

import dataclasses
import numbers

import numpy as np

from tfknn.errors import InputError

METRIC_NAMES = ("l1", "l2", "cosine")
WEIGHTS = ("uniform", "distance", "hyperplane")
TIES = ("lowest", "highest", "nearest")


@dataclasses.dataclass(frozen=True)
class FeatureOptions:
    """Which transforms to apply. They run in this order, and 0 turns one off.

    Attributes:
        deskew: shear each image upright.
        gradient_stride: describe an image by its edges, on a grid of this spacing.
        standardize: scale each column to unit variance.
        entropy_weights: weight each column by how much it says about the class.
        components: project on this many principal components, and on the class discriminants.
    """

    deskew: bool = False
    gradient_stride: int = 0
    standardize: bool = False
    entropy_weights: bool = False
    components: int = 0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, switch = getattr(self, field.name), field.type is bool
            whole = isinstance(value, numbers.Integral | np.bool_) and int(value) >= 0
            if not whole or switch != isinstance(value, bool | np.bool_):
                expected = "True or False" if switch else "a whole number, 0 or more"
                raise InputError(f"{field.name} must be {expected}; got {value!r}")
            object.__setattr__(self, field.name, bool(value) if switch else int(value))

    def chosen(self, *names: str) -> list[str]:
        """The options that are on, among those named or among all."""
        return [name for name in names or dataclasses.asdict(self) if getattr(self, name)]

    @property
    def fitted(self) -> list[str]:
        """The chosen options that learn from the training rows."""
        return self.chosen("standardize", "entropy_weights", "components")

    @property
    def supervised(self) -> list[str]:
        """The chosen options that learn from their labels too."""
        return self.chosen("entropy_weights", "components")
