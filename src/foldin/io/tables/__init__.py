"""Users' tables, from any source, as checked events and details.

`sources` opens files, frames and rows as one kind of `Table`. `events` and `details` choose its
columns by their `names`, and `cells` turns each column into ids, numbers, times or labels.
"""

from foldin.io.tables.details import default_items, detail_table
from foldin.io.tables.events import rating_table
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.public import read_items, read_ratings, read_users

__all__ = [
    "ReadOptions",
    "default_items",
    "detail_table",
    "rating_table",
    "read_items",
    "read_ratings",
    "read_users",
]
