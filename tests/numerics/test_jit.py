import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foldin

CALLEE = """
from foldin.numerics.jit import kernel
@kernel()
def number():
    return {}
"""
CALLER = """
from foldin.callee import number
from foldin.numerics.jit import kernel
@kernel()
def doubled():
    return 2 * number()
"""
PROGRAM = """
import sys, foldin
foldin.__path__.append(sys.argv[1])
from foldin.caller import doubled
print(doubled(), sum(doubled.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    def run(first=""):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", first + PROGRAM, str(tmp_path)]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    return run


def test_the_disk_cache_is_used_until_a_callee_in_another_file_changes(run, tmp_path):
    assert run() == ["2", "0"]
    assert run() == ["2", "1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(5))
    assert run() == ["10", "0"]


def test_the_disk_cache_misses_no_change_to_an_imported_constant(run, tmp_path):
    caller = CALLER.replace("import number", "import NUMBER").replace("number()", "NUMBER")
    (tmp_path / "caller.py").write_text(caller)
    for number in (1, 5):
        (tmp_path / "callee.py").write_text(f"NUMBER = {number}")
        assert run() == [str(2 * number), "0"]


@pytest.mark.parametrize("damage", [b"", b"not machine code", None])
def test_a_damaged_cache_costs_one_compilation(run, tmp_path, damage):
    run()
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-9] if damage is None else damage)
    assert run() == ["2", "0"]
    assert run() == ["2", "1"]


def test_a_cache_that_cannot_be_written_costs_one_compilation(run, tmp_path):
    (tmp_path / "cache").write_text("a file, which stops even the administrator")
    assert run() == ["2", "0"]


def test_with_no_home_folder_nothing_is_cached(run, tmp_path):
    homeless = "import os, pwd; os.environ.clear(); pwd.getpwuid = {}.__getitem__\n"
    before = set(tmp_path.iterdir())
    assert run(homeless) == run(homeless) == ["2", "0"]
    assert set(tmp_path.iterdir()) == before


def test_the_package_works_from_a_zip(tmp_path):
    archive = shutil.make_archive(tmp_path / "zipped", "zip", Path(foldin.__file__).parents[1])
    program = """if True:
        import foldin
        assert "zipped.zip" in foldin.__file__
        rec = foldin.Recommender("baseline").fit([(1, 1, 5), (2, 1, 4), (2, 2, 5)])
        print(rec.recommend(1)[0].item)
    """
    environment = os.environ | {"PYTHONPATH": archive}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"2\n"
