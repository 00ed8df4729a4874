"""Transforms that are applied to examples and queries alike, to give a better distance."""

from tfknn.features.chain import Features

__all__ = ["Features"]
