"""Which model suits some data, and how it holds up as ratings arrive."""
