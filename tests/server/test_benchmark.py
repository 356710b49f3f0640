import shutil

from benchmarks.service import table


def test_the_benchmark_runs_with_no_failed_request(unavailable):
    if not shutil.which("wrk"):
        unavailable("the service's benchmark needs wrk on PATH")
    rows = table(tiny=True)
    assert {row["Failed"] for row in rows} == {0}
    assert all(int(row["Writes a sync"]) > 1 for row in rows if row["Load"] == "Ratings")
