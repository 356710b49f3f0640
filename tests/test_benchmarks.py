"""The benchmarks' own code, at a tiny size and without the peers. No time is judged."""

import pytest

from benchmarks import features, online, report, scale, side_by_side, startup


@pytest.mark.parametrize("section", [features, online, scale, side_by_side, startup])
def test_a_section_gives_tables_that_the_docs_have_a_place_for(section):
    tables = section.tables(tiny=True)
    page = (report.CHECKOUT / "docs" / "performance.md").read_text(encoding="utf-8")
    assert all(f"<!-- {name} -->" in page for name in tables)
    assert any("s |" in report.markdown(rows) for rows in tables.values())


def test_publishing_replaces_only_the_marked_table(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "CHECKOUT", tmp_path)
    page = tmp_path / "docs" / "page.md"
    page.parent.mkdir()
    page.write_text("Before\n<!-- a -->\nold\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n")
    report.publish({"a": [{"x": 1}]})
    new = "| x |\n| --- |\n| 1 |"
    assert (
        page.read_text()
        == f"Before\n<!-- a -->\n{new}\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n"
    )
