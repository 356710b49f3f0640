import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.postgres import programs, running_postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def unavailable():
    """Call with a reason: the test is skipped, except in CI, where everything must run."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def real_data(unavailable):
    """The folder of public data sets."""
    folder = Path(os.environ.get("FOLDIN_DATA") or CHECKOUT.parent / "shared" / "data")
    if not (folder / "ml-100k").is_dir():
        unavailable(f"no real ratings in {folder}: set FOLDIN_DATA to a folder that has them")
    return folder


@pytest.fixture(scope="session")
def postgres(unavailable):
    if programs() is None:
        unavailable("no PostgreSQL server: install the postgresql package")
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.url()
