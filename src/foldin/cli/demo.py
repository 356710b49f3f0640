"""A newcomer's first minute, on invented films."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option, echo, style

from foldin.cli.options import ModelOption
from foldin.cli.output import progress_bars, table_lines
from foldin.cli.serve import DEFAULT_HOST, DEFAULT_PORT, PortOption, run_server
from foldin.errors import require
from foldin.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from foldin.data.synthetic import Catalogue
    from foldin.recommender import Recommender

_Result = TypeVar("_Result")

_NEWCOMER = "ann"
_LIST_LENGTH = 5
# What she rates in each round: (genre, stars), each for that genre's best-known film not yet rated.
_ROUNDS = {
    "She loves two space films, and dislikes a romance": [
        ("Science fiction", 5),
        ("Science fiction", 5),
        ("Romance", 1),
    ],
    "Then she discovers crime films": [("Crime", 5), ("Crime", 5), ("Crime", 5)],
}


def demo(
    model: ModelOption = DEFAULT_MODEL,
    serve: Annotated[bool, Option("--serve", help="Try it yourself, in a browser.")] = False,
    port: PortOption = DEFAULT_PORT,
) -> None:
    """Watch a newcomer's list change as she rates. Needs no download.

    Examples:
      foldin demo
      foldin demo --serve
    """
    from foldin.data.synthetic import film_catalogue

    catalogue = film_catalogue()
    if serve:
        _serve(model, catalogue, port)
        return
    with progress_bars():
        _Story(catalogue).tell(model)  # a rehearsal, so that no time below includes compiling
        lines = _Story(catalogue).tell(model)
    echo("\n".join(lines))


def _fitted(model: str, catalogue: "Catalogue") -> "Recommender":
    from foldin.recommender import Recommender

    films = [film._asdict() for film in catalogue.films]
    return Recommender(model, scale=(1, 5)).fit(catalogue.ratings, items=films)


def _serve(model: str, catalogue: "Catalogue", port: int) -> None:
    require("uvicorn", "serve")  # before the fit, which may have to compile
    with tempfile.TemporaryDirectory(prefix="foldin-demo-") as folder:
        path = Path(folder, "demo.foldin")
        with progress_bars():
            _fitted(model, catalogue).save(path)
        run_server(path, host=DEFAULT_HOST, port=port, open_browser=True)


class _Story:
    def __init__(self, catalogue: "Catalogue") -> None:
        self._catalogue = catalogue
        self._films = {film.item: film for film in catalogue.films}
        counts = Counter(item for _, item, _, _ in catalogue.ratings)
        self._unrated = [self._films[item] for item, _ in counts.most_common()]
        self._listed: list[int] = []
        self._lines: list[str] = []

    def tell(self, model: str) -> list[str]:
        recommender, took = _timed(_fitted, model, self._catalogue)
        info = recommender.info()
        self._heading(f"Fit {info['model']} to a synthetic catalogue")
        self._say(
            f"{info['ratings']:,} ratings of {info['items']} films by {info['users']} viewers", took
        )

        self._heading("Ann is new, so she gets what is popular")
        self._list(recommender)
        for heading, ratings in _ROUNDS.items():
            self._heading(heading)
            for genre, stars in ratings:
                self._rate(recommender, genre, stars)
            self._lines.append("")
            self._list(recommender)

        best = self._films[self._listed[0]]
        reasons = recommender.explain(_NEWCOMER, best.item, 2)
        self._heading("Nothing was retrained")
        if reasons:
            self._say(
                f"{best.title} leads because of {' and '.join(str(r.title) for r in reasons)}."
            )
        self._say("Now with your own: foldin fit ratings.csv -o my.foldin")
        return self._lines[1:]

    def _rate(self, recommender: "Recommender", genre: str, stars: int) -> None:
        film = next(each for each in self._unrated if each.genres == genre)
        self._unrated.remove(film)
        _, took = _timed(recommender.rate, _NEWCOMER, film.item, stars)
        self._say(f"{stars}/5 for {film.title}", f"learned in {took}")

    def _list(self, recommender: "Recommender") -> None:
        found, took = _timed(recommender.recommend, _NEWCOMER, _LIST_LENGTH)
        before, self._listed = self._listed, [int(each.item) for each in found]
        rows = [
            {
                "film": each.title,
                "genre": self._films[item].genres,
                "predicted": each.rating,
                "": "new" if before and item not in before else "",
            }
            for item, each in zip(self._listed, found, strict=True)
        ]
        header, *lines = table_lines(rows, list(rows[0]), decimals=1)
        self._say(header, f"listed in {took}")
        for row, line in zip(rows, lines, strict=True):
            self._say(style(line, fg="cyan") if row[""] else line)

    def _heading(self, text: str) -> None:
        self._lines += ["", style(text, bold=True)]

    def _say(self, text: str, took: str = "") -> None:
        self._lines.append(f"  {text:58}{style(took, fg='green')}" if took else f"  {text}")


def _timed(call: Callable[..., _Result], *arguments: object) -> tuple[_Result, str]:
    started = time.perf_counter()
    result = call(*arguments)
    seconds = time.perf_counter() - started
    return result, f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"
