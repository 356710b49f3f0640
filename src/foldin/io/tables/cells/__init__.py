"""Columns as ids, numbers, times and details, under the rules for one value in `foldin.data`."""
