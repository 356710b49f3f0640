"""The benchmarks' own code, at a tiny size and without the peers. No time is judged."""

import math

import pytest

from benchmarks import report
from benchmarks.__main__ import SECTIONS
from benchmarks.running import tuned
from benchmarks.tuning import BUDGETS, search


@pytest.mark.parametrize("section", sorted(SECTIONS.keys() - {"search", "service", "spark"}))
def test_a_section_gives_tables_that_the_docs_have_a_place_for(section):
    tables = SECTIONS[section](True)
    page = (report.CHECKOUT / "docs" / "performance.md").read_text(encoding="utf-8")
    only_printed = ("features-", "headline-")
    assert all(f"<!-- {name} -->" in page for name in tables if not name.startswith(only_printed))
    assert any(tables.values())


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
