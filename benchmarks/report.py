"""Writing tables into the docs, between marks."""

import os
import platform
import re
from importlib.metadata import distributions, version
from pathlib import Path

import foldin
from benchmarks.running import CHECKOUT, WORK, Row

_PEERS = "cmfrec implicit myfm rectools river rtrec scikit-surprise torch vowpalwabbit".split()  # noqa: SIM905

Tables = dict[str, list[Row]]
"""Rows of text, by the name of their place in the docs."""


class Duration(str):
    """A raw time. It is printed, but its column is kept out of the docs, which hold ratios."""


def duration(seconds: float) -> Duration:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return Duration(f"{float(f'{seconds / size:.3g}'):g} {unit}")
    return Duration(f"{seconds * 1e9:.3g} ns")


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 1 else 2}f}×"


def markdown(rows: list[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [["" if row.get(name) is None else str(row[name]) for name in names] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *cells])


def publish(tables: Tables) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`, on whichever page."""
    for page in [*CHECKOUT.glob("README.md"), *CHECKOUT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        for name, rows in tables.items():
            if found := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL):
                kept = [{k: v for k, v in r.items() if not isinstance(v, Duration)} for r in rows]
                text = f"{text[: found.start(1)]}{markdown(kept)}\n{text[found.end(1) :]}"
                page.write_text(text, encoding="utf-8")


def machine() -> list[Row]:
    processor, cpuinfo = platform.processor(), Path("/proc/cpuinfo")
    if cpuinfo.exists() and (named := re.search(r"model name\s*: (.*)", cpuinfo.read_text())):
        processor = named[1]
    ours = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "polars"))
    installed = {
        each.name.lower(): f"{each.name} {each.version}"
        for folder in WORK.glob("*/lib/*/site-packages")
        for each in distributions(path=[str(folder)])
    }
    python = f"Python {platform.python_version()}"
    return [
        {"Part": "Machine", "Is": f"{processor}, {os.cpu_count()} cores, {platform.system()}"},
        {"Part": "foldin", "Is": f"{foldin.__version__}, on {python}, {ours}"},
        {"Part": "Peers", "Is": ", ".join(installed[name] for name in _PEERS if name in installed)},
    ]
