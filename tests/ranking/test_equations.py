"""The compiled loops beside plain NumPy."""

from collections import Counter

import numpy as np
import pytest

from foldin import Recommender
from foldin.ranking import Ranker
from foldin.ranking.fit.training import gradients
from foldin.ranking.network import FANS, HIDDEN, MIXTURE, NEIGHBOURS, SHARPNESS, SIGNALS, TREND
from foldin.ranking.state.lowrank import READOUT
from foldin.ranking.state.transitions import FOLLOWS, MASK, NEARNESS, PRECEDES, START, WINDOW
from foldin.ranking.state.trends import GROWTH, TOTAL
from tests.contract.samples import two_camps
from tests.ranking.logs import item_row, readers, tables


def transitions(rec, way):
    held, counts = tables(rec), {}
    for item, row in enumerate(held["rows"]):
        for bucket in range(row[START], row[START] + row[MASK] + 1):
            for partner, count in zip(
                held["partners"][bucket], held["counts"][bucket, way], strict=True
            ):
                if count:
                    counts[item, partner - 1] = count
    return counts


def counted(rec, rows):
    histories, counts = {}, Counter()
    for row in rows:
        item, earlier = item_row(rec, row["item"]), histories.setdefault(row["user"], [])
        for distance, other in enumerate(earlier[::-1][:WINDOW]):
            counts[other, item] += NEARNESS[distance] * (other != item)
        earlier.append(item)
    return dict(+counts)


def test_a_fit_and_a_stream_count_the_same_transitions_and_forgetting_takes_them_back():
    rows = [row for row in readers(600) if row["item"] < 200]
    rec = Recommender(auto_refresh=False).fit(rows[:700])
    for row in rows[700:]:
        rec.record(row["user"], row["item"], timestamp=row["timestamp"])
    assert transitions(rec, FOLLOWS) == counted(rec, rows)
    assert transitions(rec, PRECEDES) == {(b, a): x for (a, b), x in counted(rec, rows).items()}
    gone = {row["user"] for row in rows[::40]}
    rec.forget(users=sorted(gone))
    assert transitions(rec, FOLLOWS) == counted(rec, [r for r in rows if r["user"] not in gone])
    store = rec._writer.engine.data.store
    assert not tables(rec)["steps"][: store.slots][store.arrays.user[: store.slots] < 0].any()


def test_rates_are_decayed_counts_through_every_rescaling():
    rows = [row | {"timestamp": 1e9 + k} for k, row in enumerate(readers())]
    rec = Recommender(auto_refresh=False).fit(rows[:1500]).update(rows[1500:])
    held, items = tables(rec), [item_row(rec, row["item"]) for row in rows]
    for rate, growth in enumerate(held["decay"][GROWTH]):
        wanted = np.bincount(items, growth ** -np.arange(len(rows))[::-1].astype(float))
        shares = held["rates"][: len(wanted), rate] / held["decay"][TOTAL, rate]
        assert shares == pytest.approx(wanted / wanted.sum(), abs=1e-6)


def test_the_search_finds_the_best_items_by_the_equation():
    rows = [row[:2] for row in two_camps(400, 600, 20)]
    rec = Recommender(tune_lists=False).fit(rows)
    held, own = tables(rec), [item_row(rec, item) for user, item in rows if user == 5]
    held["mixture"][[NEIGHBOURS, SHARPNESS, FANS]] = 0
    vectors, count = held["vectors"], held["count"]
    scores = vectors @ (vectors[own] / (count[own, None] + 20)).sum(axis=0)
    scores += held["mixture"][TREND] * (count + 1) / (len(rows) + 1) / (10 + len(own))
    scores[own] = 0
    top = rec.recommend(5, 30)
    assert [item_row(rec, each.item) for each in top] == np.argsort(-scores)[:30].tolist()
    assert [each.score for each in top] == pytest.approx(np.sort(scores)[::-1][:30], rel=1e-4)


def test_the_basis_follows_a_stream_as_a_refit_would():
    def reconstruction(rec):
        ids, vectors = rec.item_vectors()
        vectors = vectors[np.argsort(ids)]
        return (vectors @ tables(rec)["matrices"][READOUT] @ vectors.T).ravel()

    rows = [row[:2] for row in two_camps(900, 50)]
    rec = Recommender(tune_lists=False, auto_refresh=False).fit(rows[:5400])
    for row in rows[5400:]:
        rec.rate(*row)
    refit = Recommender(tune_lists=False).fit(rows)
    assert np.corrcoef(reconstruction(rec), reconstruction(refit))[0, 1] > 0.95


def test_an_affinity_is_the_network_of_its_signals():
    rec = Recommender().fit(readers())
    held, ranker = tables(rec), rec._writer.engine.ranker
    held["mixture"][FANS] = 0
    top = rec.recommend_for([203, 204], 1)[0]
    evidence = ranker._scratch.searchers[True].evidence
    signals = evidence.signals[:, evidence.chosen.tolist().index(item_row(rec, top.item))]
    fraction, exponent = np.frexp(1 + abs(signals * held["scales"]))
    sums = held["layer"] @ np.append(np.sign(signals) * (exponent + 2 * fraction - 2), 1)
    assert held["output"].any()
    assert signals[MIXTURE] == pytest.approx(
        held["mixture"][:MIXTURE] @ signals[:MIXTURE], rel=1e-4
    )
    assert np.log(top.score) == pytest.approx(
        held["output"] @ sums[:-1].clip(0) + sums[-1], abs=1e-3
    )


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    layer, output = rng.normal(0, 0.2, (HIDDEN + 1, SIGNALS + 1)), rng.normal(0, 0.2, HIDDEN)
    inputs, weights = rng.normal(size=(SIGNALS + 1, 5, 7)), rng.random(5)
    stands_for, taken = rng.integers(4, size=(5, 7)), rng.random((5, 7)) / 7

    def loss(layer, output):
        sums = np.tensordot(layer, inputs, 1)
        logits = np.tensordot(output, sums[:-1].clip(0), 1) + sums[-1]
        return weights @ (np.log1p((np.exp(logits) * stands_for).sum(1)) - (logits * taken).sum(1))

    steps = rng.normal(0, 1e-7, layer.shape), rng.normal(0, 1e-7, output.shape)
    slopes = gradients(layer, output, inputs, stands_for, taken, weights)
    moved = loss(layer + steps[0], output + steps[1]) - loss(layer, output)
    assert moved == pytest.approx(sum(map(np.vdot, steps, slopes, strict=True)), rel=1e-3)


def test_the_item_side_alone_gives_the_same_lists():
    engine = Recommender().fit(readers())._writer.engine
    ranker, users = engine.ranker, np.arange(50, dtype=np.int32)
    shard = Ranker.of(engine.data, engine.estimators.training, ranker.shared())
    whole, part = (each.recommend_many(None, users, 10, None, False) for each in (ranker, shard))
    assert all(map(np.array_equal, whole[:3], part[:3], strict=True))


@pytest.mark.parametrize(
    "name", ["steps", "latest", "rows", "partners", "embedded", "used", "sweep"]
)
def test_an_index_out_of_range_is_refused(name):
    engine = Recommender().fit(readers(30))._writer.engine
    arrays = engine.ranker.arrays()
    with pytest.raises(ValueError, match="out of range"):
        Ranker.restore(
            engine.data, engine.estimators.training, arrays | {name: arrays[name] + 10**6}
        )
