import shutil

from benchmarks.service import measure


def test_the_benchmark_runs_with_no_failed_request(unavailable):
    if not shutil.which("wrk"):
        unavailable("the service's benchmark needs wrk on PATH")
    figures = {row["measure"]: row["value"] for row in measure(tiny=True)}
    assert figures["Failed requests"] == figures["While refreshing: failed requests"] == 0
    assert figures["Writes for each disk sync"] > 1
