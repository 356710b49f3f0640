import csv
import json
import sys

import pytest
from matplotlib.image import imread

from foldin.cli.app import run
from foldin.cli.evaluation import MetricsOption
from foldin.evaluation import evaluate
from foldin.evaluation.scoring import METRICS
from tests.evaluation.samples import tastes


@pytest.fixture
def foldin(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds ratings.csv and clicks.csv."""
    monkeypatch.chdir(tmp_path)
    lines = [",".join(map(str, row)) for row in tastes()]
    (tmp_path / "ratings.csv").write_text("\n".join(["user,item,rating,timestamp", *lines]))
    (tmp_path / "clicks.csv").write_text("\n".join(f"{u},{i}" for u, i, _, _ in tastes()))

    def call(line, status=0):
        found = run(line.split())
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return call


def test_evaluate_prints_the_librarys_figures_in_every_format(foldin):
    expected = evaluate(tastes(), "baseline").row(0, named=True)
    command = "evaluate ratings.csv --model baseline"
    assert f"{expected['mae']:.4f} ± {expected['mae_sd']:.4f}" in foldin(command).out
    assert f"{expected['last_out_mrr']:.4f}" in foldin(command).out.partition("last out:")[2]
    assert json.loads(foldin(f"{command} --format json").out)[0]["f1"] == expected["f1"]
    rows = list(csv.DictReader(foldin(f"{command} --format csv").out.splitlines()))
    assert float(rows[0]["ndcg"]) == expected["ndcg"]


def test_a_setting_goes_to_the_models_that_have_it(foldin):
    command = "evaluate ratings.csv --model svd,baseline --set rank=3 --metrics mae --format json"
    assert [row["model"] for row in json.loads(foldin(command).out)] == ["svd rank=3", "baseline"]


def test_the_help_names_every_metric():
    assert all(name in MetricsOption.__metadata__[0].help for name in METRICS)


def test_a_users_own_class_is_found_in_the_current_folder(foldin, tmp_path):
    (tmp_path / "own_models.py").write_text(
        "class Fixed:\n"
        "    def __init__(self, first=0): self.first = first\n"
        "    def fit(self, events): pass\n"
        "    def recommend(self, user, n): return range(self.first, self.first + n)\n"
    )
    command = "ratings.csv --model own_models:Fixed --metrics ndcg --format json"
    for tool, key, label in (("evaluate", "model", "Fixed"), ("replay", "method", "live")):
        real, absent = (
            json.loads(foldin(f"{tool} {command} --set first={k}").out) for k in (0, 99)
        )
        assert real[0][key] == label
        assert real[0]["ndcg"] > absent[0]["ndcg"] == 0


def test_replay_prints_the_whole_then_periods_then_histories_then_the_tests(foldin):
    printed = foldin("replay ratings.csv --model baseline").out
    whole, _, periods, histories, *_, tests = printed.split("\n\n")
    methods = [line.split()[0] for line in whole.splitlines()]
    assert methods == ["method", "live", "refit", "frozen", "popularity", "trending"]
    assert "last_out" in tests
    assert "2021-05-11" in periods
    assert "10–19" in histories


@pytest.mark.parametrize("tool", ["evaluate", "replay"])
def test_a_kinds_weight_says_whether_it_is_liked(foldin, tmp_path, tool):
    lines = [f"{u},{i},skip,{time}" for u, i, _, time in tastes()]
    (tmp_path / "skips.csv").write_text("\n".join(["user,item,event,timestamp", *lines]))
    command = f"{tool} skips.csv --format json"
    assert json.loads(foldin(command).out)[0]["ndcg"] is None
    assert json.loads(foldin(f"{command} --weight skip=1").out)[0]["ndcg"] > 0.1


def test_replay_says_when_it_has_no_times_to_follow(foldin):
    assert "order given" in foldin("replay clicks.csv").err


def test_the_options_that_tune_prints_give_the_score_that_it_prints(foldin):
    command = "tune ratings.csv --model baseline --set item_penalty=2 --trials 6 --split time"
    found = json.loads(foldin(f"{command} --format json").out)
    assert found["options"].startswith("--model baseline --set item_penalty=2 --set user_penalty=")
    again = foldin(f"evaluate ratings.csv --split time --format json {found['options']}")
    assert json.loads(again.out)[0]["rmse"] == pytest.approx(found["test_after"])


@pytest.mark.parametrize(
    "command",
    [
        "evaluate ratings.csv",
        "evaluate clicks.csv --metrics ndcg",
        "replay ratings.csv",
        "replay clicks.csv",
        "tune ratings.csv --trials 2",
    ],
)
def test_each_command_draws_a_plot(foldin, command):
    foldin(f"{command} --model baseline --plot plot.png")
    picture = imread("plot.png")
    assert picture.shape[1] == 860
    assert (picture[..., 0] != picture[..., 2]).any()  # something is drawn in colour


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate missing.csv --plot plot.txt", "must end in .png"),
        ("replay missing.csv --plot nowhere/plot.png", "no folder nowhere"),
        ("evaluate ratings.csv --set colour=red", "no setting 'colour'"),
        ("evaluate ratings.csv --folds 3 --test-share 0.1", "a split by time"),
        ("evaluate ratings.csv --model absent:Model", "No module named 'absent'"),
        ("evaluate ratings.csv --split time --folds 3", "--folds"),
        ("evaluate clicks.csv --split time", "timestamp"),
        ("tune clicks.csv", "nothing needs tuning"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_results(foldin, command, cause):
    printed = foldin(command, status=1)
    assert cause in printed.err
    assert not printed.out


@pytest.mark.parametrize(
    ("module", "command"),
    [("optuna", "tune ratings.csv"), ("matplotlib", "evaluate ratings.csv --plot plot.png")],
)
def test_a_missing_extra_says_how_to_install_it(foldin, monkeypatch, module, command):
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install" in foldin(command, status=1).err
