"""Real Spark, with executors in processes of their own."""

import math
import os
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

import foldin.spark
from foldin import KMR, Baseline, BayesianSVD, FoldinError, Recommender
from foldin.data.synthetic import film_catalogue
from foldin.errors import DamagedFileError, InputError, ModelFileError, OverwriteError
from foldin.evaluation import judge_lists
from foldin.io.tables.export import ratings_frame
from foldin.ranking.state.trends import FAST, OVERALL
from tests.models.bayesian.test_any_values import fit_rmse, sample
from tests.real_data import fold, log, score
from tests.spark.test_old_shard import PAIRS, PREDICTED, SAVED

QUICK = BayesianSVD(sweeps=4)
FILMS = pl.DataFrame(
    film_catalogue().ratings, ["user", "item", "rating", "timestamp"], orient="row"
)
TRAIN, TEST = (FILMS.filter((pl.int_range(pl.len()) % 5 > 0) == part) for part in (True, False))


def frame(spark, table):
    return spark.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest()))


def collected(table, *order):
    return pl.DataFrame(table.toArrow()).sort(*order or ("user", "item"))


def predicted(spark, model, pairs=TEST):
    return collected(model.predict(frame(spark, pairs)))


def rmse(table):
    return ((table["prediction"] - table["rating"]) ** 2).mean() ** 0.5


@pytest.fixture(scope="module")
def model(spark):
    return foldin.spark.fit(frame(spark, TRAIN), QUICK, partitions=2)


@pytest.fixture(scope="module")
def expected(spark, model):
    return predicted(spark, model)


def test_it_agrees_with_the_local_model(expected):
    local = Recommender(QUICK).fit(TRAIN.drop("timestamp"))
    theirs = expected.with_columns(
        prediction=local.predict_many(expected["user"], expected["item"])
    )
    assert expected.columns == [*TEST.columns, "prediction"]
    assert len(expected) == len(TEST)
    assert rmse(expected) == pytest.approx(rmse(theirs), abs=0.005)


def test_movielens_1m_is_as_accurate_as_on_one_machine(spark, real_data):
    train, test = fold(real_data, "ml-1m").untimed()
    local = score(Recommender().fit(train), test)
    model = foldin.spark.fit(frame(spark, ratings_frame(train)), partitions=3)
    assert rmse(predicted(spark, model, ratings_frame(test))) == pytest.approx(
        local["rmse"], abs=0.003
    )
    assert score(model.to_local(), test)["ndcg"] == pytest.approx(local["ndcg"], abs=0.01)
    model.unpersist()


class ListsFromSpark:
    def fit(self, events):
        model = foldin.spark.fit(frame(SparkSession.active(), events), partitions=3)
        lists = collected(model.recommend_many(), "user", "rank")
        self.lists = dict(lists.group_by("user").agg("item").rows())
        model.unpersist()
        return self

    def recommend(self, user, n, include_rated=False):
        return self.lists[user][:n]


def test_lists_know_what_comes_next_as_well_as_on_one_machine(spark, real_data):
    ours, local = (
        judge_lists(log(real_data, "ml-1m"), subject, test="last_out")["ndcg"]
        for subject in (ListsFromSpark(), None)
    )
    assert ours == pytest.approx(local, abs=0.005)


def test_events_are_held_and_listed_as_a_local_model_does(spark, tmp_path):
    def stored(events):
        return events.sort(pl.all()).cast({"timestamp": float})

    kinds = pl.when(pl.col("rating") > 3).then(pl.lit("purchase")).otherwise(pl.lit("view"))
    shop = TRAIN.select("user", "item", "timestamp", action=kinds, quantity=1)
    shop = pl.concat([shop, shop[:20]])  # equal rows of one table add up
    model = foldin.spark.fit(frame(spark, shop), QUICK, events={"view": 0.5}, partitions=2)
    local = Recommender(QUICK, events={"view": 0.5}).fit(shop)
    lists = collected(model.recommend_many(n=5), "user", "rank")
    assert lists["rating"].is_null().all()
    # Rows are numbered otherwise than locally, which changes a fit's draws as another seed does.
    reseeded = Recommender(QUICK, events={"view": 0.5}, seed=1).fit(shop).recommend_many(n=5)
    ours, theirs = (
        len(each.join(local.recommend_many(n=10), ["user", "item"])) for each in (lists, reseeded)
    )
    assert ours > 0.95 * theirs
    assert model.to_local().kinds == local.kinds
    with pytest.raises(InputError, match="no ratings"):
        model.predict(frame(spark, TEST))

    again = pl.concat([shop[:10].with_columns(quantity=n) for n in (7, -1)])  # and returns
    rated = TEST.filter(pl.col("item") % 2 == 0, pl.col("user") != "viewer1")
    for batch in again, rated:
        model.update(frame(spark, batch))
        local.update(batch)
    model.save(tmp_path / "shop [1]")
    loaded = foldin.spark.load(tmp_path / "shop [1]")
    assert_frame_equal(stored(collected(loaded.events())), stored(local.events()))
    assert loaded.ratings().count() == len(rated)
    answers, copy = predicted(spark, loaded), loaded.to_local()
    assert np.allclose(answers["prediction"], copy.predict_many(answers["user"], answers["item"]))
    assert rmse(answers) < TEST["rating"].std()


