"""A synthetic switch of taste: the kernel-mapping paper says that its perceptron follows one."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from foldin.data.tables import EventTable, IdColumn
from foldin.evaluation.comparison import summarised
from foldin.evaluation.reproduction.plan import Plan
from foldin.evaluation.reproduction.shared import Row, fitted, run_all
from foldin.evaluation.scoring import score
from foldin.models import DEFAULT_MODEL, model_named
from foldin.models.kmr import KMR, PerceptronKMR
from foldin.models.protocol import Model
from foldin.numerics.arrays import Array
from foldin.numerics.threads import Workers

USERS, SWITCHERS, FILMS = 300, 30, 200
BEFORE, AFTER = 60, 100  # each switcher's ratings; the others give BEFORE + AFTER
BETAS = (0.5, 0.8, 0.9, 0.95, 0.99)
_STEP = 5
_NOISE = 0.5


class Switch(NamedTuple):
    before: EventTable
    after: EventTable  # by turns: each switcher's first rating, then each one's second
    test: EventTable  # the switchers' new taste, on films that they never rate


def switch_of_taste(seed: int) -> Switch:
    """Films are of two genres. A user gives one about 4.5 and the other about 1.5."""
    rng = np.random.default_rng(seed)
    turn, user = np.divmod(np.arange(FILMS * USERS), USERS)
    film = np.argsort(rng.random((FILMS, USERS)), axis=0).ravel()
    switched = (user < SWITCHERS) & (turn >= BEFORE)
    likes = (user % 2 == film % 2) != switched
    rating = np.round(np.where(likes, 4.5, 1.5) + rng.normal(0, _NOISE, len(user))).clip(1, 5)
    table = EventTable(_column(user), _column(film), rating)
    given = turn < BEFORE + AFTER
    return Switch(*map(table.take, (given & ~switched, given & switched, ~given & switched)))


def following(plan: Plan, workers: Workers) -> pl.DataFrame:
    """MAE on the new taste, by how many ratings each switcher has given since the switch."""
    models: dict[str, Model] = {f"perceptron, β = {b}": PerceptronKMR.paper(beta=b) for b in BETAS}
    models |= {"incremental KMR": KMR.paper(), DEFAULT_MODEL: model_named(DEFAULT_MODEL)}
    switches = map(switch_of_taste, range(plan.folds))
    jobs = [partial(_followed, *each, switch) for switch in switches for each in models.items()]
    return summarised(run_all("A switch of taste", jobs, workers), "model", "since")


def _followed(name: str, model: Model, switch: Switch) -> Iterator[Row]:
    recommender = fitted(model, switch.before)
    for since in range(0, AFTER + 1, _STEP):
        if since:
            rows = np.arange((since - _STEP) * SWITCHERS, since * SWITCHERS)
            recommender.update(switch.after.take(rows))
        yield {"model": name, "since": since} | score(recommender, switch.test, "mae")


def _column(numbers: Array) -> IdColumn:
    return IdColumn.of(numbers.tolist())
