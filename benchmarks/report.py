"""Writing tables into the docs, between marks."""

import os
import platform
import re
from pathlib import Path

import foldin
from benchmarks.contenders.versions import versions
from benchmarks.processes import CHECKOUT
from benchmarks.running import Row

Tables = dict[str, list[Row]]
"""Rows of text, by the name of their place in the docs."""


class Duration(str):
    """A raw time. It is printed, but its column is kept out of the docs, which hold ratios."""


def duration(seconds: float) -> Duration:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return Duration(f"{float(f'{seconds / size:.3g}'):g} {unit}")
    return Duration(f"{seconds * 1e9:.3g} ns")


def shown(seconds: float) -> str:
    """A time that the docs do hold, as there is no peer to divide it by."""
    return str(duration(seconds))


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 1 else 2}f}×"


def markdown(rows: list[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [["" if row.get(name) is None else str(row[name]) for name in names] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *cells])


def published(rows: list[Row]) -> list[Row]:
    return [{k: v for k, v in row.items() if not isinstance(v, Duration)} for row in rows]


def publish(tables: Tables) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`, on whichever page."""
    for page in [*CHECKOUT.glob("README.md"), *CHECKOUT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        for name, rows in tables.items():
            if found := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL):
                table = markdown(published(rows))
                text = f"{text[: found.start(1)]}{table}\n{text[found.end(1) :]}"
                page.write_text(text, encoding="utf-8")


def machine() -> list[Row]:
    processor, cpuinfo = platform.processor(), Path("/proc/cpuinfo")
    if cpuinfo.exists() and (named := re.search(r"model name\s*: (.*)", cpuinfo.read_text())):
        processor = named[1]
    ours = f"{foldin.__version__}, on {versions('numba', 'numpy', 'polars')}"
    return [
        {"Part": "Machine", "Is": f"{processor}, {os.cpu_count()} cores, {platform.system()}"},
        {"Part": "foldin", "Is": ours},
    ]
