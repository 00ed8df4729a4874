"""Exact nearest-neighbour search. It knows nothing of labels."""

from tfknn.search.index import Index, check_k
from tfknn.search.selection import Neighbors

__all__ = ["Index", "Neighbors", "check_k"]
