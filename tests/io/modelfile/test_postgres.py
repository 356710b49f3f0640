"""What only a database server can do to a model."""

import os
import signal
import traceback
from pathlib import Path

import pytest

from foldin import FoldinError, Recommender
from foldin.errors import InputError, ModelFileError, ReadOnlyError, UnavailableError
from foldin.io import modelfile
from foldin.io.modelfile import postgres as driver
from foldin.io.modelfile.locations import database_at
from tests.contract.samples import assert_same, live_a_little
from tests.contract.traces import TRACES, USER, introduce
from tests.io.modelfile.tampering import changing
from tests.postgres import PASSWORD


@pytest.fixture
def url(path, postgres_url):
    assert not modelfile.is_model_file(postgres_url)
    modelfile.backup(path, postgres_url)
    return postgres_url


def test_a_backup_copies_either_way(url, path):
    with Recommender.open(url) as rec:
        assert_same(rec, Recommender.load(path))
        live_a_little(rec)
        modelfile.check(url)
        modelfile.backup(url, path, overwrite=True)
    assert_same(Recommender.load(path), rec)


def test_a_lost_connection_acknowledges_nothing_and_is_made_again(url, postgres):
    with Recommender.open(url) as rec, Recommender.open(url) as other:
        rec.rate("ann", 1, 5)
        with postgres.stopped():
            for call in (
                lambda: rec.rate("bo", 1, 5),
                lambda: rec.recommend(0),
                rec.check_writable,
            ):
                with pytest.raises(UnavailableError):
                    call()
        other.rate("cy", 1, 5)
        assert [rec.rating(user, 1) for user in ("ann", "bo", "cy")] == [5, None, 5]
        postgres.stop(), postgres.start()
        rec.rate("di", 1, 5)  # a restart between two calls goes unnoticed
        assert_same(other, rec)


def test_a_commit_whose_answer_was_lost_is_learned_once(url, monkeypatch):
    usual = driver._PostgresConnection.commit

    def lose_the_answer(connection):
        usual(connection), connection.close(), monkeypatch.undo(), connection("SELECT 1")

    with Recommender.open(url) as rec:
        monkeypatch.setattr(driver._PostgresConnection, "commit", lose_the_answer)
        with pytest.raises(UnavailableError):
            rec.record("ann", 1)
        assert len(rec.history("ann")) == 1
        assert_same(rec, Recommender.load(url))


def test_a_read_gives_up_on_a_silent_connection(url, monkeypatch):
    with Recommender.open(url) as rec:
        [(backend,)] = database_at(url).query("SELECT pg_backend_pid()")
        database_at(url)._quick.connection._raw.patience = 0.1
        os.kill(backend, signal.SIGSTOP)
        try:
            assert len(rec.recommend(0)) == 10
        finally:
            os.kill(backend, signal.SIGCONT)


def test_no_row_holds_a_forgotten_user(url):
    def traces():
        with changing(url) as run:
            raw = b"".join(
                each for (each,) in run("SELECT bytes FROM chunks UNION ALL SELECT bytes FROM log")
            )
        return [trace for trace in TRACES if trace in raw]

    with Recommender.open(url) as rec:
        introduce(rec), rec.checkpoint(), introduce(rec)
        assert traces() == TRACES
        rec.forget(user=USER)
        assert traces() == []


def test_a_server_that_only_reads_can_be_followed(url):
    standby = f"{url}&options=-cdefault_transaction_read_only%3Don"
    with Recommender.open(url) as rec, Recommender.open(standby) as follower:
        rec.rate("ann", 1, 5)
        assert follower.rating("ann", 1) == 5
        with pytest.raises(ReadOnlyError):
            follower.check_writable()


def test_tables_that_are_not_ours_are_left_alone(postgres_url):
    with changing(postgres_url) as run:
        run(f"CREATE SCHEMA {postgres_url.rpartition('=')[2]}; CREATE TABLE log AS SELECT 7")
    with pytest.raises(ModelFileError, match="already exists"):
        Recommender().save(postgres_url, overwrite=True)
    with changing(postgres_url) as run:
        assert run("SELECT * FROM log") == [(7,)]


def test_no_message_shows_the_password(postgres_url, postgres):
    here = f"127.0.0.1:{postgres.port}"
    places = [
        postgres_url,  # which holds no model
        postgres_url.replace(PASSWORD, f"wrong-{PASSWORD}"),
        postgres_url.replace("/postgres?", "/missing?"),
        f"{postgres_url}&nonsense",
        f"postgresql://ann@{here}/missing?password={PASSWORD}",
        *(f"postgres://ann:{PASSWORD}{odd}{PASSWORD}@{here}/postgres" for odd in "@/?%#"),
        f"postgresql://{here}/postgres?password=a@{PASSWORD}",
        Path(postgres_url),
    ]
    for place in places:
        with pytest.raises(FoldinError) as caught:
            Recommender.open(place)
        shown = "".join(traceback.format_exception(caught.value)) + modelfile.display_name(place)
        assert "horse" not in shown
    with pytest.raises(InputError, match="schema"):
        Recommender.open(f'{postgres_url}";--')
