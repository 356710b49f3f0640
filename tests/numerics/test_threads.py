import numpy as np
import pytest
from threadpoolctl import threadpool_info

from foldin.numerics.threads import Workers, serial_blas, spans


def test_nested_work_comes_back_in_order():
    workers = Workers(3)
    rows = workers.map(lambda row: workers.map(lambda k: row * k, range(5)), range(7))
    assert rows == np.outer(range(7), range(5)).tolist()


def test_an_error_in_any_piece_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Workers(2).map(lambda k: 1 / (k - 30), range(50))


def test_spans_cover_each_row_once():
    costs = np.random.default_rng(0).pareto(1, 500)
    rows = [row for first, last in spans(costs, costs.sum() / 9) for row in range(first, last)]
    assert rows == list(range(500))


def test_the_blas_limit_is_lifted_by_the_last_to_leave():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info()]

    before = threads()
    with serial_blas():
        with serial_blas():
            inside = threads()
        assert threads() == inside
    assert threads() == before
