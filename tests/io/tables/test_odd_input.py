"""What fuzzing found: each is read or refused, and none raises another kind of error."""

import io
import zipfile
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from foldin.errors import InputError
from tests.io.tables.samples import details, read


@pytest.mark.parametrize("reader", [read, details])
@pytest.mark.parametrize(
    ("source", "options"),
    [
        (pd.DataFrame({"user": [1j], "item": [1j]}), {}),
        (pd.DataFrame({"user": [Decimal("sNaN"), None], "item": None}), {}),
        ([np.array(1)], {}),
        ([{10**5000: None}], {}),
        ([(pd.NA, 1, 1)], {}),
        ([(10**5000, 1, 1)], {}),
        ([(), ""], {"skip_bad_rows": True}),
        ([(), Decimal(3)], {"wide": True}),
    ],
)
def test_odd_rows_are_refused(reader, source, options):
    with pytest.raises(InputError):
        reader(source, **options)


@pytest.mark.parametrize("cell", [Decimal("sNaN"), Fraction(10**400), pd.NA, pd.NaT])
def test_a_detail_that_is_no_finite_number_is_empty(cell):
    assert details({1: {"price": cell}}) == {1: {"price": None}}


def test_a_workbook_whose_directory_points_nowhere_is_refused(saved):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
    damaged = bytearray(packed.getvalue())
    damaged[-5] += 1  # the directory's offset
    with pytest.raises(InputError, match="not a readable workbook"):
        read(saved(bytes(damaged)))


def test_pandas_na_is_no_time():
    assert read([(1, 2, 3, pd.NA), (1, 3, 3, 5)]) == [(1, 2, 3, None), (1, 3, 3, 5)]


def test_rows_without_cells_hold_no_ratings():
    assert read([{}, {}], wide=True) == []
