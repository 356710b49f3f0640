"""A newcomer's first minute, with invented films or in an invented shop."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo, style

from foldin.cli.options import ModelOption
from foldin.cli.output import compile_notice, frame_of, progress_bars, show_frame, table_lines
from foldin.cli.serve import DEFAULT_HOST, DEFAULT_PORT, PortOption, run_server
from foldin.errors import InputError, require
from foldin.models import DEFAULT_MODEL
lazy from foldin.data.synthetic import Film, film_catalogue
lazy from foldin.data.synthetic_shop import shop
lazy from foldin.recommender import Recommendation, Recommender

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
    shop: Annotated[bool, Option("--shop", help="A shop's orders, in place of films.")] = False,
    serve: Annotated[bool, Option("--serve", help="Try it yourself, in a browser.")] = False,
    port: PortOption = DEFAULT_PORT,
    folder: Annotated[
        Path | None, Option("--write", metavar="FOLDER", help="Only write the tables, as CSV.")
    ] = None,
) -> None:
    """Watch a newcomer's list change, on synthetic data. Needs no download.

    Examples:
      foldin demo
      foldin demo --shop --serve
      foldin demo --shop --write .
    """
    story = _ShopStory() if shop else _FilmStory()
    if folder is not None:
        _write(story, folder)
    elif serve:
        _serve(story, model, port)
    else:
        with progress_bars():
            recommender, took = _timed(story.fitted, model)
            took += ", with compiling" * compile_notice.said
            story.tell(recommender, "")  # a rehearsal, so that no other time includes it
            recommender.forget(user=_NEWCOMER)
            story.lines.clear()
            story.tell(recommender, took)
        echo("\n".join(story.lines[1:]))


def _write(story: _Story, folder: Path) -> None:
    paths = {folder.expanduser() / f"{name}.csv": rows for name, rows in story.tables.items()}
    for path in filter(Path.exists, paths):
        raise InputError(f"{path} exists. Name another folder.")
    for path, rows in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        show_frame(frame_of(rows, list(rows[0])), None, path)


def _serve(story: _Story, model: str, port: int) -> None:
    require("uvicorn", "serve")  # before the fit, which may have to compile
    with tempfile.TemporaryDirectory(prefix="foldin-demo-") as folder:
        path = Path(folder, "demo.foldin")
        with progress_bars():
            story.fitted(model).save(path)
        run_server(path, host=DEFAULT_HOST, port=port, open_browser=True)


class _Story:
    tables: dict[str, list[dict[str, Any]]]  # the log, then the items
    scale: tuple[float, float] | None = None

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._listed: list[Any] = []

    def fitted(self, model: str) -> Recommender:
        return Recommender(model, scale=self.scale).fit(*self.tables.values())

    def _columns(self, each: Recommendation) -> dict[str, Any]:
        raise NotImplementedError

    def _list(
        self,
        call: Callable[..., list[Recommendation]],
        *whom: object,
        follows: bool = False,
        **rules: Any,
    ) -> None:
        """If it `follows` the last list, the items that were not in that are marked."""
        found, took = _timed(partial(call, **rules), *whom, _LIST_LENGTH)
        before, self._listed = self._listed if follows else [], [each.item for each in found]
        rows = [
            self._columns(each) | {"": "new" if before and each.item not in before else ""}
            for each in found
        ]
        header, *lines = table_lines(rows, list(rows[0]), decimals=1)
        self._say(header, f"listed in {took}")
        for row, line in zip(rows, lines, strict=True):
            self._say(style(line, fg="cyan") if row[""] else line)

    def _close(self, recommender: Recommender, command: str) -> None:
        best = self._listed[0]
        self._heading("Nothing was retrained")
        if reasons := recommender.explain(_NEWCOMER, best, 2):
            because = " and ".join(str(each.title) for each in reasons)
            self._say(f"{recommender.title(best)} leads because of {because}.")
        self._say(f"Now with your own: {command}")

    def _heading(self, text: str) -> None:
        self.lines += ["", style(text, bold=True)]

    def _say(self, text: str, took: str = "") -> None:
        self.lines.append(f"  {text:58}{style(took, fg='green')}" if took else f"  {text}")


class _FilmStory(_Story):
    scale = 1, 5

    def __init__(self) -> None:
        super().__init__()
        films, ratings = film_catalogue()
        names = "user", "item", "rating", "timestamp"
        log = [dict(zip(names, row, strict=True)) for row in ratings]
        self.tables = {"ratings": log, "movies": [film._asdict() for film in films]}
        self._films: dict[Any, Film] = {film.item: film for film in films}

    def tell(self, recommender: Recommender, took: str) -> None:
        info = recommender.info()
        self._heading(f"Fit {info['model']} to a synthetic catalogue")
        self._say(
            f"{info['ratings']:,} ratings of {info['items']} films by {info['users']} viewers", took
        )
        self._heading("Ann is new, so she gets what is popular")
        self._list(recommender.recommend, _NEWCOMER)
        counts = Counter(row["item"] for row in self.tables["ratings"])
        unrated = [self._films[item] for item, _ in counts.most_common()]
        for heading, ratings in _ROUNDS.items():
            self._heading(heading)
            for genre, stars in ratings:
                unrated.remove(film := next(each for each in unrated if each.genres == genre))
                _, took = _timed(recommender.rate, _NEWCOMER, film.item, stars)
                self._say(f"{stars}/5 for {film.title}", f"learned in {took}")
            self.lines.append("")
            self._list(recommender.recommend, _NEWCOMER, follows=True)
        self._close(recommender, "foldin fit ratings.csv -o my.foldin")

    def _columns(self, each: Recommendation) -> dict[str, Any]:
        return {
            "film": each.title,
            "genre": self._films[each.item].genres,
            "predicted": each.rating,
        }


class _ShopStory(_Story):
    def __init__(self) -> None:
        super().__init__()
        products, orders = ([row._asdict() for row in table] for table in shop())
        self.tables = {"orders": orders, "products": products}
        self._products = {product["sku"]: product for product in products}

    def tell(self, recommender: Recommender, took: str) -> None:
        info, skus = recommender.info(), {p["title"]: sku for sku, p in self._products.items()}
        self._heading("Fit a synthetic shop's orders")
        self._say(f"{info['events']:,} order lines, {info['items']} products", took)
        self._heading("A visitor arrives in December, and sees what is trending")
        self._list(recommender.trending)
        self._heading("She looks at a grinder, and buys beans")
        for title, event in (("Cedar grinder", "view"), ("Cedar espresso beans", "purchase")):
            _, took = _timed(recommender.record, "visitor", skus[title], event)
            self._say(f"{event}: {title}", f"learned in {took}")
        self.lines.append("")
        self._list(recommender.recommend, "visitor", follows=True)
        recommender.merge_users("visitor", into=_NEWCOMER)
        self._heading("She signs up as Ann, and puts a teapot in her cart")
        self._list(recommender.recommend, _NEWCOMER, recent=[skus["Elm teapot"]], follows=True)
        regular = Counter(filter(None, (row["customer_id"] for row in self.tables["orders"])))
        self._heading("The best customer's shelf to buy again")
        self._list(recommender.recommend_again, regular.most_common(1)[0][0])
        self._heading("Ann's picks in stock and under 20, one of each brand")
        rules: dict[str, Any] = {
            "where": {"price": "<20", "in_stock": True},
            "max_per": {"brand": 1},
        }
        self._list(recommender.recommend, _NEWCOMER, **rules)
        self._close(recommender, "foldin fit orders.csv -o shop.foldin")

    def _columns(self, each: Recommendation) -> dict[str, Any]:
        product = self._products[each.item]
        return {"product": each.title, "category": product["category"], "price": product["price"]}


def _timed[Result](call: Callable[..., Result], *arguments: object) -> tuple[Result, str]:
    started = time.perf_counter()
    result = call(*arguments)
    seconds = time.perf_counter() - started
    return result, f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"
