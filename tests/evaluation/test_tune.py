from dataclasses import replace

import optuna
import pytest

from foldin import Baseline, FoldinError, Recommender
from foldin.evaluation import score, tune
from foldin.evaluation.splitting import by_folds
from foldin.io.tables import rating_table
from foldin.models import MODELS
from tests.evaluation.samples import clicks, pairs_of, tastes

POOR = Baseline(user_penalty=500, item_penalty=500)


def test_poor_settings_are_improved_and_the_test_score_is_the_tuned_models_own():
    table = tune(tastes(), POOR, trials=8)
    assert table["validation"].is_sorted()
    assert table["test"][0] < table.filter(trial=0)["test"][0]
    assert table["test"].count() == 2
    train, test = next(by_folds(rating_table(tastes())))
    tuned = Recommender(replace(POOR, **table["settings"][0])).fit(train)
    assert score(tuned, test, "rmse")["rmse"] == pytest.approx(table["test"][0])


@pytest.mark.parametrize("split", ["folds", "time"])
def test_the_search_never_sees_the_test_ratings(split):
    rows = tastes()
    held = pairs_of(next(by_folds(rating_table(rows))).test)
    held = set(held if split == "folds" else [row[:2] for row in rows[960:]])
    flipped = [(u, i, 6 - r if (u, i) in held else r, t) for u, i, r, t in rows]
    first, second = (tune(each, POOR, trials=12, split=split) for each in (rows, flipped))
    assert first.drop("test").equals(second.drop("test"))
    assert first["test"][0] != second["test"][0]


def test_a_metric_where_higher_is_better_is_raised():
    table = tune(tastes(), POOR, trials=2, metric="f1")
    assert table["validation"][0] == table["validation"].max() > table["validation"].min()


def test_kept_settings_are_not_searched():
    table = tune(tastes(), POOR, trials=2, keep=["user_penalty"])
    assert list(table["settings"][0]) == ["item_penalty"]


@pytest.mark.parametrize("name", [*MODELS, "kmr-paper"])
def test_every_model_can_be_tuned(name):
    table = tune(tastes(), name, trials=3, split="time")
    assert table.height == 4
    assert table["test"][0] < 1.3


def test_tuning_is_quiet_and_leaves_logging_as_it_was(capfd):
    level = optuna.logging.get_verbosity()
    tune(tastes(), POOR, trials=1)
    assert capfd.readouterr() == ("", "")
    assert optuna.logging.get_verbosity() == level


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (tastes(), {"trials": 0}, "trials must be from 1"),
        (tastes(), {"metric": "mae,rmse"}, "one metric"),
        (tastes(), {"keep": ["rank"]}, "no setting 'rank'"),
        (tastes(), {"keep": ["user_penalty", "item_penalty"]}, "no setting left"),
        (clicks(), {}, "nothing needs tuning"),
    ],
)
def test_what_cannot_be_tuned_is_refused_with_its_cause(rows, options, cause):
    with pytest.raises(FoldinError, match=cause):
        tune(rows, POOR, **options)
