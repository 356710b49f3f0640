import pickle
import threading

import pytest

from foldin import Recommender
from foldin.data import search_index
from foldin.errors import InputError

TITLES = [  # the most popular first
    "Godfather, The (1972)",
    "Death Becomes Her (1992)",
    "It's a Wonderful Life (1946)",
    "Spider-Man 2 (2004)",
    "Alien Nation (1988)",
    "Heroes of the Sea (1999)",
    "Schindler's List (1993)",
    "Spider-Man (2002)",
    "Thelma & Louise (1991)",
    "E.T. the Extra-Terrestrial (1982)",
    "Her (2013)",
    "It (2017)",
    "It (1990)",
    "Alien (1979)",
    "L'Éclair (1.5)",
    "Lord of the Rings: The Two Towers, The (2002)",
    "3 (2010)",
    "千と千尋の神隠し",
    "Сталкер",
    "$",
]


def model(ratings, items=None):
    return Recommender("baseline", auto_refresh=False, tune_lists=False).fit(ratings, items)


def ids(entries):
    return [each.id for each in entries]


@pytest.fixture(scope="module")
def films():
    ratings = [(f"u{k}", item, 4) for item in range(len(TITLES)) for k in range(30 - item)]
    items = [{"item": k, "title": title, "shelf": k % 2} for k, title in enumerate(TITLES)]
    return model([*ratings, ("u0", 113, 3)], items)


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("schindlers list", [6]),
        ("LIST schindler’s", [6]),
        ("spiderman", [7, 3]),
        ("spider man", [7, 3]),
        ("thelma and louise", [8]),
        ("E.T.", [9]),
        ("et", [9]),
        ("Her", [10, 1, 5, 0]),  # the title, the word, the start of one, the inside of one
        ("It", [11, 12, 2, 113]),  # the last is shown as "Item 113"
        ("it 1990", [12]),
        ("the godfather", [0]),
        ("god father", [0]),
        ("lordoftherings", [15]),
        ("lordofther", [15]),
        ("spiderman2", [3]),
        ("eclair", [14]),
        ("two to", [15]),
        ("alein", [13, 4]),
        ("shindlers lsit", [6]),
        ("wonderfull lif", [2]),
        ("сталкир", [18]),
        ("千尋", [17]),
        ("$", [19]),
        ("3", [16, 3]),  # the title before the id
        ("Item 113", [113]),
        ('"zz" OR *', []),
        ("\ud800\x00", []),
    ],
)
def test_titles_are_found_as_people_type_them(films, typed, found):
    assert ids(films.find_items(typed)) == found


@pytest.mark.parametrize("typed", ["", "part", "par", "prat"])
def test_pages_neither_repeat_nor_skip_and_the_commonest_come_first(typed):
    items = [{"item": k, "title": f"Part {k}", "odd": k % 2} for k in range(700)]
    recommender = model([("ann", 650, 5), ("bo", 650, 4), ("bo", 333, 2)], items)
    pages = [recommender.find_items(typed, 90, offset) for offset in range(0, 800, 90)]
    listed = [each.id for page in pages for each in page]
    assert listed[:2] == [650, 333]
    assert sorted(listed) == list(range(700))
    odd = recommender.find_items(typed, 700, where={"odd": 1})
    assert ids(odd) == [item for item in listed if item % 2]


def test_it_follows_new_ids_new_titles_erasures_and_refreshes():
    recommender = model([("ann", "a", 5), ("bo", "b", 3)], [{"item": "a", "title": "Green tea"}])
    assert ids(recommender.find_items("tea")) == ["a"]
    assert ids(recommender.find_users("ann")) == ["ann"]
    recommender.update(items=[{"item": "a", "title": "Coffee"}, {"item": "c", "title": "Tea set"}])
    recommender.rate("anna", "black tea", 4)
    recommender.forget(user="ann")
    assert ids(recommender.find_users("ann")) == ["anna"]
    for copy in (pickle.loads(pickle.dumps(recommender)), recommender):
        assert ids(copy.find_items("tea")) == ["black tea", "c"]
        assert ids(copy.find_items("cofee")) == ["a"]
        assert copy.find_items("green") == []
    recommender.forget(item="black tea")
    assert (
        ids(recommender.find_items("tea")) == ids(recommender.refresh().find_items("tea")) == ["c"]
    )


def test_writes_and_reads_go_on_while_the_index_is_built(monkeypatch):
    recommender, found = model([("ann", "tea", 5), ("ann", "teapot", 3)]), []
    building, resume, terms = threading.Event(), threading.Event(), search_index.terms

    def held(*text):
        building.set()
        resume.wait()
        return terms(*text)

    monkeypatch.setattr(search_index, "terms", held)
    searcher = threading.Thread(target=lambda: found.extend(recommender.find_items("tea")))
    searcher.start()
    building.wait()
    recommender.forget(item="tea")
    recommender.rate("bo", "tea cosy", 4)
    assert ids(recommender.find_items()) == ["teapot", "tea cosy"]
    resume.set()
    searcher.join()
    assert ids(found) == ["teapot"]
    assert "tea" not in recommender._writer.engine.data.items.search._names
    assert ids(recommender.find_items("tea")) == ["tea cosy", "teapot"]


@pytest.mark.parametrize("can_wipe", {False, search_index._CAN_WIPE})
def test_an_erased_title_leaves_the_index_at_once(can_wipe, monkeypatch):
    monkeypatch.setattr(search_index, "_CAN_WIPE", can_wipe)
    titles = [{"item": "a", "title": "Green tea"}, {"item": "qqsku", "title": "Zzsecret tea"}]
    recommender = model([("ann", "a", 5)], titles)
    index = recommender._writer.engine.data.items.search

    def held():
        parts = [
            vars(index._vocabulary) if index._vocabulary else None,
            index._titles,
            index._names,
        ]
        return repr(parts).lower().encode() + (
            index._database.serialize() if index._database else b""
        )

    assert ids(recommender.find_items("tea")) == ["a", "qqsku"]
    assert held().count(b"zsecret") > 2
    recommender.forget(item="qqsku")
    assert b"zsecret" not in held()
    assert b"qsku" not in held()
    assert ids(recommender.find_items("tae")) == ["a"]


def test_a_refresh_builds_the_index_that_is_in_use_before_it_answers(tmp_path, monkeypatch):
    model([("ann", "tea", 5)]).save(path := tmp_path / "model")
    with Recommender.open(path) as one, Recommender.open(path) as other:
        one.find_items("tea"), other.find_items("tea")
        one.refresh()
        assert other.info()["refreshes"] == 1
        monkeypatch.setattr(search_index, "terms", lambda _: 1 / 0)
        assert ids(one.find_items("tea")) == ids(other.find_items("tea")) == ["tea"]


def test_an_interrupted_build_starts_again(monkeypatch):
    recommender = model([("ann", "tea", 5)])
    with monkeypatch.context() as patch:
        patch.setattr(search_index, "terms", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            recommender.find_items("tea")
    assert ids(recommender.find_items("tea")) == ["tea"]


def test_bad_arguments_are_named(films):
    for arguments, cause in (((13,), "text"), (("it", -1), "n"), (("it", 1, -1), "offset")):
        with pytest.raises(InputError, match=cause):
            films.find_items(*arguments)
