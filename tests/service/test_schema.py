"""Generated requests from the OpenAPI schema: none may fail the server or surprise a client."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness.processes import serving


def test_schemathesis(home, tmp_path, small_model, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # a generated request may add a model
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    with serving(tmp_path / "c", home / "photos", model=small_model, max_queue=10_000) as server:
        server.finished("/v1/jobs/1")
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.base_url}/openapi.json",
        ]
        command += [
            "--checks",
            checks,
            "--seed",
            "1",
            "--max-examples",
            "15",
            "--generation-database",
            "none",
        ]
        command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-6000:]
        log = server.log.read_text()
    assert log.count('"status": ') > 300
    assert "Unexpected" not in log
