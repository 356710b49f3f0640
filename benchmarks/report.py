"""Writing tables into the docs, between marks."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

from benchmarks.running import CHECKOUT, Row

Tables = dict[str, list[Row]]
"""Rows of text, by the name of their place in the docs."""


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def markdown(rows: list[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [["" if row.get(name) is None else str(row[name]) for name in names] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *cells])


def publish(tables: Tables) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`, on whichever page."""
    for page in (CHECKOUT / "docs").glob("*.md"):
        text = page.read_text(encoding="utf-8")
        for name, rows in tables.items():
            if found := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL):
                text = f"{text[: found.start(1)]}{markdown(rows)}\n{text[found.end(1) :]}"
                page.write_text(text, encoding="utf-8")


def machine(peers_python: Path | None) -> list[Row]:
    processor, cpuinfo = platform.processor(), Path("/proc/cpuinfo")
    if cpuinfo.exists() and (
        named := re.search(r"model name\s*: (.*)", text := cpuinfo.read_text())
    ):
        processor = named[1] + (" with AVX-512" if "avx512f" in text else "")
    ours = ", ".join(f"{name} {version(name)}" for name in ("foldin", "numba", "numpy", "polars"))
    rows = [
        {"Part": "Machine", "Is": f"{processor}, {os.cpu_count()} cores, {platform.system()}"},
        {"Part": "foldin", "Is": f"Python {platform.python_version()}, {ours}"},
    ]
    if peers_python:
        wanted = Path(__file__).with_name("peers.txt").read_text().split()
        listed = subprocess.check_output(
            [peers_python, "-m", "pip", "list", "--format=freeze"], text=True
        )
        peers = [
            line.replace("==", " ") for line in listed.split() if line.split("==")[0] in wanted
        ]
        rows.append({"Part": "Peers", "Is": ", ".join(peers)})
    return rows
