"""Limits far above real use. What passes one is refused at once. docs/inputs.md lists them."""

ID_CHARACTERS = 1_000
LINE_BYTES = 1 << 24
COLUMNS = 100_000
CELLS = 100_000_000  # in a table of details, or a sheet
WORKBOOK_BYTES = 1 << 30  # unpacked
RATING_SIZE = 1e9
LIST_LENGTH = 1_000_000_000
RANK = 512
EVENTS = 2**32 - 2
KINDS = 1_000
KIND_CHARACTERS = 100