def test_heavy_tails_do_as_well_as_the_baseline(spark):
    ratings = sample("counts", "small")
    train, test = ratings[len(ratings) // 5 :], ratings[: len(ratings) // 5]
    model = foldin.spark.fit(frame(spark, train), BayesianSVD(sweeps=3))
    assert rmse(predicted(spark, model, test)) <= 1.02 * fit_rmse(Baseline(), ratings)


def test_a_model_that_the_first_release_saved_predicts_as_it_did_and_goes_on(spark):
    model = foldin.spark.load(SAVED / "0.1.0-model")
    pairs = pl.DataFrame(PAIRS, ["user", "item"], orient="row")
    answers = predicted(spark, model, pairs)["prediction"]
    assert answers.to_list() == pytest.approx(PREDICTED["model"], abs=0.001)
    model.update(spark.createDataFrame([(50, 1, 5), (50, 2, 1)], ["user", "item", "rating"]))
    assert [each.item % 2 for each in model.to_local([50]).recommend(50, 3)] == [1, 1, 1]


def test_split_users_empty_partitions_and_a_retried_task_change_nothing(spark, expected, tmp_path):
    failed = tmp_path / "failed"

    def fail_once(batches):
        for number, batch in enumerate(batches):
            if number == 3 and not failed.exists():
                failed.write_text(str(os.getpid()))
                raise OSError("a task fails part of the way through")
            yield batch

    ratings = frame(spark, TRAIN).repartition(2).union(frame(spark, TRAIN).where("rand() < 0"))
    ratings = ratings.sortWithinPartitions("user")
    assert TRAIN["user"].value_counts()["count"].max() > 2 * 16
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 16)
    try:
        model = foldin.spark.fit(ratings.mapInArrow(fail_once, ratings.schema), QUICK, partitions=3)
    finally:
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    assert int(failed.read_text()) != os.getpid()
    assert_frame_equal(predicted(spark, model), expected, abs_tol=2e-3)


def test_a_local_copy_predicts_and_ranks_the_same(spark, model, expected):
    local = model.to_local()
    assert np.allclose(
        local.predict_many(expected["user"], expected["item"]), expected["prediction"], atol=1e-4
    )
    lists = collected(model.recommend_many(n=5), "user", "rank")
    theirs = local.recommend_many(n=5).sort("user", "rank")
    assert_frame_equal(lists.drop("item", "rating"), theirs.drop("item", "rating"), rel_tol=1e-3)
    assert (lists["item"] == theirs["item"]).mean() > 0.999
    assert lists.join(TRAIN, on=["user", "item"]).is_empty()
    assert local.refresh().info()["ratings"] == len(TRAIN)


def test_strangers_get_predictions_and_lists(spark, model):
    pairs = pl.DataFrame({"user": ["nobody", " viewer1 ", "nobody"], "item": ["7", "none", "none"]})
    answers, local = predicted(spark, model, pairs), model.to_local()
    assert np.allclose(answers["prediction"], local.predict_many(answers["user"], answers["item"]))
    request = {"among": range(50), "exclude": [3], "n": 4}
    lists = collected(model.recommend_many(["nobody", "viewer1"], **request), "user", "rank")
    assert_frame_equal(lists, local.recommend_many(["nobody", "viewer1"], **request), rel_tol=1e-3)


