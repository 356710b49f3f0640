import copy
import functools

import pytest

from foldin import Recommender
from tests.contract.samples import EVERY_MODEL, item_details, two_camps


@pytest.fixture(params=EVERY_MODEL)
def model(request):
    return EVERY_MODEL[request.param]


@functools.cache
def _fitted(model):
    return Recommender(model, threads=1).fit(two_camps(), item_details())


@pytest.fixture
def rec(model):
    """Fitted to `two_camps`, with item details."""
    return copy.deepcopy(_fitted(model))
