"""Features, an index and a vote, put together."""

from tfknn.model.base import Model, Poll
from tfknn.model.classifier import Classifier
from tfknn.model.loading import load
from tfknn.model.regressor import Regressor

__all__ = ["Classifier", "Model", "Poll", "Regressor", "load"]
