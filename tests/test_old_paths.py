"""Programs that were written against the first release keep working."""

import pickle
import subprocess
import sys
from importlib import import_module
from unittest.mock import patch

import pytest

from indexer.backends.local import index
from indexer.evaluation.result import QueryResult
from indexer.metadata.filters import Filter
from model.old_paths.table import MOVED_MODULES
from tests.support.paths import ROOT
from tests.support.surface import accepts, broken


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_released_name_is_there_with_its_parameters():
    assert python("-m", "tests.support.surface").splitlines() == []


@pytest.mark.parametrize(
    "line",
    [
        "indexer.never",
        "indexer.filters:Never",
        "indexer.filters:Filter.never",
        "indexer.collection:Collection.get(self, number)",
        "indexer.collection:Collection.get(self)",
        "indexer.collection:never = indexer.filters:Filter",
    ],
)
def test_the_check_notices_what_is_missing(line):
    assert len(list(broken([line]))) == 1


def test_only_optional_parameters_may_be_added_and_only_at_the_end():
    then = "a, b=, *, c="
    for now in (then, "a=, b=, d=, *, e=, c=", "a, b=, c="):
        assert accepts(now, then)
    for now in ("a, b, *, c=", "a, d=, b=, *, c=", "a, *, b=, c=", "a, b=", "a, b=, *, c=, d"):
        assert not accepts(now, then)


def test_the_table_hides_no_real_module():
    paths = [ROOT.joinpath(*name.split(".")) for name in MOVED_MODULES]
    assert [p for p in paths if p.with_suffix(".py").exists() or any(p.glob("*.py"))] == []


def test_each_way_of_importing_works_and_loads_only_what_is_asked_for():
    program = """
import sys
import indexer.index.follower, model.experiments.tiled, model.runtime
from indexer import upkeep
from indexer.evaluation.result import *
print(sorted({"torch", "faiss"} & set(sys.modules)))
from indexer.filters import *
from indexer.index.plan import IndexOptions
print(Filter.__module__, Outcome.__name__, IndexOptions is indexer.index.plan.IndexOptions)
print(indexer.workers.chunks.__name__, callable(upkeep.check))
"""
    assert python("-c", program).splitlines() == [
        "[]",
        "indexer.metadata.filters QueryResult True",
        "chunks True",
    ]


def test_an_old_pickle_loads():
    assert pickle.loads(b"cindexer.evaluation.result\nOutcome\n.") is QueryResult
    keep = Filter.parse(["sku=5"])
    old = pickle.dumps(keep, 0).replace(b"indexer.metadata.filters", b"indexer.filters")
    assert b"indexer.filters" in old
    assert pickle.loads(old) == keep


def test_a_patch_through_an_old_path_reaches_the_code():
    before = index.SCAN_BELOW
    with patch("indexer.index.follower.SCAN_BELOW", -1):
        assert index.SCAN_BELOW == -1
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr("indexer.index.follower.SCAN_BELOW", -2)
            assert index.SCAN_BELOW == -2
        assert index.SCAN_BELOW == -1
    assert before == index.SCAN_BELOW


def test_a_wrong_name_is_an_ordinary_error():
    for module in ("indexer", "indexer.index", "indexer.filters", "indexer.evaluation.result"):
        assert not hasattr(import_module(module), "never")
    with pytest.raises(ModuleNotFoundError):
        import_module("indexer.index.never")


@pytest.mark.parametrize("module", ["service", "service.ray_node"])
def test_the_programs_still_run_as_modules(module):
    if module.endswith("ray_node"):
        pytest.importorskip("ray")
    assert "usage" in python("-m", module, "--help").lower()
