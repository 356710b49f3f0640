"""Random histories against a plain dict, in memory and in an open file side by side."""

import math
from collections import Counter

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
events = st.tuples(
    users,
    items,
    st.sampled_from(["view", "purchase", "return"]),
    st.sampled_from([1.0, 3.0, -1.0]),
    st.sampled_from([1e9, 1.2e9, 1.7e9]),
)


class History(RuleBasedStateMachine):
    def __init__(self, model, folder):
        super().__init__()
        self.path, self.copy = folder / "open", folder / "saved"
        self.memory, self.opened = Recommender(model, threads=1), None
        self.truth, self.others, self.hidden = {}, {}, set()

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

    @rule(batch=st.lists(events, min_size=1, max_size=6))
    def record(self, batch):
        if len(batch) == 1:
            self.both(lambda rec: rec.record(*batch[0]))
        else:
            names = "user", "item", "event", "value", "timestamp"
            table = [dict(zip(names, row, strict=True)) for row in batch]
            self.both(lambda rec: rec.update(table) is rec)
        sums = Counter()
        for user, item, kind, amount, time in batch:
            sums[str(user), str(item), kind, time, amount < 0] += amount
        self.others |= sums

    @rule(visitor=st.sampled_from(["007", "ann"]))
    def merge_into_a_new_account(self, visitor):
        account = f"account {len(self.memory.events())} {len(self.hidden)}"
        if not self.memory.knows(user=account):
            self.both(lambda rec: rec.merge_users(visitor, into=account))
            for held in (self.truth, self.others):
                for key in [key for key in held if key[0] == visitor]:
                    held[account, *key[1:]] = held.pop(key)

    @rule(cut=st.sampled_from([1e9, 1e9 + 600, 1.3e9]))
    def forget_old(self, cut):
        held = len(self.truth) + len(self.others)
        self.truth = {k: v for k, v in self.truth.items() if v[1] is None or v[1] >= cut}
        self.others = {k: v for k, v in self.others.items() if k[3] >= cut}
        gone = held - len(self.truth) - len(self.others)
        assert self.both(lambda rec: rec.forget(before=cut)) == gone

    @rule(item=items, genre=st.sampled_from(["Drama", "Comedy"]), hide=st.booleans())
    def describe_and_hide(self, item, genre, hide):
        self.both(lambda rec: rec.update(items=[{"item": item, "genres": genre}]) is rec)
        self.both(lambda rec: (rec.hide if hide else rec.unhide)(item))
        (self.hidden.add if hide else self.hidden.discard)(str(item))

    @rule(user=users, item=items, which=st.sampled_from([["user"], ["item"], ["user", "item"]]))
    def forget(self, user, item, which):
        named = {side: {"user": user, "item": item}[side] for side in which}
        gone = [
            (u, i, *rest)
            for u, i, *rest in [*self.truth, *self.others]
            if u == str(named.get("user", u)) and i == str(named.get("item", i))
        ]
        assert self.both(lambda rec: rec.forget(**named)) == len(gone)
        for key in gone:
            del (self.truth if len(key) == 2 else self.others)[key]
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
    def holds_the_events_of_the_dicts(self):
        for rec in (self.memory, self.opened):
            assert {(str(u), str(i)): (r, t) for u, i, r, t in rec.ratings().rows()} == self.truth
            others = [row for row in rec.events().rows() if row[2] != "rating"]
            assert {(str(u), str(i), k, t, v < 0): v for u, i, k, v, t in others} == self.others
            assert len(others) == len(self.others)

    @invariant()
    def lists_are_sound(self):
        top = self.memory.recommend(2, 1000)
        pairs = [key[:2] for key in [*self.truth, *self.others]]
        rated = {item for user, item in pairs if user == "2"}
        shown = set(map(str, listed(top)))
        assert len(shown) == len(top)
        assert not shown & (rated | self.hidden)
        assert shown >= {item for _, item in pairs} - rated - self.hidden
        assert all(math.isfinite(each.score) for each in top)
        assert all(0 <= each.rating <= 5 if self.truth else each.rating is None for each in top)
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
