import os
import subprocess
import sys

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


def test_the_disk_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", PROGRAM, str(tmp_path)]
        return subprocess.check_output(command, env=environment, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run() == ["2", "0"]
    assert run() == ["2", "1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(5))
    assert run() == ["10", "0"]
