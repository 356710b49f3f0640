"""Users' tables, from any source, as checked ratings and details.

`sources` opens a file, a frame or rows as one kind of `table.Table`. `ratings` and `details`
then choose its columns and check them, a chunk at a time.
"""

from foldin.io.tables.details import detail_table
from foldin.io.tables.options import ReadOptions
from foldin.io.tables.public import read_items, read_ratings, read_users
from foldin.io.tables.ratings import rating_table

__all__ = [
    "ReadOptions",
    "detail_table",
    "rating_table",
    "read_items",
    "read_ratings",
    "read_users",
]
