"""Public data sets by name: from the folder FOLDIN_DATA, or else downloaded once."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

lazy import pooch
lazy from platformdirs import user_cache_path

from foldin.errors import InputError, shown
from foldin.progress import report

_MOVIELENS = "https://files.grouplens.org/datasets/movielens"
_GROUPLENS = "GroupLens Research, University of Minnesota (Harper and Konstan 2015)"
_RESEARCH_ONLY = "for research, with credit; no commercial use"
_NO_SHARING = f"{_RESEARCH_ONLY} or redistribution without permission"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class DataSet:
    url: str
    sha256: str
    credit: str
    terms: str
    ratings: str
    items: str | None = None
    users: str | None = None
    by_content: bool = False  # the checksum is of the ratings, as its archives differ by mirror


DATA_SETS = {
    "ml-100k": DataSet(
        f"{_MOVIELENS}/ml-100k.zip",
        "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
        _GROUPLENS,
        _NO_SHARING,
        "u.data",
        "u.item",
        "u.user",
    ),
    "ml-1m": DataSet(
        f"{_MOVIELENS}/ml-1m.zip",
        "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
        _GROUPLENS,
        _NO_SHARING,
        "ratings.dat",
        "movies.dat",
        "users.dat",
    ),
    "ml-latest-small": DataSet(
        f"{_MOVIELENS}/ml-latest-small.zip",
        "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
        _GROUPLENS,
        f"{_RESEARCH_ONLY} without permission; redistribution only under the same terms",
        "ratings.csv",
        "movies.csv",
    ),
    "ml-20m": DataSet(
        f"{_MOVIELENS}/ml-20m.zip",
        "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
        _GROUPLENS,
        _NO_SHARING,
        "ratings.csv",
        "movies.csv",
    ),
    "filmtrust": DataSet(
        "https://static.preferred.ai/cornac/datasets/filmtrust/filmtrust.zip",
        "9a6c172d4f2226c140d2ae573f9336aa84ec9c5db722d48fffd0d3b400bca025",
        "Guo, Zhang and Yorke-Smith (2013)",
        "published for research; cite their paper, and ask them about any other use",
        "ratings.txt",
        by_content=True,
    ),
}


@dataclass(frozen=True)
class Located:
    """A data set's files on this machine."""

    name: str
    ratings: Path
    items: Path | None
    users: Path | None
    credit: str
    terms: str

    @property
    def notice(self) -> str:
        return f"{self.name} is the work of {self.credit}. Terms: {self.terms}."


def is_named(source: object) -> bool:
    """Whether `source` names a data set. A file of that name wins."""
    return isinstance(source, str) and source in DATA_SETS and not os.path.isfile(source)


def ratings_of(source: Any) -> tuple[Any, tuple[str, ...]]:
    """A data set's name as its file and its credit. Any other source stays as it is."""
    if not is_named(source):
        return source, ()
    found = locate(source)
    return found.ratings, (found.notice,)


def details_of(name: str, side: str) -> tuple[Path, str]:
    """A data set's file of items or of users, and its encoding."""
    found = locate(name)
    if (path := found.items if side == "item" else found.users) is None:
        raise InputError(f"The data set {name} has no details of {side}s.")
    return path, _encoding(path)


def locate(name: str) -> Located:
    """Find a data set's files, and download them if they are not here yet."""
    if name not in DATA_SETS:
        raise InputError(f"There is no data set {shown(name)}. There are {', '.join(DATA_SETS)}.")
    data_set = DATA_SETS[name]
    ratings = _present(name, data_set) or _download(name, data_set)
    items, users = (_file(ratings.parent, each) for each in (data_set.items, data_set.users))
    return Located(name, ratings, items, users, data_set.credit, data_set.terms)


def cache_folder() -> Path:
    return user_cache_path("foldin") / "data"


def _own_folder() -> Path | None:
    given = os.environ.get("FOLDIN_DATA")
    return Path(given).expanduser() if given else None


def _file(folder: Path, name: str | None) -> Path | None:
    paths = [folder / name, folder / f"{name}.gz"] if name else []
    return next((path for path in paths if os.path.isfile(path)), None)


def _present(name: str, data_set: DataSet) -> Path | None:
    own = _own_folder()
    return (own and _file(own / name, data_set.ratings)) or _file(
        cache_folder() / name, data_set.ratings
    )


def _encoding(titles: Path) -> str:
    """The older archives have titles in Latin-1, and many copies of them are in UTF-8."""
    try:
        titles.read_bytes().decode()
    except UnicodeDecodeError:
        return "utf-8" if titles.suffix == ".csv" or ".csv." in titles.name else "latin-1"
    return "utf-8"


def _download(name: str, data_set: DataSet) -> Path:
    """Unpack the archive into the cache, fetching it first unless the user has."""

    cache, own, archive = cache_folder(), _own_folder(), f"{name}.zip"
    by_hand = (
        f"Download {data_set.url} and put it in {own or cache}, or unpack it so that "
        f"{name}/{data_set.ratings} is in the folder that FOLDIN_DATA names."
    )
    report(f"Downloading {name}")
    draft = cache / f"{archive}.{os.getpid()}.part"
    try:
        if not (own and os.path.isfile(path := own / archive)):
            cache.mkdir(parents=True, exist_ok=True)
            path = draft
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(data_set.url, path, None)
        if _checksum(path, data_set) != data_set.sha256:
            raise ValueError
        _unpack(path, cache / name, data_set)
    except OSError as error:
        raise InputError(f"Could not fetch {name} ({type(error).__name__}). {by_hand}") from error
    except (ValueError, BadZipFile) as error:
        raise InputError(
            f"{archive} does not match its checksum: it is damaged, or its publisher has replaced "
            f"it. To use it all the same, unpack {data_set.url} so that "
            f"{name}/{data_set.ratings} is in the folder that FOLDIN_DATA names."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    return cache / name / data_set.ratings


def _checksum(archive: Path, data_set: DataSet) -> str:
    if not data_set.by_content:
        with archive.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    with ZipFile(archive) as zipped:
        members = [each for each in zipped.namelist() if Path(each).name == data_set.ratings]
        lines = zipped.read(members[-1]).splitlines() if members else []
    return hashlib.sha256(b"\n".join(lines)).hexdigest()


def _unpack(archive: Path, folder: Path, data_set: DataSet) -> None:
    """The ratings appear last and whole, so that their presence means that all is there."""
    folder.mkdir(parents=True, exist_ok=True)
    with ZipFile(archive) as zipped:
        members = {Path(member).name: member for member in zipped.namelist()}
        for name in ("README", "README.txt", data_set.users, data_set.items, data_set.ratings):
            if name in members:
                draft = folder / f"{name}.{os.getpid()}.part"
                with zipped.open(members[name]) as packed, draft.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                draft.replace(folder / name)
