"""The built wheel, with no extras, read-only and far from the checkout.

This downloads the dependencies, so outside CI it runs only with FOLDIN_TEST_INSTALL=1.
"""

import json
import os
import stat
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

CHECKOUT = Path(__file__).parent.parent

pytestmark = pytest.mark.skipif(
    not (os.environ.get("CI") or os.environ.get("FOLDIN_TEST_INSTALL")),
    reason="installs into a new environment: set FOLDIN_TEST_INSTALL=1",
)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def wheel(tmp_path):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", CHECKOUT)
    return next((tmp_path / "dist").glob("foldin-*.whl"))


@pytest.fixture
def package(wheel, tmp_path):
    """The installed package's folder, with no write permission anywhere in it."""
    venv.create(tmp_path / "env", symlinks=True)
    pip("--python", tmp_path / "env/bin/python", "install", wheel)
    folder = next(tmp_path.glob("env/lib/*/site-packages/foldin"))
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    yield folder
    for path, mode in modes.items():
        path.chmod(mode)


def test_the_wheel_holds_every_source_and_static_file(wheel):
    sources = {name for name in files_in(CHECKOUT / "src") if "__pycache__" not in name}
    assert "foldin/py.typed" in sources
    assert any(name.endswith(".html") for name in sources)
    with ZipFile(wheel) as archive:
        assert sources <= set(archive.namelist())


def test_a_bare_read_only_install_recommends_and_names_missing_extras(package, tmp_path):
    def foldin(command):
        return subprocess.run(
            [tmp_path / "env/bin/foldin", *command.split()],
            cwd=tmp_path,
            env={"HOME": str(tmp_path), "PATH": os.defpath},
            capture_output=True,
            text=True,
        )

    installed = files_in(package)
    (tmp_path / "r.csv").write_text("user,item,rating\nann,tea,5\nbo,tea,4\nbo,jam,5\n")
    fitted = foldin("fit r.csv -o m")
    assert fitted.returncode == 0, fitted.stderr
    assert [row["item"] for row in json.loads(foldin("recommend m ann --format json").stdout)] == [
        "jam"
    ]
    assert "Compiling" not in foldin("recommend m ann").stderr
    assert files_in(package) == installed  # permissions alone would not stop root

    for command, extra in (("serve m", "serve"), ("demo --serve", "serve"), ("tune r.csv", "tune")):
        refused = foldin(command)
        assert refused.returncode == 1
        assert "Traceback" not in refused.stderr
        assert f'pip install ".[{extra}]"' in refused.stderr.splitlines()[-1]
