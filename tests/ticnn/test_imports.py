"""What importing the package loads, and users' files named like our packages."""

import json
import subprocess
import sys
import tomllib

import pytest

import ticnn
from benchmarks.harness.processes import environment
from tests.support.paths import ROOT
from tests.support.pictures import write

CLASHING = b"raise SystemExit('a file of the user was imported')"


def python(*arguments, cwd, **variables):
    command = [sys.executable, *map(str, arguments)]
    env = environment() | variables
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=300)


@pytest.fixture
def crowded(tmp_path):
    names = "model.py", "service.py", "indexer/__init__.py"
    return write(tmp_path / "crowded", dict.fromkeys(names, CLASHING))


def test_nothing_is_loaded_before_its_use(crowded):
    listing = "import json, sys; print(json.dumps(list(sys.modules)))"
    bare = python("-c", f"import ticnn; {listing}", cwd=crowded)
    assert not {"numpy", "httpx", "PIL"} & set(json.loads(bare.stdout))
    client = python("-c", f"import ticnn; ticnn.Client('localhost'); {listing}", cwd=crowded)
    assert not {"model", "indexer", "service", "faiss", "torch"} & set(json.loads(client.stdout))


def test_the_command_works_among_clashing_files(crowded, tmp_path, small_model):
    photos = write(tmp_path / "photos", {"a.jpg": 1})
    arguments = "index", photos, "--json", "--model", small_model
    from_there = python("-m", "ticnn", *arguments, cwd=crowded)
    assert json.loads(from_there.stdout)["added"] == 1, from_there.stderr

    entry = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["ticnn"]
    module, function = entry.split(":")
    script = f"from {module} import {function}; {function}()"
    on_the_path = python("-c", script, *arguments, cwd=tmp_path, PYTHONPATH=str(crowded))
    assert json.loads(on_the_path.stdout)["added"] == 1, on_the_path.stderr


@pytest.mark.parametrize(
    ("file", "first", "named"),
    [
        ("model.py", "", "model.py"),
        ("model.py", "import model", "model.py"),
        ("indexer/__init__.py", "", "indexer"),
    ],
)
def test_collection_names_the_clashing_file(tmp_path, file, first, named):
    write(tmp_path, {file: b""})
    done = python("-c", f"{first}\nfrom ticnn import Collection", cwd=tmp_path)
    assert f"NameClash: {tmp_path / named} hides" in done.stderr
    assert "Rename it" in done.stderr


def test_what_hides_nothing_that_collection_needs_is_no_clash(tmp_path):
    write(tmp_path, {"service.py": CLASHING, "model/weights.bin": b""})
    done = python("-c", "from ticnn import Collection", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_public_names_exist_and_are_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in ticnn.__all__ if not getattr(ticnn, name).__doc__] == []
    assert [name for name in ticnn.__all__ if f"`{name}`" not in page] == []
    for owner in ticnn.Collection, ticnn.Client, ticnn.Job:
        methods = [name for name in dir(owner) if not name.startswith("_")]
        assert [name for name in methods if not getattr(owner, name).__doc__] == []
        assert [name for name in methods if f"`{name}" not in page] == []


def test_the_experiments_load_without_faiss():
    program = """
import importlib, pkgutil, sys
sys.modules["faiss"] = None
import service.cli.experimenting, ticnn.experiments
for module in pkgutil.iter_modules(ticnn.experiments.__path__):
    try:
        importlib.import_module(f"ticnn.experiments.{module.name}")
    except ImportError:
        print(module.name)
"""
    done = python("-c", program, cwd=ROOT)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
