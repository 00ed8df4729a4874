"""Readers for each source of examples. All give the same `Source`, and none prints.

source = load("fashion_mnist", Options())
model = tfknn.Classifier(source.train.inputs(), source.train.labels)
"""

from tfknn.data.loading import load, read_labelled
from tfknn.data.part import Part
from tfknn.data.queries import is_query_file, read_queries
from tfknn.data.source import Options, Schema, Source

__all__ = [
    "Options",
    "Part",
    "Schema",
    "Source",
    "is_query_file",
    "load",
    "read_labelled",
    "read_queries",
]
