import pytest

from tests.engine.kills import survive_kills


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_nothing_acknowledged_is_lost_or_missed(database, tmp_path, request):
    server = request.getfixturevalue("postgres") if database == "postgres" else None
    counts = survive_kills(tmp_path, 12, server)
    assert counts["restarts"] == 1
    assert counts["stored"] > 0
    assert counts["checked"] > 0
