import subprocess
import sys

from benchmarks.processes import CHECKOUT


def test_the_benchmark_runs_beside_als(java):
    # In a process of its own, since a process has one Spark session at a time.
    command = [sys.executable, "-m", "benchmarks.spark", "--tiny"]
    table = subprocess.check_output(command, cwd=CHECKOUT, text=True)
    assert "| MLlib ALS |" in table
    assert "| foldin |" in table
