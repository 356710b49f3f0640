from tests.io.modelfile.kills import survive_kills


def test_no_acknowledged_change_is_lost_to_a_kill(tmp_path):
    killed_in, acknowledged = survive_kills(tmp_path, kills=16)
    assert killed_in.total() == 16
    assert acknowledged > 0
