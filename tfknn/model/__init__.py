"""Features, an index and a vote, put together."""

from tfknn.model.base import Model
from tfknn.model.classifier import Classifier
from tfknn.model.metadata import Metadata, picture_convention
from tfknn.model.regressor import Regressor

__all__ = ["Classifier", "Metadata", "Model", "Regressor", "picture_convention"]
