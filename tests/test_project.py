"""The files around the code: docs, pins and Compose."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from service.api.app import create_app
from service.settings import Settings
from tests.support.paths import ROOT
from tests.support.pictures import write

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("model/weights/*.md")]


def test_every_setting_and_route_is_documented(public):
    operations, api = ((ROOT / "docs" / name).read_text() for name in ("operations.md", "api.md"))
    assert [
        name for name in Settings.model_fields if f"`TICNN_{name.upper()}`" not in operations
    ] == []
    assert [
        path for path in create_app(public, Settings()).openapi()["paths"] if path not in api
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_pins_satisfy_the_project():
    text = "".join(path.read_text() for path in ROOT.glob("requirements/*.txt"))
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", text, re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"].values()
    wanted = chain(project["project"]["dependencies"], *extras)
    assert [r for r in map(Requirement, wanted) if pins[r.name] not in r.specifier] == []


def compose(profile, **variables):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if (
        not shutil.which(command[0])
        or subprocess.run([*command, "version"], capture_output=True).returncode
    ):
        pytest.skip("needs Docker Compose")
    return subprocess.run(
        [*command, "--profile", profile, "config", "--format", "json"],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def test_compose_asks_for_a_key_and_mounts_photos_read_only():
    without, given = (compose("gpu", TICNN_API_KEY=key) for key in ("", "secret"))
    assert (without.returncode != 0, "TICNN_API_KEY" in without.stderr) == (True, True)
    services = json.loads(given.stdout)["services"]
    targets = {name: service["build"]["target"] for name, service in services.items()}
    assert targets == {"api": "cpu", "index": "cpu", "api-gpu": "gpu", "index-gpu": "gpu"}
    for service in services.values():
        mounts = {volume["target"]: volume.get("read_only", False) for volume in service["volumes"]}
        assert mounts == {"/data": False, "/photos": True}


@pytest.mark.parametrize("profile", ["gpu", "replicas"])
def test_compose_passes_settings_to_every_ticnn_service(profile):
    wanted = {"TICNN_LIGHT": "true", "TICNN_RERANK": "false", "TZ": "Asia/Tokyo"}
    services = json.loads(compose(profile, TICNN_API_KEY="secret", **wanted).stdout)["services"]
    ours = [service["environment"] for service in services.values() if "build" in service]
    assert len(ours) >= 3
    assert all(wanted.items() <= settings.items() for settings in ours)


def test_compose_puts_two_replicas_of_one_database_behind_the_proxy():
    given = compose("replicas", TICNN_API_KEY="secret", POSTGRES_PASSWORD="a@b")
    postgres, replica, proxy = map(
        json.loads(given.stdout)["services"].get, ("postgres", "replica", "proxy")
    )
    settings = replica["environment"]
    assert "@postgres/" in str(Settings(collection=settings["TICNN_COLLECTION"]).collection)
    assert settings["PGPASSWORD"] == postgres["environment"]["POSTGRES_PASSWORD"] == "a@b"
    assert (replica["deploy"]["replicas"], settings["TICNN_API_KEY"]) == (2, "secret")
    assert ["ports" in service for service in (postgres, replica, proxy)] == [False, False, True]
    config = Path(proxy["volumes"][0]["source"]).read_text()
    assert f"listen {proxy['ports'][0]['target']};" in config
    assert "server replica:8000 " in config


def test_in_continuous_integration_only_a_gpu_excuses_a_skip(tmp_path):
    files = {
        "test_module.py": b"import pytest\npytest.importorskip('absent')",
        "test_gpu.py": b"import pytest\ndef test(): pytest.skip('needs an NVIDIA GPU')",
        "test_browser.py": b"import pytest\ndef test(): pytest.skip('needs Chromium')",
    }
    options = "-p", "tests.conftest", "--continue-on-collection-errors"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, write(tmp_path, files)],
        cwd=ROOT,
        env=os.environ | {"CI": "true"},
        capture_output=True,
        text=True,
    )
    assert "1 failed, 1 skipped, 1 error" in done.stdout
