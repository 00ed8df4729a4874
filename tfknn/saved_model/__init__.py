"""Exports: the format and its migrations, the signatures, and the folders of versions."""

from tfknn.saved_model.exporting import export
from tfknn.saved_model.format import load

__all__ = ["export", "load"]
