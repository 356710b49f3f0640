import gzip
import hashlib
import zipfile
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from foldin.errors import InputError
from foldin.io.tables import datasets, default_items, rating_table
from tests.io.tables.samples import details, read

RATINGS = b"1::10::4::900000000\n"
ROWS = [(1, 10, 4, 900000000)]
FILMS = "10::Café (1990)::Drama\n"


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A local server stands in for every publisher. It has made-up ml-1m and filmtrust."""
    (served := tmp_path / "served").mkdir()
    with zipfile.ZipFile(served / "ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/ratings.dat", RATINGS)
        archive.writestr("ml-1m/movies.dat", FILMS.encode("latin-1"))
    with zipfile.ZipFile(served / "filmtrust.zip", "w") as archive:
        archive.writestr("ratings.txt", "1 2 3.5\r\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    Thread(target=server.serve_forever, args=[0.01]).start()
    for name, data_set in datasets.DATA_SETS.items():
        path = served / f"{name}.zip"
        digest = hashlib.sha256(path.read_bytes() if path.exists() else b"").hexdigest()
        if data_set.by_content:
            digest = hashlib.sha256(b"1 2 3.5").hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/{name}.zip"
        monkeypatch.setitem(datasets.DATA_SETS, name, replace(data_set, url=url, sha256=digest))
    monkeypatch.setattr(datasets, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("FOLDIN_DATA", str(tmp_path / "own"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield served
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once_with_its_titles_and_credit(site):
    table = rating_table("ml-1m")
    assert "GroupLens" in table.notes[0]
    assert "no commercial use" in table.notes[0]
    (site / "ml-1m.zip").unlink()
    assert read("ml-1m") == read(table) == ROWS
    assert default_items("ml-1m").columns["title"] == ["Café (1990)"]
    assert details("ml-1m")[10]["title"] == "Café (1990)"


def test_an_archive_may_have_no_folder_and_no_titles():
    assert read("filmtrust") == [(1, 2, 3.5)]
    assert default_items("filmtrust") is None


def test_filmtrust_is_pinned_by_its_ratings_whatever_the_archive(site):
    for ratings, cause in (("1 2 1.5\n", "checksum"), ("1 2 3.5\n", None)):
        with zipfile.ZipFile(site / "filmtrust.zip", "w") as archive:
            archive.writestr("mirror/ratings.txt", ratings)
        with pytest.raises(InputError, match=cause) if cause else nullcontext():
            assert read("filmtrust") == [(1, 2, 3.5)]


def test_a_changed_archive_is_refused_and_not_kept(site, tmp_path):
    (site / "ml-1m.zip").write_bytes(b"other")
    with pytest.raises(InputError, match="does not match its checksum"):
        read("ml-1m")
    assert not list((tmp_path / "cache").iterdir())


def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(site, tmp_path):
    archive = (site / "ml-1m.zip").rename(tmp_path / "elsewhere.zip")
    with pytest.raises(InputError, match=r"Download http://\S+/ml-1m\.zip and put it in \S+own"):
        read("ml-1m")
    (tmp_path / "own").mkdir()
    archive.rename(tmp_path / "own/ml-1m.zip")
    assert read("ml-1m") == ROWS


def test_a_local_copy_comes_first_also_in_gzip_and_utf8(tmp_path):
    (folder := tmp_path / "own/ml-1m").mkdir(parents=True)
    (folder / "ratings.dat.gz").write_bytes(gzip.compress(b"5::10::1\n"))
    (folder / "movies.dat").write_bytes(FILMS.encode())
    assert read("ml-1m") == [(5, 10, 1)]
    assert default_items("ml-1m").columns["title"] == ["Café (1990)"]


def test_a_file_wins_over_a_name(tmp_path):
    (tmp_path / "ml-1m").write_text("a,b,1\n")
    assert read("ml-1m") == [("a", "b", 1)]
    assert default_items("ml-1m") is None


def test_other_sources_have_no_default_items():
    assert default_items("ratings.csv") is None
    assert default_items(ROWS) is None


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="ml-100k, ml-1m"):
        datasets.locate("ml-2m")
