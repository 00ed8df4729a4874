"""Tables as people have them.

formats (delimited, layout)  a file, through a library, to a `Table` of raw columns
cells (texts)                a raw column to numbers or text
ids, label                   which columns name the rows, and which one is the label
training, matching           a `Table` to a `Source`, or to the columns of a model
"""

from tfknn.data.tables.formats import is_table_file
from tfknn.data.tables.matching import read_queries, read_test
from tfknn.data.tables.training import read_training

__all__ = ["is_table_file", "read_queries", "read_test", "read_training"]
