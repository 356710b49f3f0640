from foldin.io.tables import ReadOptions, detail_table, rating_table

HEADER = ("user", "item", "rating", "timestamp")
ROWS = [
    ("mia", "0042", 3.5, 1600000000),
    ("mia", "42", 0.0, 1600000600),
    ("rené", "null", -2.0, 1600090000),
    ("tom", "2e5", 5.0, 1610000000),
]


def text(separator=",", end="\n", header=HEADER, rows=ROWS, cell="{}"):
    lines = [header, *rows] if header else rows
    return "".join(separator.join(map(cell.format, line)) + end for line in lines)


def rows_of(table):
    """The ratings as tuples, without the columns that the table lacks."""
    columns = [[side.distinct[code] for code in side.codes] for side in (table.users, table.items)]
    for numbers in (table.values, table.times):
        if numbers is not None:
            columns.append([None if x != x else x for x in numbers.tolist()])
    return list(zip(*columns, strict=True))


def read(source, **options):
    return rows_of(rating_table(source, ReadOptions(**options)))


def details(source, side="item", **options):
    table = detail_table(source, side, ReadOptions(**options))
    return {
        each: {name: cells[row] for name, cells in table.columns.items()}
        for row, each in enumerate(table.ids)
    }
