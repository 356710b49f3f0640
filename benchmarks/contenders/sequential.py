"""Peers for the tests in time order. Both see each new event of a user at once.

They take and give only plain Python values, as their NumPy need not be foldin's.
"""

import copy
import logging
import time
import warnings
from collections import defaultdict
from functools import cache
from typing import Any

Event = tuple[Any, Any, float, float]  # user, item, value, time


def ask(peer: type, method: str, *arguments: Any) -> Any:
    """Call a method of this process's one `peer`."""
    return getattr(_only(peer), method)(*arguments)


@cache
def _only(peer: type) -> Any:
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    return peer()


class Sasrec:
    """RecTools' SASRec with a full softmax. It is not trained again during a replay."""

    _fitted_to: Any = None
    _epochs = 0

    def fit(self, events: list[Event], settings: dict[str, Any]) -> float:
        """Returns its CPU seconds. With only more epochs, it goes on from the last fit."""
        import pandas as pd
        import torch
        from rectools.dataset import Dataset
        from rectools.models import SASRecModel

        epochs = settings.pop("epochs")
        if self._fitted_to != (events, settings) or self._epochs > epochs:
            torch.manual_seed(0)
            self._model, self._epochs, self._seconds = SASRecModel(**settings), 0, 0.0
        pairs = pd.DataFrame([event[:2] for event in events], columns=["user_id", "item_id"])
        in_order = pd.to_datetime(range(len(events)), unit="s")
        dataset = Dataset.construct(pairs.assign(weight=1.0, datetime=in_order))
        start = time.process_time()
        if more := epochs - self._epochs:
            self._model.fit_partial(dataset, more, more)
        self._seconds += time.process_time() - start
        self._fitted_to, self._epochs = (events, settings), epochs

        self._length = settings["session_max_len"]
        self._network = self._model.torch_model.eval()
        self._vectors = self._network.item_model.get_all_embeddings().detach()
        self._items = self._model.data_preparator.item_id_map.external_ids.tolist()  # 0 pads
        self._rows = {item: row for row, item in enumerate(self._items)}
        self._histories: dict[Any, list[int]] = defaultdict(list)
        for event in events:
            self.record(event)
        return self._seconds

    def record(self, event: Event) -> None:
        user, item, *_ = event
        if item in self._rows:
            self._histories[user].append(self._rows[item])

    def recommend(self, user: Any, n: int) -> list[Any]:
        """As the model's own `recommend` scores, without building a data set for each event."""
        import torch

        if not (history := self._histories[user][-self._length :]):
            return []
        with torch.inference_mode():
            padded = torch.tensor([[0] * (self._length - len(history)) + history])
            state = self._network.encode_sessions({"x": padded}, self._vectors)[0, -1]
            scores = self._vectors[1:] @ state
        return [self._items[row + 1] for row in scores.topk(min(n, len(scores)))[1].tolist()]


class Rtrec:
    """rtrec's SLIM. Every `batch` events, the items that they touched are fitted again."""

    _fitted_to: Any = None

    def fit(self, events: list[Event], settings: dict[str, Any]) -> float:
        """Returns its CPU seconds. The last fit is used again if only `batch` differs."""
        from rtrec.models import SLIM

        self._batch = settings.pop("batch")
        self._users: dict[Any, int] = {}
        self._items: dict[Any, int] = {}
        rows = list(map(self._numbered, events))
        if self._fitted_to != (events, settings):
            start, self._fitted = time.process_time(), SLIM(min_value=0, max_value=15, **settings)
            self._fitted.add_interactions(rows)
            self._fitted.bulk_fit(parallel=False, progress_bar=False)
            self._fitted_to, self._seconds = (events, settings), time.process_time() - start
        self._model, self._names, self._waiting = copy.deepcopy(self._fitted), list(self._items), []
        return self._seconds

    def record(self, event: Event) -> None:
        row = self._numbered(event)
        self._waiting.append(row)
        if row[1] < len(self._names):  # it cannot score a history that holds any other
            self._model.add_interactions([row])
        if len(self._waiting) == self._batch:
            self._model.fit(self._waiting, update_interaction=True, progress_bar=False)
            self._names, self._waiting = list(self._items), []

    def recommend(self, user: Any, n: int) -> list[Any]:
        if not self._model.interactions.get_user_items(self._users.get(user, -1)):
            return []
        best = self._model.recommend(self._users[user], top_k=n, filter_interacted=False)
        return [self._names[row] for row in best]

    def _numbered(self, event: Event) -> tuple[int, int, float, float]:
        user, item, value, timestamp = event
        user = self._users.setdefault(user, len(self._users))
        return user, self._items.setdefault(item, len(self._items)), float(timestamp), value
