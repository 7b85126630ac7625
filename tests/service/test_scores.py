"""The default model's figures on real photos, through the server that a user starts."""

import numpy as np
import pytest

from benchmarks.harness.processes import serving
from benchmarks.snapshot_test import ask, first_places, snapshots, sources
from indexer.collection import Collection
from indexer.evaluation.run import EvaluationOptions
from ticnn.types.job_options import JobOptions

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def benchmark_server(data, tmp_path_factory):
    """The snapshot test."""
    with serving(tmp_path_factory.mktemp("scores") / "c", *sources(data)) as client:
        assert client.finished("/v1/jobs/1")["result"]["added"] == 2081
        yield client


def test_an_upload_finds_its_object(benchmark_server, data):
    results = benchmark_server.query((data / "ukbench/ukbench00001.jpg").read_bytes(), k=4).json()[
        "results"
    ]
    assert sorted(r["name"] for r in results) == [f"ukbench/ukbench0000{n}.jpg" for n in range(4)]


def test_the_ns_score(benchmark_server):
    result = benchmark_server.run("/v1/evaluations", protocol="ukbench")["result"]
    assert (result["queries"], result["distractors"]) == (1000, 1081)
    assert result["ns_score_without_distractors"] >= result["ns_score"] >= 3.96


@pytest.mark.parametrize(("name", "least"), [("covers", 0.35), ("groceries", 0.57)])
def test_plain_search_finds_real_snapshots(benchmark_server, data, name, least):
    paths = snapshots(data, name)
    assert first_places(paths, ask(benchmark_server, paths)[0]).mean() >= least


@pytest.mark.parametrize(
    ("name", "first", "answered"), [("covers", 0.98, 0.92), ("groceries", 0.85, 0.45)]
)
def test_rerank_finds_real_snapshots_and_is_sure_of_them(
    benchmark_server, data, name, first, answered
):
    """On every third snapshot, so the bounds allow for one or two."""
    paths = snapshots(data, name)[::3]
    results = ask(benchmark_server, paths, rerank=True)[0]
    right = first_places(paths, results)
    sure = np.array([found[0]["confidence"] >= 0.9 for found in results])
    assert right.mean() >= first
    assert sure.mean() >= answered
    assert right[sure].mean() >= 0.95


def test_scenes(data, tmp_path):
    with Collection(tmp_path) as collection:
        collection.index([data / "holidays"], JobOptions(local_features=False))
        score = collection.evaluate(EvaluationOptions("holidays")).map
    assert score >= 0.89  # one query moves it by 0.008