def test_a_shard_serves_and_learns_but_never_refreshes(spark, model, expected, tmp_path):
    users = ["viewer1", "viewer2", "viewer3"]
    model.to_local(frame(spark, pl.DataFrame({"who": users}))).save(tmp_path / "shard")
    shard, whole = Recommender.load(tmp_path / "shard"), model.to_local()
    assert set(shard.ratings()["user"]) == set(users)
    theirs = expected.filter(pl.col("user").is_in(users))
    assert np.allclose(
        shard.predict_many(theirs["user"], theirs["item"]), theirs["prediction"], atol=1e-4
    )
    unseen = min(set(TRAIN["item"]) - set(shard.ratings()["item"]))
    for ask in (lambda rec: rec.recommend("viewer2"), lambda rec: rec.recommend_for({unseen: 5})):
        assert [each.item for each in ask(shard)] == [each.item for each in ask(whole)]
    shard.update([(f"new{user}", item, 1 + item % 5) for user in range(9) for item in range(1, 99)])
    assert shard.info()["users"] == 12
    assert shard.info()["refreshes"] == 0
    with pytest.raises(FoldinError, match="shard"):
        shard.refresh()


def test_an_update_folds_in_users_and_items_and_twice_does_no_harm(spark, expected):
    late = pl.col("user").str.ends_with("7") | (pl.col("item") % 10 == 0)
    model = foldin.spark.fit(frame(spark, TRAIN.filter(~late)), QUICK, partitions=2)
    before, batch = rmse(predicted(spark, model).filter(late)), frame(spark, TRAIN.filter(late))
    model.recommend_many()
    once = predicted(spark, model.update(batch))
    assert rmse(once.filter(late)) < min(before - 0.1, rmse(expected.filter(late)) + 0.02)
    lists = collected(model.recommend_many(), "user", "rank")
    assert lists["user"].n_unique() == TRAIN["user"].n_unique()
    assert (lists["item"] % 10 == 0).mean() > 0.03
    assert_frame_equal(predicted(spark, model.update(batch)), once, abs_tol=1e-5)
    assert model.ratings().count() == len(TRAIN)

    pair = pl.DataFrame({"user": ["viewer1"], "item": [1]})
    liked = predicted(spark, model, pair)["prediction"][0]
    model.update(
        spark.createDataFrame([(f"viewer{k}", 1, 1) for k in range(2, 300)], TRAIN.columns[:3])
    )
    assert predicted(spark, model, pair)["prediction"][0] < liked - 0.5


def test_updates_go_on_after_the_lineage_is_cut(spark, monkeypatch):
    monkeypatch.setattr("foldin.spark.recommender._LONGEST_LINEAGE", 0)
    model = foldin.spark.fit(frame(spark, TRAIN[:50]), BayesianSVD(sweeps=1))
    model.update(frame(spark, TRAIN[50:60])).update(frame(spark, TRAIN[60:70])).unpersist()
    assert collected(model.ratings())["rating"].equals(TRAIN[:70].sort("user", "item")["rating"])


def test_ids_and_repeats_follow_the_local_rules(spark):
    def stored():
        return collected(model.ratings()).drop("timestamp").rows()

    def at(hour):
        return datetime(2024, 1, 1, hour, tzinfo=UTC)

    rows = [
        ("7", 1.0, 5, at(1)), (" 7", 1.0, 2, at(2)),
        ("007", 1.0, 4, at(1)), ("007", 1.0, 3, at(1)),
        ("\u00e9", 2.0, 1, None), ("e\u0301", 2.0, 5, at(9)),
    ]  # fmt: skip
    ratings = spark.createDataFrame(rows, "`a.b` string, movieId double, stars int, ts timestamp")
    # More partitions than users, so that one at least is empty.
    model = foldin.spark.fit(ratings, BayesianSVD(sweeps=1), user="a.b", partitions=4)
    assert stored() == [("007", 1, 4), ("7", 1, 2), ("\u00e9", 2, 1)]
    rows = [("7", "1", 5, at(1)), ("007", "1", 1, None), ("\u00e9", "x", 3, at(1))]
    model.update(spark.createDataFrame(rows, "user string, item string, rating int, ts timestamp"))
    assert stored() == [("007", "1", 1), ("7", "1", 2), ("\u00e9", "2", 1), ("\u00e9", "x", 3)]
    rows = [("7", "1", 1, at(2)), ("7", "1", 0, at(1))]  # the later batch wins a tie of times
    model.update(spark.createDataFrame(rows, "user string, item string, rating int, ts timestamp"))
    assert ("7", "1", 1) in stored()
    assert collected(model.recommend_many([7])).select("user", "item").rows() == [
        ("7", "2"),
        ("7", "x"),
    ]


