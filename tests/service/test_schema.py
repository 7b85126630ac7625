"""Generated requests from the OpenAPI schema: none may fail the server or surprise a client."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness.processes import serving
from tests.support.http import KEY
from tests.support.paths import ROOT

OPTIONS = {
    "--checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
    "--phases": "examples,coverage,fuzzing",  # coverage tries each parameter's bounds and types
    "--max-examples": "5",
    "--seed": "1",
    "--generation-database": "none",
    "--suppress-health-check": "all",
    "--header": f"X-API-Key: {KEY}",  # else the first key that it makes would lock it out
}


def test_schemathesis(home, tmp_path, small_model, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # a generated request may add a model
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("SCHEMATHESIS_HOOKS", str(ROOT / "tests/support/schema_hooks.py"))
    settings = {"model": small_model, "max_queue": 10_000, "api_key": KEY}
    with serving(tmp_path / "c", home / "photos", **settings) as server:
        server.headers["X-API-Key"] = KEY
        server.finished("/v1/jobs/1")
        program = Path(sys.executable).with_name("schemathesis")
        options = [f"{name}={value}" for name, value in OPTIONS.items()]
        command = [program, "run", f"{server.base_url}/openapi.json", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-6000:]
        log = server.log.read_text()
    assert log.count('"status": ') - log.count('"status": 401') > 300
    assert "Unexpected" not in log
