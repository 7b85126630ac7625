import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.harness.processes import environment, ticnn, ticnn_json
from model.catalogue import load_model
from tests.support.pictures import jpeg, view, write


@pytest.fixture(scope="module")
def indexed(home):
    write(home, {"meta.csv": b"name,sku\nim1.jpg,00123\n"})
    result = ticnn_json(
        "index", home / "photos", "--metadata", home / "meta.csv", collection=home / "c"
    )
    assert [result[key] for key in ("added", "updated", "unchanged", "removed")] == [14, 0, 0, 0]
    assert [sorted(failed) for failed in result["failed"]] == [["name", "reason"]]
    return home / "c"


def imports(*arguments, **settings):
    command = [sys.executable, "-X", "importtime", "-m", "service", *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, check=True, env=environment(**settings)
    )
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_heavy_libraries_load_only_when_needed(home, tmp_path):
    assert not imports("--help") & {"torch", "faiss", "onnxruntime", "numpy", "pydantic"}
    first, again = (
        imports("index", home / "photos", "--no-local-features", collection=tmp_path, device="cpu")
        for _ in "ab"
    )
    assert first & {"torch", "onnxruntime", "cv2"} == {"onnxruntime"}
    assert not again & {"torch", "onnxruntime"}


def test_query(indexed, home):
    photo = home / "photos/im1.jpg"
    (only,) = ticnn_json("query", photo, "--filter", "sku=00123", "--collection", indexed)[
        "results"
    ]
    assert (only["name"], only["metadata"]) == ("photos/im1.jpg", {"sku": "00123"})
    lines = ticnn(
        "query", photo, "-k", 2, "--runtime", "torch", collection=indexed
    ).stdout.splitlines()
    assert (len(lines), "photos/im1.jpg" in lines[1]) == (3, True)


def test_a_folder_of_queries(indexed, tmp_path):
    folder = write(tmp_path / "q", {"=1+1.jpg": 21, "bad.jpg": b"", "é.jpg": 22})
    ticnn("query", folder, "-k", 1, "--out", tmp_path / "out.csv", collection=indexed)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["query"], row["name"], bool(row["error"])) for row in csv.DictReader(file)]
    assert rows == [
        ("'=1+1.jpg", "photos/im1.jpg", False),
        ("bad.jpg", "", True),
        ("é.jpg", "photos/im2.jpg", False),
    ]
    lines = map(
        json.loads, ticnn("query", folder, "--json", collection=indexed).stdout.splitlines()
    )
    assert [(line["query"], len(line["results"])) for line in lines] == [
        ("=1+1.jpg", 10),
        ("bad.jpg", 0),
        ("é.jpg", 10),
    ]


def test_a_query_is_reranked_unless_told_otherwise(indexed, home):
    photo = home / "photos/im1.jpg"
    for flags, settings, reranked in (
        ([], {}, True),
        (["--no-rerank"], {}, False),
        ([], {"rerank": "false"}, False),
    ):
        done = ticnn("query", photo, *flags, collection=indexed, **settings)
        assert ("confidence" in done.stdout, done.stderr) == (reranked, "")

    sure = ticnn("query", photo, "--min-confidence", 0.5, "--format", "csv", collection=indexed)
    header, row = csv.reader(sure.stdout.splitlines())
    released = "query,rank,id,name,score,distance,verified,inliers,metadata,error"
    assert (
        ",".join(header) == f"{released},confidence,location,item,title,url,price,currency,in_stock"
    )
    assert (row[3], 0.5 <= float(row[10]) <= 1) == ("photos/im1.jpg", True)


def test_detect(indexed, home):
    (only,) = ticnn_json("detect", home / "photos/im1.jpg", collection=indexed)["objects"]
    assert only["results"][0]["name"] == "photos/im1.jpg"
    assert "photos/im1.jpg" in ticnn("detect", home / "photos/im1.jpg", collection=indexed).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["query", "{photos}/im1.jpg"], 0, "No match."),
        (["detect", "{photos}/im1.jpg"], 0, "No object"),
        (["duplicates"], 0, "No duplicates."),
        (["info"], 0, "0 (0 uploaded)"),
        (["sources"], 0, "No sources."),
        (["index", "{photos}", "--dry-run"], 0, "14 added"),
        (["index"], 2, ""),
        (["evaluate"], 1, ""),
        (["remove", "photos/im1.jpg"], 1, ""),
    ],
)
def test_a_wrong_directory_is_named_and_not_created(
    home, tmp_path, small_model, arguments, status, said
):
    given = [part.format(photos=home / "photos") for part in arguments]
    done = ticnn(*given, status=status, collection=tmp_path / "typo", model=small_model)
    assert said in done.stdout
    assert f"no collection in {tmp_path / 'typo'}" in done.stderr
    assert not list(tmp_path.iterdir())


