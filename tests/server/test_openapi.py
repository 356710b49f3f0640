import subprocess
import sys

from tests.server.running import Server, environment


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(copy_of_films, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    with Server(copy_of_films()) as server:
        result = subprocess.run(
            [
                *(sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()"),
                *("run", f"{server.url}/openapi.json", "--checks", checks, "--seed", "0"),
                *("--phases", "examples,coverage,fuzzing", "--max-examples", "15"),
                *("--suppress-health-check", "all", "--generation-database", "none"),
            ],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=environment(NO_PROXY="127.0.0.1"),
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert server.metric("foldin_requests_total", route="/ratings", status="200") > 0
        assert "Traceback" not in server.log
