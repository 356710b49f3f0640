"""What every plot shares: a checked file name, a figure, and a look."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import matplotlib
lazy from matplotlib.figure import Figure

from foldin.errors import InputError, require

PlotPath = str | os.PathLike[str]

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")
_WIDTH_INCHES = 8.6
_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.markersize": 4,
    "text.parse_math": False,
}


def check_plot(path: PlotPath) -> Path:
    """Refuse a plot that could not be written, before any long work."""
    require("matplotlib", "plot")
    target = Path(path).expanduser()
    if target.suffix.lower() not in _SUFFIXES:
        raise InputError(f"A plot's name must end in {', '.join(_SUFFIXES)}, unlike {target}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")
    return target


@contextmanager
def panels(path: PlotPath, title: str, rows: int, columns: int, height: float) -> Iterator[Any]:
    """Axes to draw on, row by row. They are then saved, over one legend for all."""
    target = check_plot(path)

    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH_INCHES, height), dpi=100, layout="constrained")
        figure.suptitle(title, fontweight="bold")
        yield figure.subplots(rows, columns, squeeze=False).ravel()
        entries = {
            name: handle
            for axes in figure.axes
            for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        across = 4 if max(map(len, entries), default=0) < 24 else 2
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=across)
        with writing(target):
            figure.savefig(target)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