def test_bad_rows_are_counted_and_shown_and_change_nothing(spark, model):
    rows = [("a", 1, 4.0), (None, 2, 3.0), ("b", 1, math.nan), ("c", 2, None)]
    bad = spark.createDataFrame(rows, "user string, item long, rating double")
    with pytest.raises(InputError, match=r"3 rows are bad, such as \(.*(None|nan)"):
        foldin.spark.fit(bad)
    with pytest.raises(InputError, match=r"1 row is bad: \('a', 1, 400.0\).*slip"):
        model.update(bad.where("user = 'a'").withColumn("rating", sql.col("rating") * 100))
    swapped = pl.DataFrame([("a", 1, 1e9, 4)], TRAIN.schema, orient="row")
    with pytest.raises(InputError, match=r"1 row is bad.*1 to 5.*slip"):
        foldin.spark.fit(frame(spark, pl.concat([TRAIN, swapped])), partitions=2)
    with pytest.raises(InputError, match=r"1 row is bad.*user id is missing"):
        model.predict(bad)
    assert model.ratings().count() == len(TRAIN)


def test_what_cannot_be_fitted_is_named(spark):
    ratings = frame(spark, TRAIN)
    for message, arguments in {
        "Spark DataFrame": [TRAIN],
        "has none": [ratings.limit(0)],
        "known as the user": [ratings.withColumnRenamed("user", "who")],
        "Only BayesianSVD": [ratings, KMR()],
    }.items():
        with pytest.raises(InputError, match=message):
            foldin.spark.fit(*arguments)


def test_a_saved_model_is_the_same_and_can_replace_its_own_files(spark, model, expected, tmp_path):
    path = tmp_path / "model"
    model.save(path)
    with pytest.raises(OverwriteError, match="overwrite=True"):
        model.save(path)
    with pytest.raises(OverwriteError, match="other than"):
        model.save(tmp_path, overwrite=True)
    with pytest.raises(ModelFileError, match="no model"):
        foldin.spark.load(tmp_path)
    (path / "version-2" / "events").mkdir(parents=True)  # as a failed save leaves it
    loaded = foldin.spark.load(path.as_uri())
    assert_frame_equal(predicted(spark, loaded), expected, abs_tol=1e-4)
    loaded.update(frame(spark, TEST)).save(path, overwrite=True)
    assert [each.name for each in path.iterdir()] == ["version-3"]
    loaded.unpersist()
    assert loaded.ratings().count() == len(FILMS)
    next(path.glob("*/events/*.parquet")).unlink()
    with pytest.raises(DamagedFileError):
        foldin.spark.load(path)


def test_a_ranking_from_a_sample_lists_every_item_and_can_forget(spark, monkeypatch, tmp_path):
    monkeypatch.setattr("foldin.spark.ranking._SAMPLE", 600)
    local = foldin.spark.fit(frame(spark, TRAIN), BayesianSVD(sweeps=1)).to_local()
    local.forget(users=[f"viewer{k}" for k in range(500)])
    local.save(tmp_path / "local")
    listed = Recommender.load(tmp_path / "local").recommend("viewer550", 999, include_rated=True)
    assert len(listed) == local.ratings()["item"].n_unique()


def test_a_ranking_from_a_sample_counts_every_event_in_its_trends(spark, monkeypatch):
    walks = [(u, (7 * u + step) % 200, 20 * u + step) for u in range(600) for step in range(20)]
    novelties = [(1000 + k, 9000 + k, 20_000 + k) for k in range(12)]
    both = pl.DataFrame(walks + novelties, ["user", "item", "timestamp"], orient="row")
    monkeypatch.setattr("foldin.spark.ranking._SAMPLE", len(both) // 4)
    local = foldin.spark.fit(frame(spark, both), partitions=2).to_local()
    with local._writer.reading() as engine:
        shared, rows = engine.ranker.shared(), engine.data.items.ids.rows
    counts = both["item"].value_counts()
    overall = shared["rates"][[rows[item] for item in counts["item"]], OVERALL]
    assert overall == pytest.approx(counts["count"].to_numpy() / 4, rel=0.01)
    in_order = [rows[item] for _, item, _ in novelties]
    assert shared["rates"][in_order, FAST].min() > np.median(shared["rates"][:, FAST])
    assert shared["seen"][in_order].min() > 0.99 * shared["now"][0]
