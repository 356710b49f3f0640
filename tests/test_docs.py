"""Every `python` and `sh` block of the manual runs, in its page's order, on a slice of real data.

A line above a block, `<!-- tested in FILE -->` or `<!-- not run: WHY -->`, exempts it.
"""

import gzip
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import pytest

from foldin import Recommender
from tests.server.running import Server

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def blocks(page):
    found = BLOCK.findall(page.read_text())
    return [(kind, code) for note, kind, code in found if not note and kind in ("python", "sh")]


@pytest.fixture(scope="module")
def files(real_data, tmp_path_factory):
    folder, films = tmp_path_factory.mktemp("files"), real_data / "ml-latest-small"
    shutil.copy(films / "movies.csv", folder)
    with open(films / "ratings.csv") as ratings:
        (folder / "ratings.csv").write_text("".join(islice(ratings, 6000)))
    with gzip.open(real_data / "online-retail" / "orders.csv.gz") as orders:
        (folder / "orders.csv.gz").write_bytes(gzip.compress(b"".join(islice(orders, 20_000))))
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_snippets_run(page, files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    code = "".join(code for _, code in blocks(page))
    if "films.foldin" in code and not re.search(r'-o films\.foldin|save\("films\.foldin', code):
        Recommender().fit("ratings.csv", items="movies.csv").save("films.foldin")
    names, address = {}, "localhost:8000"
    with ExitStack() as services:
        for kind, code in blocks(page):
            if kind == "python":
                exec(compile(code, page.name, "exec"), names)
                continue
            for line in code.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words[:2] == ["foldin", "serve"] or "--serve" in words:
                    command = [sys.executable, "-m", *words, "--port", "0"]
                    server = services.enter_context(Server(tmp_path / "served", command=command))
                    address = server.url
                elif words:
                    run(line.replace("localhost:8000", address))


def run(line):
    strict = re.sub("^curl ", "curl --silent --show-error --fail-with-body ", line)
    done = subprocess.run(
        ["sh", "-c", strict], env=os.environ | {"PATH": PATH}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_has_a_language_and_every_link_a_target(page):
    text = page.read_text()
    for note, kind, code in BLOCK.findall(text):
        assert kind, code
        assert not note or note.startswith("not run: ") or (CHECKOUT / note.split()[-1]).exists()
    for name, heading in LINK.findall(BLOCK.sub("", text)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
