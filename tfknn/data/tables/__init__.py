"""Tables as people have them.

1. `formats` reads a file into a `Table` of raw columns, through `delimited` or `libraries`.
2. `cells` turns a raw column into numbers or categories.
3. `label` and `ids` find the label, and the columns that name the rows.
4. `training` makes a `Source` of that. `matching` finds a model's columns in another table.
"""

from tfknn.data.tables.formats import is_table_file
from tfknn.data.tables.matching import read_test
from tfknn.data.tables.training import read_training

__all__ = ["is_table_file", "read_test", "read_training"]
