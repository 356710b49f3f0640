"""Public data sets, their five folds, their logs, and scores on them, for every test of accuracy.

train, test = fold(real_data, "ml-100k")
assert score(Recommender().fit(train), test)["rmse"] < 0.88
assert judge_lists(log(real_data, "deskdrop"), test="replay")["ndcg"] > 0.5
"""

from functools import cache

from benchmarks.logs import read_log
from foldin.evaluation import scoring
from foldin.evaluation.splitting import Split, fold_numbers, without_repeats
from foldin.io.tables import rating_table

FILES = {
    "ml-100k": "u.data",
    "ml-1m": "ratings.dat.gz",
    "ml-latest-small": "ratings.csv",
    "filmtrust": "ratings.txt",
    "movietweetings": "ratings.dat",
    "amazon-music": "ratings.csv",
}


@cache
def load(folder, name):
    """A set from the `real_data` folder, with one rating for each pair."""
    return without_repeats(rating_table(folder / name / FILES[name]))


@cache
def fold(folder, name, number=0):
    """(train, test) of one of the five folds. `fit` and `update` take either as it is."""
    table = load(folder, name)
    return Split.of(table, fold_numbers(table) == number)


@cache
def log(folder, name):
    """One of `benchmarks.logs.LOGS`, ready for `judge_lists`."""
    return rating_table(read_log(folder, name))


def score(recommender, test, metrics=("rmse", "mae", "ndcg")):
    """A dict of metrics. NDCG is at 10, and the top quarter of the scale is relevant."""
    return scoring.score(recommender, test, metrics)
