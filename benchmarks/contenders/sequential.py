"""Peers for the tests in time order. Both see each new event of a user at once.

Where one has too little to say, as for a user it does not know, trending fills her list.
"""

import copy
import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

import polars as pl

from foldin.evaluation import Trending


class Sasrec:
    """RecTools' SASRec with a full softmax. It is not trained again during a replay."""

    # The last fit, which a longer one on the same data continues: (what, model, epochs, seconds).
    latest: ClassVar[tuple[Any, Any, int, float]] = None, None, 0, 0.0

    def __init__(self, epochs: int, **settings: Any) -> None:
        self.epochs, self.settings = epochs, settings

    def fit(self, events: pl.DataFrame) -> None:
        import pandas as pd
        import torch
        from rectools.dataset import Dataset
        from rectools.models import SASRecModel

        logging.disable(logging.INFO)
        warnings.simplefilter("ignore")
        what = len(events), self.settings
        known, model, done, seconds = Sasrec.latest
        if known != what or done > self.epochs:
            torch.manual_seed(0)
            model, done, seconds = SASRecModel(**self.settings), 0, 0.0
        rows = {"user_id": events["user"].to_list(), "item_id": events["item"].to_list()}
        in_order = pd.to_datetime(range(len(events)), unit="s")
        dataset = Dataset.construct(pd.DataFrame(rows | {"weight": 1.0, "datetime": in_order}))
        start = time.process_time()
        if more := self.epochs - done:
            model.fit_partial(dataset, more, more)
        Sasrec.latest = what, model, self.epochs, seconds + time.process_time() - start

        self._network = model.torch_model.eval()
        self._vectors = self._network.item_model.get_all_embeddings().detach()
        self._items = model.data_preparator.item_id_map.external_ids.tolist()  # 0 is the padding
        self._rows = {item: row for row, item in enumerate(self._items)}
        self._histories: dict[Any, list[int]] = defaultdict(list)
        for user, item in events.select("user", "item").iter_rows():
            self._remember(user, item)
        self._trending = Trending().fit(events)

    @property
    def fit_seconds(self) -> float:
        return Sasrec.latest[3]

    def record(self, user: Any, item: Any, *_: Any) -> None:
        self._remember(user, item)
        self._trending.record(user, item)

    def recommend(self, user: Any, n: int) -> Iterator[Any]:
        """As the model's own `recommend` scores, without building a data set for each event."""
        import torch

        length = self.settings["session_max_len"]
        if history := self._histories[user][-length:]:
            with torch.inference_mode():
                padded = torch.tensor([[0] * (length - len(history)) + history])
                state = self._network.encode_sessions({"x": padded}, self._vectors)[0, -1]
                scores = self._vectors[1:] @ state
            yield from (
                self._items[row + 1] for row in scores.topk(min(n, len(scores)))[1].tolist()
            )
        yield from self._trending.recommend(user, n)

    def _remember(self, user: Any, item: Any) -> None:
        if item in self._rows:
            self._histories[user].append(self._rows[item])


class Rtrec:
    """rtrec's SLIM. Every `batch` events, the items that they touched are fitted again."""

    latest: ClassVar[tuple[Any, Any, float]] = None, None, 0.0  # (what, model, seconds)

    def __init__(self, batch: int | None, **settings: Any) -> None:
        self.batch, self.settings = batch, settings

    def fit(self, events: pl.DataFrame) -> None:
        from rtrec.models import SLIM

        warnings.simplefilter("ignore")
        self._users: dict[Any, int] = {}
        self._items: dict[Any, int] = {}
        columns = events.select("user", "item", "value", "timestamp")
        rows = [self._numbered(*row) for row in columns.iter_rows()]
        if Rtrec.latest[0] != (what := (len(events), self.settings)):
            start, model = time.process_time(), SLIM(min_value=0, max_value=15, **self.settings)
            model.add_interactions(rows)
            model.bulk_fit(parallel=False, progress_bar=False)
            Rtrec.latest = what, model, time.process_time() - start
        self._model = copy.deepcopy(Rtrec.latest[1])
        self._fitted_items, self._names = len(self._items), list(self._items)
        self._waiting: list[tuple[int, int, float, float]] = []
        self._trending = Trending().fit(events)

    @property
    def fit_seconds(self) -> float:
        return Rtrec.latest[2]

    def record(self, user: Any, item: Any, _kind: str, value: float, timestamp: float) -> None:
        self._trending.record(user, item)
        row = self._numbered(user, item, value, timestamp)
        self._waiting.append(row)
        if row[1] < self._fitted_items:  # it cannot score a history that holds any other
            self._model.add_interactions([row])
        if len(self._waiting) == self.batch:
            self._model.fit(self._waiting, update_interaction=True, progress_bar=False)
            self._fitted_items, self._names, self._waiting = len(self._items), list(self._items), []

    def recommend(self, user: Any, n: int) -> Iterator[Any]:
        if self._model.interactions.get_user_items(self._users.get(user, -1)):
            best = self._model.recommend(self._users[user], top_k=n, filter_interacted=False)
            yield from (self._names[row] for row in best)
        yield from self._trending.recommend(user, n)

    def _numbered(self, user: Any, item: Any, value: float, timestamp: float) -> Any:
        user = self._users.setdefault(user, len(self._users))
        return user, self._items.setdefault(item, len(self._items)), float(timestamp), value
