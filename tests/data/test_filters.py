from datetime import date, datetime

import numpy as np
import pytest

from foldin.data.details import Details
from foldin.data.filters import Filters, parse_boost, parse_max_per, parse_where
from foldin.errors import InputError

COLUMNS = {
    "title": ["Red wine", "White wine", "Wait..what", "Black tea", "Red tea", None],
    "tags": [("Drink", "cold"), ("drink", "cold"), ("drink", "hot"), ("hot",), ("hot",), None],
    "year": [1995, 1996, 2020, 2021, 2022.0, None],
    "price": [4.99, 5, 10, "20", -1.5, None],
    "added": ["2024-02-29", "2024-03-01", "2024-03-01T23:59:00", "2024-03-02", None, None],
    "stock": ["true", "false", "true", None, None, None],
    "vegan": ["Yes", "no", 1, 0, None, None],
    "age": ["<18", "18..24", "25+", None, None, None],
    "weight": [1, 2, "about 12", None, None, None],
}


@pytest.fixture
def details():
    details = Details()
    details.grow(8)
    details.put(np.arange(6, dtype=np.int32), COLUMNS)
    return details


def rows_of(filters, where):
    return np.flatnonzero(filters.matching(where)).tolist()


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({"tags": "DRINK"}, [0, 1, 2]),
        ({"tags": "hot", "year": ["2020", 2022]}, [2, 4]),
        ({"Title": "red"}, []),
        ({"price": "<5"}, [0, 4]),
        ({"price": "<= 5"}, [0, 1, 4]),
        ({"price": ">5"}, [2, 3]),
        ({"price": "5..20"}, [1, 2, 3]),
        ({"price": "-2..4.99"}, [0, 4]),
        ({"price": "10.."}, [2, 3]),
        ({"price": ">5 <20"}, [2]),
        ({"price": ["<0", 10, ">=20"]}, [2, 3, 4]),
        ({"added": ">=2024-03-01"}, [1, 2, 3]),
        ({"added": ">2024-03-01"}, [3]),
        ({"added": "<=2024-03-01"}, [0, 1, 2]),
        ({"added": "<2024-03-01T12:00"}, [0, 1]),
        ({"added": "2024-03-01..2024-03-01"}, [1, 2]),
        ({"added": date(2024, 2, 29)}, [0]),
        ({"stock": True}, [0, 2]),
        ({"stock": "FALSE"}, [1]),
        ({"vegan": True}, [0, 2]),
        ({"vegan": False}, [1, 3]),
        ({"age": ["<18", "18..24"]}, [0, 1]),
        ({"title": "Wait..what"}, [2]),
        ({"title": "Not..there"}, []),
        ({"year": "9" * 400}, []),
        ({"price": "=10"}, [2]),
        ({"price": ["1e1", "cheap"]}, [2]),
        ({"added": datetime(2024, 3, 2)}, [3]),
        ({"stock": "yes"}, [0, 2]),
        ({"stock": 0}, [1]),
        ({"tags": "!=Cold"}, [2, 3, 4, 5, 6, 7]),
        ({"tags": ["drink", "!=hot"]}, [0, 1]),
    ],
)
def test_what_a_condition_matches(details, where, rows):
    assert rows_of(Filters(details, "item"), where) == rows


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"colour": "red"}, "'title', 'tags', 'year'"),
        ({"title": "<5"}, "'Red wine', which is no number"),
        ({"weight": "1..5"}, "'about 12', which is no number"),
        ({"price": ">2024-03-01"}, "4.99, which is no date"),
        ({"added": ">2024"}, "'2024-02-29', which is no number"),
        ({"price": "<cheap"}, "no comparison with a number or a date"),
        ({"price": "20..10"}, "lower end first"),
        ({"price": "5-10"}, "such as 4.99, so '5-10' can match none"),
        ({"price": "≤5"}, "can match none"),
        ({"added": "March"}, "can match none"),
        ({"stock": "maybe"}, "true or false, never"),
        ({"tags": True}, "not true or false"),
        ({"tags": [{"a": 1}]}, "takes text"),
    ],
)
def test_a_condition_that_cannot_apply_says_why(details, where, cause):
    with pytest.raises(InputError, match=cause):
        Filters(details, "item").matching(where)


def test_filters_follow_changed_details(details):
    filters = Filters(details, "item")
    assert rows_of(filters, {"tags": "cold", "price": "<6"}) == [0, 1]
    details.grow(20)
    details.put(np.array([0, 17], np.int32), {"tags": [("hot",), ("cold",)], "price": [1, 2]})
    assert rows_of(filters, {"tags": "cold", "price": "<6"}) == [1, 17]
    details.put(np.array([1], np.int32), {"price": [None]})
    assert rows_of(filters, {"tags": "cold", "price": "<6"}) == [17]


def test_typed_rules():
    texts = ["genres=Comedy", "genres = a=b", "price>5", "price<=20", "year=<2000"]
    where = {"genres": ["Comedy", "a=b"], "year": ["<2000"], "price": [">5 <=20"]}
    assert parse_where(texts) == where
    assert parse_where(["a!=b", "a!=c=d"]) == {"a": ["!=b", "!=c=d"]}
    assert parse_boost(["show=10:30:1.5"]) == {"show=10:30": 1.5}
    assert parse_max_per(["brand=2"]) == {"brand": 2}
    for parse, text in [(parse_where, "genres"), (parse_boost, "a=b"), (parse_max_per, "2")]:
        with pytest.raises(InputError, match="such as"):
            parse([text])
