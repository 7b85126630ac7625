"""What a collection loads, and when."""

import json
import subprocess
import sys

import pytest

from benchmarks.harness.processes import environment
from indexer.engine import Engine
from indexer.search.votes.index import LocalIndex
from tests.support.paths import ROOT
from tests.support.pictures import jpeg, view, write
from ticnn.types.search_options import SearchOptions

RERANK = SearchOptions(rerank=True)


def printed_by(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def filled_place(collection, tmp_path):
    collection.index([write(tmp_path / "p", {f"{seed}.jpg": seed for seed in range(4)})])
    return tmp_path / "collection"


def test_only_the_commands_that_use_local_features_import_opencv_and_numba(filled_place, tmp_path):
    program = """
import json, sys
from service.cli.main import app
place, picture = sys.argv[1:]
loaded = []
for words in (
    ["query", picture, "--no-rerank"], ["info"], ["index", picture, "--no-local-features"],
    ["query", picture, "--rerank"],
):
    app([*words, "--collection", place], standalone_mode=False)
    loaded.append(sorted({"cv2", "numba"} & {*sys.modules}))
print(json.dumps(loaded))
"""
    picture = write(tmp_path / "new", {"a.jpg": 9}) / "a.jpg"
    assert printed_by(program, filled_place, picture) == [[], [], [], ["cv2", "numba"]]


def test_after_a_warm_up_a_rerank_imports_and_opens_nothing(filled_place, tmp_path):
    program = """
import json, sys
from pathlib import Path
from indexer.engine import Engine
from ticnn.types.search_options import SearchOptions
data = Path(sys.argv[2]).read_bytes()
stages, opened = [], []
with Engine(sys.argv[1]) as collection:
    collection.timer.listeners.append(lambda stage, _: stages.append(stage))
    collection.warm_up()
    timed = list(stages)
    sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
    best = collection.search(data, SearchOptions(rerank=True))[0]
    print(json.dumps([timed, opened, best.image.name, best.match.verified]))
"""
    query = write(tmp_path, {"query.jpg": view(2, 3)}) / "query.jpg"
    assert printed_by(program, filled_place, query) == [[], [], "p/2.jpg", True]


def test_an_empty_collection_warms_up(either):
    either.warm_up()
    either.add(jpeg(0), "a")
    assert either.search(view(0, 1), RERANK)[0].match.verified


def test_a_rerank_outlasts_a_change_of_model_and_so_does_its_index(
    either, place, other_model, monkeypatch
):
    for seed in range(4):
        either.add(jpeg(seed), str(seed))
    voters = []
    current = LocalIndex.current

    def switch_during_the_first_vote(index):
        voters.append(index)
        if len(voters) == 1:
            with Engine(place) as other:
                other.reindex(other_model)
        return current(index)

    monkeypatch.setattr(LocalIndex, "current", switch_during_the_first_vote)
    hits = either.search(view(2, 3), RERANK)
    assert (either.model.name, hits[0].image.name, hits[0].match.verified) == ("other", "2", True)
    plain = {hit.image.id: hit.score for hit in either.search(view(2, 3))}
    assert {hit.image.id: hit.score for hit in hits} == pytest.approx(plain)
    assert len(voters) > 1
    assert set(voters) == {voters[0]}
