import re

from foldin import Recommender
from foldin.data.synthetic import film_catalogue


def test_the_newcomers_list_follows_what_she_rates(foldin):
    genre = {film.title: film.genres for film in film_catalogue().films}
    out = foldin("demo").out
    first_cells = (line.strip().split("  ")[0] for line in out.splitlines())
    genres = [genre[cell] for cell in first_cells if cell in genre]
    popular, after_space, after_crime = genres[:5], genres[5:10], genres[10:]
    assert after_space.count("Science fiction") >= 4 > popular.count("Science fiction")
    assert after_crime.count("Crime") > after_space.count("Crime")
    assert "synthetic" in out
    assert len(re.findall(r"\d [µm]s", out)) == 10  # a fit, six ratings and three lists


def test_the_demo_is_served_from_a_file_that_is_then_removed(foldin, monkeypatch):
    served = []

    def run_server(path, **options):
        served.append((path, Recommender.load(path).info()["items"], options))

    monkeypatch.setattr("foldin.cli.demo.run_server", run_server)
    foldin("demo", "--serve", "--port", 8123)
    [(path, items, options)] = served
    assert (items, options) == (240, {"host": "127.0.0.1", "port": 8123, "open_browser": True})
    assert not path.parent.exists()


def test_the_shops_lists_follow_the_season_the_visitor_and_the_rules(foldin):
    shelves = {part.splitlines()[0]: part for part in foldin("demo", "--shop").out.split("\n\n")}
    trending, after_beans = list(shelves.values())[1], list(shelves.values())[3]
    assert trending.count("Winter") >= 3
    assert after_beans.count("Coffee") > trending.count("Coffee")
    assert "synthetic" in next(iter(shelves))


def test_the_demos_tables_are_written_and_replace_nothing(foldin):
    foldin("demo", "--shop", "--write", "shop")
    assert (
        "144 of the 144 items"
        in foldin("inspect", "shop/orders.csv", "--items", "shop/products.csv").out
    )
    assert "exists" in foldin.refused("demo", "--shop", "--write", "shop")
