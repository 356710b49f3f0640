"""Random histories against a plain dict, in memory and in an open file side by side."""

import math

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from foldin import Recommender
from tests.contract.samples import assert_same, listed, two_camps

users = st.sampled_from([0, 1, 2, "2", "007", "ann", "Zoë"])
items = st.sampled_from([0, 1, 2, "1", 30, "tea", "jam"])
values = st.sampled_from([0.0, 1.0, 2.5, 4.0, 5.0])
times = st.sampled_from([None, 1e9, 1.5e9, 1.7e9])
rows = st.tuples(users, items, values, times)


class History(RuleBasedStateMachine):
    def __init__(self, model, folder):
        super().__init__()
        self.path, self.copy = folder / "open", folder / "saved"
        self.memory, self.opened = Recommender(model, threads=1), None
        self.truth, self.hidden = {}, set()

    @initialize(start=st.sampled_from([[], two_camps(users=14, items=16, each=10)]))
    def begin(self, start):
        if start:
            self.memory.fit(start)
        self.note(start)
        self.memory.save(self.path, overwrite=True)
        self.opened = Recommender.open(self.path, threads=1)

    def note(self, given):
        for user, item, value, time in given:
            earlier = self.truth.get((str(user), str(item)), (None, None))[1]
            if time is None or earlier is None or time >= earlier:
                self.truth[str(user), str(item)] = value, time

    def both(self, call):
        result = call(self.memory)
        assert call(self.opened) == result
        return result

    @rule(row=rows)
    def rate(self, row):
        self.both(lambda rec: rec.rate(*row))
        self.note([row])

    @precondition(lambda self: self.truth)
    @rule(pick=st.integers(0, 200), value=values, time=times)
    def rate_again(self, pick, value, time):
        self.rate((*list(self.truth)[pick % len(self.truth)], value, time))

    @rule(batch=st.lists(rows, min_size=1, max_size=12))
    def update(self, batch):
        self.both(lambda rec: rec.update(batch) is rec)
        self.note(batch)

    @rule(item=items, genre=st.sampled_from(["Drama", "Comedy"]), hide=st.booleans())
    def describe_and_hide(self, item, genre, hide):
        self.both(lambda rec: rec.update(items=[{"item": item, "genres": genre}]) is rec)
        self.both(lambda rec: (rec.hide if hide else rec.unhide)(item))
        (self.hidden.add if hide else self.hidden.discard)(str(item))

    @rule(user=users, item=items, which=st.sampled_from([["user"], ["item"], ["user", "item"]]))
    def forget(self, user, item, which):
        named = {side: {"user": user, "item": item}[side] for side in which}
        gone = [
            (u, i)
            for u, i in self.truth
            if u == str(named.get("user", u)) and i == str(named.get("item", i))
        ]
        assert self.both(lambda rec: rec.forget(**named)) == len(gone)
        for pair in gone:
            del self.truth[pair]
        if which == ["item"]:
            self.hidden.discard(str(item))

    @rule()
    def refresh(self):
        self.both(lambda rec: rec.refresh() is rec)

    @rule()
    def save_and_load(self):
        self.memory.save(self.copy, overwrite=True)
        self.memory = Recommender.load(self.copy, threads=1)

    @rule(checkpoint=st.booleans())
    def reopen(self, checkpoint):
        if checkpoint:
            self.opened.checkpoint()
        self.opened.close()
        self.opened = Recommender.open(self.path, threads=1)

    @invariant()
    def holds_the_ratings_of_the_dict(self):
        for rec in (self.memory, self.opened):
            assert {(str(u), str(i)): (r, t) for u, i, r, t in rec.ratings().rows()} == self.truth

    @invariant()
    def lists_are_sound(self):
        top = self.memory.recommend(2, 1000)
        rated = {item for user, item in self.truth if user == "2"}
        shown = set(map(str, listed(top)))
        assert len(shown) == len(top)
        assert not shown & (rated | self.hidden)
        assert shown >= {item for _, item in self.truth} - rated - self.hidden
        assert all(math.isfinite(each.score) and 0 <= each.rating <= 5 for each in top)
        assert top == self.opened.recommend(2, 1000)

    def teardown(self):
        if self.opened is not None:
            self.opened.close()
            assert_same(Recommender.load(self.path), self.memory)


def test_any_history_matches_a_plain_dict(model, tmp_path):
    quick = settings(
        max_examples=5, stateful_step_count=25, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(lambda: History(model, tmp_path), settings=quick)