def test_evaluate_counts_absent_queries_and_gives_thresholds(tmp_path, small_model):
    photos = write(tmp_path / "p", {"mug/a.jpg": 0, "vase/a.jpg": 1})
    queries = write(tmp_path / "q", {"mug/b.jpg": view(0, 1), "lamp/b.jpg": 2})
    ticnn("index", photos, model=small_model, collection=tmp_path / "c")
    printed = ticnn("evaluate", "--queries", queries, collection=tmp_path / "c").stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert "Absent 1 more queries show no stored object" in lines
    assert "min_confidence answered answers right absent answered" in lines
    assert "0.5 100.0% 100.0% 0.0%" in lines


def test_evaluate_info_and_backup(indexed, tmp_path):
    assert ticnn_json("evaluate", "--exact", collection=indexed)["ns_score"] == 4
    assert "4.000" in ticnn("evaluate", collection=indexed).stdout
    assert ticnn_json("backup", tmp_path / "copy", collection=indexed)["images"] == 14
    assert ticnn_json("info", collection=tmp_path / "copy")["sources"][0]["images"] == 14
    assert "Flat" in ticnn("info", collection=indexed).stdout
    assert "whole" in ticnn("check", "--originals", collection=tmp_path / "copy").stdout


def test_embed(home, tmp_path):
    assert ticnn_json("embed", home / "photos", "--out", tmp_path / "d.npz")["embedded"] == 14
    with np.load(tmp_path / "d.npz", allow_pickle=False) as arrays:
        names = arrays["names"]
        descriptors = arrays["descriptors"]
        model = load_model()
        assert (arrays["model"], arrays["fingerprint"]) == (model.name, model.fingerprint)
    assert (names[0], descriptors.shape, descriptors.dtype) == (
        "photos/im1.jpg",
        (14, 512),
        np.float32,
    )
    assert np.linalg.norm(descriptors, axis=1) == pytest.approx(1, abs=1e-5)
    assert sorted(np.argsort(-descriptors @ descriptors[2])[:4]) == [2, 3, 4, 5]


@pytest.mark.slow
def test_a_trained_model_indexes_on_the_fast_path(home, tmp_path):
    out = tmp_path / "mine.safetensors"
    flags = "--steps", 2, "--batch-size", 4, "--view-size", 64, "--hold-out", 0.2
    printed = ticnn("train", home / "photos", "--out", out, *flags).stdout
    assert "Of 24 made snapshots of things that were held out" in printed
    assert load_model(out).ranges
    ticnn("index", home / "photos", "--model", out, collection=tmp_path / "c")
    query = write(tmp_path, {"q.jpg": view(2, 5)}) / "q.jpg"
    best = ticnn_json("query", query, collection=tmp_path / "c")["results"][0]
    assert int(best["name"][-9:-4]) // 4 == 2


def test_duplicates_are_exported_and_never_deleted(tmp_path):
    photos = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 0, "c.jpg": 1})
    ticnn("index", photos, collection=tmp_path / "c")
    found = ticnn_json("duplicates", "--out", tmp_path / "d.csv", collection=tmp_path / "c")
    assert [[image["name"] for image in group["images"]] for group in found["groups"]] == [
        ["p/a.jpg", "p/b.jpg"]
    ]
    assert (tmp_path / "d.csv").read_text().count("identical") == 2
    assert (photos / "b.jpg").read_bytes() == jpeg(0)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["index", "{home}/absent"], 1, "does not exist"),
        (["index", "{home}/photos", "--runtime", "gpu"], 2, "--runtime"),
        (["index", "{home}/photos", "--model", "vgg"], 1, "resnet18"),
        (["index", "{home}/photos", "--metadata", "{home}/absent.csv"], 2, "absent.csv"),
        (["query", "{home}/photos/broken.jpg"], 1, "broken.jpg: The file is a web page"),
        (["query", "{home}/photos/im1.jpg", "-k", "0"], 2, "at least 1"),
        (["evaluate", "--protocol", "holidays"], 1, "no ground truth"),
        (["check", "--collection", "{home}/absent"], 1, "no collection"),
        (["serve", "s3://no bucket/photos"], 2, "s3://BUCKET/PREFIX"),
        (["fetch", "imagenet"], 2, "ukbench, mirflickr25k"),
        (["embed", "{home}/photos", "--out", "{home}/meta.csv/d.npz"], 1, "meta.csv"),
    ],
)
def test_mistakes_get_a_message(indexed, home, arguments, status, cause):
    done = ticnn(*(part.format(home=home) for part in arguments), status=status, collection=indexed)
    assert (cause in done.stderr, done.stdout) == (True, "")


THREADS_AFTER_A_PRODUCT = """
import contextlib, os
from service.cli.main import main
with contextlib.suppress(SystemExit):
    main()
import numpy as np
np.ones((600, 128), np.float32) @ np.ones((128, 600), np.float32)
threads = len(os.listdir("/proc/self/task"))
import faiss
print(threads, faiss.omp_get_max_threads() == len(os.sched_getaffinity(0)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_numpy_starts_no_threads_under_reranks_own_and_faiss_keeps_all_cores():
    unset = {key: value for key, value in environment().items() if "NUM_THREADS" not in key}
    command = [sys.executable, "-c", THREADS_AFTER_A_PRODUCT, "--version"]
    output = subprocess.check_output(command, env=unset, text=True)
    assert output.splitlines()[-1] == "1 True"
