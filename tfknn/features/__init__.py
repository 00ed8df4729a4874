"""Steps that are applied to examples and queries alike, to give a better distance."""

from tfknn.features.columns import Columns
from tfknn.features.pipeline import Features

__all__ = ["Columns", "Features"]
