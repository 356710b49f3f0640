"""The benchmarks' own code, at a tiny size and without the peers. No time is judged."""

import ast
import math
import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import processes, report, scale, tuning
from benchmarks.__main__ import SECTIONS
from benchmarks.contenders.ours import frame
from benchmarks.processes import CHECKOUT, PYTHONS, our_process
from benchmarks.running import data_set, tuned
from benchmarks.tuning import BUDGETS, Remote, search, unbracketed
from foldin.evaluation import Trending, judge_lists


@pytest.mark.parametrize("section", sorted(SECTIONS.keys() - {"service", "spark"}))
def test_a_section_gives_figures_that_the_docs_have_a_place_for(section):
    tables = SECTIONS[section](True)
    pages = "".join(page.read_text(encoding="utf-8") for page in CHECKOUT.glob("docs/*.md"))
    assert all(f"<!-- {name} -->" in pages for name in tables if not name.startswith("headline-"))
    assert any(tables.values())
    assert all(len(row) > 1 for rows in tables.values() for row in report.published(rows))


def test_what_the_peers_import_parses_on_their_python_and_leaves_foldin_out():
    oldest = min(tuple(map(int, version.split("."))) for version in PYTHONS.values())
    for path in [CHECKOUT / "benchmarks/__init__.py", *CHECKOUT.glob("benchmarks/contenders/*.py")]:
        ast.parse(path.read_text(encoding="utf-8"), feature_version=oldest)
    code = (
        "import sys; sys.modules['foldin'] = None\n"
        "from benchmarks.contenders import __main__, job, peers, sequential, versions"
    )
    subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, input=b"", check=True)


@pytest.mark.parametrize("on_path", [False, True], ids=["absent", "a shim that fails"])
def test_a_missing_python_is_named(tmp_path, monkeypatch, on_path):
    if on_path:
        (tmp_path / "python3.13").write_text("#!/bin/sh\nexit 127\n")
        (tmp_path / "python3.13").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(processes, "WORK", tmp_path)
    with pytest.raises(SystemExit, match=r"Install Python 3\.13"):
        processes.peer_python("sasrec")


def test_a_process_may_print_and_its_failure_is_an_error():
    with our_process() as call:
        assert call(os.write, 1, b"not an answer") == 13
        with pytest.raises(RuntimeError, match="status 1"):
            call(int, "no number")


def test_a_peak_is_not_inherited_from_the_parent():
    ballast = np.ones(2**26)
    with our_process() as call:
        assert 2**20 < call(scale.peak_bytes) < ballast.nbytes


def test_a_peer_is_tuned_in_its_own_process(monkeypatch):
    monkeypatch.setattr(processes, "peer_python", lambda _: sys.executable)  # EASE needs no package
    found = tuning.tune("ease", "tiny", math.inf)
    assert not list(unbracketed(tuning.SPACES["ease"], found))
    assert found["results"][0]["ndcg"] > 0.1
    assert "numpy" in found["versions"]


class Silent:
    def fit(self, events, settings):
        return float(len(events))

    def record(self, event):
        pass

    def recommend(self, user, n):
        return []


def test_trending_fills_the_lists_of_a_peer_that_has_nothing_to_say():
    log = frame(data_set("tiny"))
    peer = Remote(lambda function, *arguments: function(*arguments), Silent, {})
    assert judge_lists(log, peer)["ndcg"] == judge_lists(log, Trending())["ndcg"] > 0
    assert peer.fit_seconds == 0.8 * len(log)


def test_a_search_spends_its_budget_by_the_clock_that_it_is_given():
    spent = []
    trials = search({"rank": (1, 2)}, lambda s: spent.append(s) or s["rank"], 2.5, spent.__len__)
    assert [trial["rank"] for trial in trials] == [4, 2, 1]
    assert list(unbracketed({"rank": (1, 2)}, {"settings": trials[0], "trials": trials})) == [
        "rank"
    ]


def test_the_search_widens_a_range_until_the_best_value_is_inside():
    def score(settings):
        return (
            settings["wide"] - math.log(settings["rank"] / 80) ** 2 - abs(settings["rate"] - 0.125)
        )

    space = {"rank": (5, 2), "rate": (1.0, 2), "wide": (0, [0, 1])}
    trials = search(space, score, budget=math.inf)
    assert trials[0] == {"score": 1, "rank": 80, "rate": 0.125, "wide": 1}
    assert max(trial["rank"] for trial in trials) == 160


def test_every_search_has_left_its_results():
    assert {peer: set(tuned(peer)) for peer in BUDGETS} == {p: set(b) for p, b in BUDGETS.items()}


def test_publishing_replaces_only_the_marked_table_and_leaves_raw_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "CHECKOUT", tmp_path)
    page = tmp_path / "docs" / "page.md"
    page.parent.mkdir()
    page.write_text("Before\n<!-- a -->\nold\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n")
    report.publish({"a": [{"x": 1, "raw": report.duration(0.5)}]})
    new = "| x |\n| --- |\n| 1 |"
    assert (
        page.read_text()
        == f"Before\n<!-- a -->\n{new}\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n"
    )
