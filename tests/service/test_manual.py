"""The reference of the commands is current, and the tutorial's commands do what it says."""

import json
import re
import shlex
import subprocess

from benchmarks.harness.processes import serving, ticnn
from tests.support.command_reference import PAGE, reference
from tests.support.paths import ROOT


def test_the_reference_of_the_commands_is_current():
    remedy = "Run: python -m tests.support.command_reference"
    assert PAGE.read_text(encoding="utf-8") == reference(), remedy


def test_the_tutorial(tmp_path, monkeypatch):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    *commands, serve, curl = [shlex.split(block) for block in blocks]
    printed = {}
    for program, *arguments in commands:
        assert program == "./run"
        printed[arguments[0]] = ticnn(*arguments).stdout
    assert "7 added" in printed["index"]
    assert re.search(r"photos/coffee\.jpg .* verified.*Espresso", printed["query"].splitlines()[1])
    found = set(re.findall(r" photos/([a-z]+)", printed["detect"]))
    assert found == {"astronaut", "cat", "rocket"}
    assert re.search(r"photos/cat\.jpg .* yes .*\n.*cat-small\.jpg .* no", printed["duplicates"])

    assert serve[:2] == ["./run", "serve"]
    with serving("collection", *serve[2:]) as server:
        curl[-1] = curl[-1].replace("http://127.0.0.1:8000", str(server.base_url))
        assert curl[-1].startswith(str(server.base_url))
        answer = json.loads(subprocess.check_output([*curl, "--silent", "--noproxy", "*"]))
    assert answer["results"][0]["name"] == "photos/coffee.jpg"
