"""What one request may ask for. docs/service.md lists these."""

BODY_BYTES = 4 << 20
BATCH = 10_000  # ratings, items, users or listed ids
LIST_LENGTH = 1_000
REASONS = 10  # for each item of a list
DETAILS = 100  # names in one batch of items or users
SEARCH_CHARACTERS = 200
