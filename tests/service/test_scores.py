"""The default model's figures on real photos, through the server that a user starts."""

import pytest

from benchmarks.harness.processes import serving
from indexer.collection import Collection
from indexer.evaluation.run import EvaluationOptions


@pytest.fixture(scope="module")
def benchmark_server(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores") / "c"
    with serving(folder, data / "ukbench", data / "mirflickr") as client:
        assert client.finished("/v1/jobs/1")["result"]["added"] == 2000
        yield client


def test_an_upload_finds_its_object(benchmark_server, data):
    results = benchmark_server.query((data / "ukbench/ukbench00001.jpg").read_bytes(), k=4).json()[
        "results"
    ]
    assert sorted(r["name"] for r in results) == [f"ukbench/ukbench0000{n}.jpg" for n in range(4)]


def test_the_ns_score(benchmark_server):
    result = benchmark_server.run("/v1/evaluations", protocol="ukbench")["result"]
    assert (result["queries"], result["distractors"]) == (1000, 1000)
    assert result["ns_score_without_distractors"] >= result["ns_score"] >= 3.96


def test_scenes(data, tmp_path):
    with Collection(tmp_path) as collection:
        collection.index([data / "holidays"])
        assert (
            collection.evaluate(EvaluationOptions("holidays")).map >= 0.89
        )  # measured: 0.901; one query moves it by 0.008
