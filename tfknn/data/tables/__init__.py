"""CSV and TSV files, as people save them: `layout` -> `cells` -> `columns` -> `reading`."""

from tfknn.data.tables.reading import SUFFIXES, read_queries, read_test, read_training

__all__ = ["SUFFIXES", "read_queries", "read_test", "read_training"]
