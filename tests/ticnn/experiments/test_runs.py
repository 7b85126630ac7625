"""Whole experiments at a tiny budget."""

import json
import zipfile
from dataclasses import asdict
from importlib import import_module
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.harness.processes import ticnn
from indexer.engine import Engine
from model.catalogue import load_model
from model.runtime import Compute
from tests.support.dataset_files import norb_poses, stripes, write_cifar, write_mnist, write_norb
from tests.support.gpu import needs_gpu
from tests.support.paths import ROOT
from tests.support.pictures import view, write
from ticnn.experiments.classifiers import Classifiers, TrainingPlan
from ticnn.experiments.photo_sets import split
from ticnn.experiments.run import EXPERIMENTS, run_experiment
from ticnn.experiments.study import Study
from ticnn.types.errors import InvalidInput, ModelError

DIGITS = {"steps": 6, "batch_size": 8, "filters": 4}
PHOTOS = {"steps": 2, "batch_size": 4, "size": 64}
TILED = {
    "steps": 3,
    "unlabelled": 60,
    "tuning_steps": 6,
    "overcomplete": 0.5,
    "svm_steps": 8,
    "costs": "1 10",
}
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sets")
    write_mnist(root / "mnist", stripes(150, 1, 28), stripes(60, 1, 28, seed=1))
    write(root, {f"caltech101/c{c}/{n}.jpg": view(c, n) for c, n in product(range(3), range(4))})
    write(root, {f"ukbench/ukbench{n:05}.jpg": view(10 + n // 4, 3 * (n % 4)) for n in range(13)})
    write(root, {f"ukbench-small/ukbench{n:05}.jpg": n for n in range(20, 24)})  # another set
    (root / "mirflickr1m").mkdir()
    with zipfile.ZipFile(root / "mirflickr1m" / "images0.zip", "w") as archive:
        for number in range(4):  # three of them are yet more views of the first group
            archive.writestr(f"images/0/{number}.jpg", view(10, 1 + 3 * number) if number else b"")
    return root


def run(name, data, out, settings, device="cpu", report=lambda *_: None):
    return run_experiment(
        name, data, Study(out, device, report, save_every=0), settings, quick=True
    )


def test_the_command_prints_ours_beside_the_paper_and_writes_json_and_plots(data, tmp_path):
    flags = "--set", "methods=cnn ticnn", "--set", "test-sets=S", "--set", "filters=12"
    command = "experiment", "mnist", "--data", data / "mnist", "--out", tmp_path, "--quick", *flags
    lines = ticnn(*command, "--steps", 80, "--seeds", 2).stdout.splitlines()
    cnn, ours = json.loads((tmp_path / "mnist.json").read_text())["rows"]
    assert lines[0].split() == ["method", "trained_on", "test_set", "error", "spread", "paper"]
    assert lines[2].split() == ["ticnn", "raw", "S", str(ours["error"]), str(ours["spread"]), "0.8"]
    assert 2 < cnn["error"] < 35
    assert cnn["error"] == pytest.approx(np.mean(cnn["by_seed"]), abs=0.01)
    assert len({*cnn["by_seed"], *ours["by_seed"]}) == 4
    assert Image.open(tmp_path / "mnist-errors.png").convert("L").entropy() > 1


@pytest.mark.parametrize("device", DEVICES)
def test_mnist_has_every_cell_of_the_table(sets, tmp_path, device):
    methods = ("fcn", "cnn", "st-cnn", "si-cnn", "ticnn")
    readings = ("raw", "distorted")
    settings = DIGITS | {"steps": 1, "methods": methods, "trained_on": readings, "test_images": 10}
    rows = run("mnist", sets / "mnist", tmp_path, settings, device)["rows"]
    cells = [(row["trained_on"], row["method"], row["test_set"]) for row in rows]
    assert cells == list(product(readings, methods, ("R", "S", "T", "RTS")))


@pytest.mark.parametrize(
    ("name", "folder", "settings", "stop"),
    [
        (
            "mnist",
            "mnist",
            DIGITS | {"methods": "ticnn", "test_sets": "RTS", "trained_on": "distorted"},
            ("ticnn", 3),
        ),
        ("classify", "caltech101", PHOTOS | {"methods": "ti-conv2"}, ("training", 1)),
        ("invariance", "caltech101", {"size": 64, "images": 5}, ("invariance", 3)),
        ("retrieval", "", PHOTOS | {"methods": "plain"}, ("searching", 16)),
        ("tiled", "mnist", TILED | {"methods": "deep-tiled", "speed_maps": ""}, ("training", 2)),
        (
            "tiled",
            "mnist",
            TILED | {"methods": "tiled", "networks": "2x2-tuned", "speed_maps": ""},
            ("training tiled 2x2 tuned", 2),
        ),
    ],
    ids=["mnist", "classify", "invariance", "retrieval", "pretraining", "fine-tuning"],
)
def test_an_interrupted_run_carries_on_to_the_same_end(
    sets, tmp_path, small_model, monkeypatch, name, folder, settings, stop
):
    monkeypatch.setattr("ticnn.experiments.run.draw_chart", lambda *_: None)
    models = {"classify": "model", "retrieval": "model", "invariance": "models"}
    settings = settings | ({models[name]: str(small_model)} if name in models else {})
    before = []
    after = []
    unbroken = []

    def interrupt(label, done, _):
        before.append((label, done))
        if label.startswith(stop[0]) and done == stop[1]:
            raise KeyboardInterrupt

    def attempt(out, seen):
        return run(
            name, sets / folder, tmp_path / out, settings, report=lambda *p: seen.append(p[:2])
        )

    with pytest.raises(KeyboardInterrupt):
        run(name, sets / folder, tmp_path / "broken", settings, report=interrupt)
    assert attempt("broken", after) == attempt("whole", unbroken)
    assert before + after == unbroken
    kept = [
        {p.name: p.read_bytes() for p in tmp_path.glob(f"{out}/work/*")}
        for out in ("broken", "whole")
    ]
    assert kept[0] == kept[1]
    again = []
    attempt("broken", again)
    assert again == []


def test_other_settings_do_not_get_the_old_answers(sets, tmp_path):
    def trained(**changes):
        seen = []
        one = {"methods": "ticnn", "test_sets": "R", "steps": 1}
        run(
            "mnist",
            sets / "mnist",
            tmp_path,
            DIGITS | one | changes,
            report=lambda *p: seen.append(p),
        )
        return {label for label, *_ in seen}

    assert trained() == trained(learning_rate=0.02) == {"ticnn, raw digits, R, seed 0"}
    assert trained(seeds=2) == {"ticnn, raw digits, R, seed 1"}


@pytest.mark.parametrize("device", DEVICES)
def test_classify_writes_models_that_invariance_compares(sets, tmp_path, small_model, device):
    settings = PHOTOS | {"model": str(small_model), "methods": "plain input ti-conv1,2,5"}
    record = run("classify", sets / "caltech101", tmp_path, settings, device)
    assert record["data"] == {"classes": 3, "train_images": 9, "test_images": 3}
    assert [(row["method"], row["test"], row["paper"]) for row in record["rows"]][-3:] == [
        ("input", "transformed", 36.0),
        ("ti-conv1,2,5", "clean", 57.2),
        ("ti-conv1,2,5", "transformed", 37.5),
    ]
    assert record["rows"][0]["accuracy"] == 100
    files = sorted(tmp_path.glob("models/*"))
    assert len({load_model(file).fingerprint for file in files}) == 3
    settings = {"models": list(map(str, files[1:])), "size": 64, "images": 4}
    rows = run("invariance", sets / "caltech101", tmp_path, settings, device)["rows"]
    assert [(row["model"], row["kinds"], row["layer"]) for row in rows] == list(
        product(["plain-seed0", "ti-conv1,2,5-RTS-seed0"], "RTS", range(1, 6))
    )
    assert all(1 < row["score"] <= 4 for row in rows)


def test_the_papers_own_network_trains_from_scratch(sets, tmp_path):
    plan = TrainingPlan(steps=1, batch_size=2, size=64, learning_rate=1e-9)
    classifiers = Classifiers(Study(tmp_path, "cpu"), split(sets / "caltech101")[0], plan)
    network = classifiers.trained((1, 2, 5), "RTS", 0)
    kernels = [p for p in network.body.parameters() if p.ndim == 4]
    assert [tuple(p.shape[:3]) for p in kernels] == [
        (96, 3, 11),
        (256, 48, 5),
        (384, 256, 3),
        (384, 192, 3),
        (256, 192, 3),
    ]
    dense = network.dense[4].requires_grad_(False)
    assert dense.weight.shape == (4096, 4096)
    assert [kernels[2].detach().std(), dense.weight.std(), dense.bias[0]] == pytest.approx(
        [0.01, 0.005, 0.1], 0.01
    )


@pytest.mark.parametrize("device", DEVICES)
def test_retrieval_scores_as_a_collection_does(sets, tmp_path, small_model, device):
    settings = PHOTOS | {
        "model": str(small_model),
        "methods": "plain control RTS sift",
        "words": 300,
    }
    record = run("retrieval", sets, tmp_path / "out", settings, device)
    assert record["data"] == {"queries": 12, "distractors": 4, "train_images": 9}
    rows = {(row["method"], row["distractors"]): row for row in record["rows"]}
    with Engine(tmp_path / "c", model=small_model, compute=Compute("torch", "cpu")) as photos:
        photos.index([sets / "ukbench", sets / "mirflickr1m" / "images0.zip"])
        scored = photos.evaluate()
    assert rows["plain", 0]["ns_score"] == round(scored.ns_score_without_distractors, 3)
    assert rows["plain", 4]["ns_score"] == round(scored.ns_score, 3) < rows["plain", 0]["ns_score"]
    assert rows["sift", 0]["ns_score"] > 3.5
    sift = rows["sift", 4]
    (low, high) = rows["sift", 4]["over_control_interval"]
    gain = sift["ns_score"] - rows["control", 4]["ns_score"]
    assert sift["over_control"] == pytest.approx(gain, abs=0.002)
    assert low <= sift["over_control"] <= high


@pytest.mark.parametrize("device", DEVICES)
def test_pooled_features_see_what_pixels_cannot(sets, tmp_path, device):
    methods = "pixels tica patch-ica tiled deep-tiled"
    settings = TILED | {"methods": methods, "networks": "4x1 4x25 4x2-tuned", "whitening_floor": 10}
    record = run("tiled", sets / "mnist", tmp_path, settings, device)
    pixels, *others = record["rows"]
    assert [row["tile"] for row in others] == [None, 1, 1, 21, 2, 2, 2]
    assert pixels["accuracy"] + 15 < min(row["accuracy"] for row in others)
    assert sum(row["chosen"] for row in others) == 1
    assert [(row["units"], row["speed_up"] > 0) for row in record["speed"]] == [(441, True)]
    assert len(list(tmp_path.glob("tiled-filters-*.png"))) == 7
    assert {"tiled-sweep-mnist.png", "tiled-speed.png"} < {path.name for path in tmp_path.iterdir()}


def test_norb_is_also_scored_with_few_labels(tmp_path):
    poses = norb_poses((2, 3, 4, 6), (10, 18, 24), (1, 3, 5))
    pairs, labels = stripes(len(poses), 2, 96)
    pairs[poses[:, 1] == 3] = 0
    labels[poses[:, 1] == 3] = 3  # a class that the split never sees
    folder = write_norb(tmp_path / "norb", pairs, labels, poses)
    settings = TILED | {"methods": "pixels tiled", "networks": "4x2", "speed_maps": ""}
    rows = run("tiled", folder, tmp_path / "out", settings)["rows"]
    assert [(row["dataset"], row["paper"]) for row in rows] == [
        ("norb", 80.2),
        ("norb", None),
        ("norb-675", 20.8),
        ("norb-675", 64.9),
    ]
    assert [rows[1]["accuracy"], rows[3]["accuracy"]] == [100, 75]


@pytest.mark.parametrize(
    ("name", "folder", "settings", "cause"),
    [
        ("table9", "", {}, "Choose from: mnist, classify"),
        ("mnist", "nowhere", {}, "is not a folder"),
        ("mnist", "ukbench", {}, "holds no data set"),
        ("mnist", "mnist", {"step": 3}, "Choose from: methods"),
        ("mnist", "mnist", {"steps": "many"}, "valid integer"),
        ("mnist", "mnist", {"seeds": 0}, "seeds must be a positive"),
        ("mnist", "mnist", {"learning_rate": "nan"}, "must be a positive"),
        ("mnist", "mnist", {"methods": "vit"}, "Choose from: fcn"),
        ("tiled", "mnist", {"networks": "16"}, "such as 16x2"),
        ("tiled", "mnist", {"networks": "65x1"}, "no room for 65 maps"),
        ("classify", "ukbench", {}, "not in the folder of a class"),
        ("classify", "caltech101", {"model": "default"}, "has 4 stages"),
        ("classify", "caltech101", {"model": "default", "methods": "conv1"}, "Unknown method"),
        ("retrieval", "mnist", {}, "No UK-Bench photos"),
        ("retrieval", "", {"train": "nowhere"}, "no class folders"),
        ("invariance", "caltech101", {"images": 1}, "more readable pictures"),
    ],
)
def test_bad_input_is_explained_before_any_work(sets, tmp_path, name, folder, settings, cause):
    with pytest.raises(InvalidInput, match=cause):
        run(name, sets / folder, tmp_path / "out", settings)
    assert not (tmp_path / "out").exists()


def test_the_wrong_data_set_divergence_and_damaged_work_are_explained(sets, tmp_path):
    cifar = write_cifar(tmp_path / "cifar", stripes(5, 3, 32), stripes(3, 3, 32), "bin")
    with pytest.raises(InvalidInput, match="holds cifar10"):
        run("mnist", cifar, tmp_path, {})
    with pytest.raises(ModelError, match="diverged"):
        run("mnist", sets / "mnist", tmp_path, DIGITS | {"learning_rate": 1e11})
    study = Study(tmp_path / "other")
    assert study.cell("one", 0, lambda _: torch.ones(1)) == 1
    next(study.out.glob("work/*")).write_bytes(b"")
    with pytest.raises(InvalidInput, match="is damaged"):
        study.cell("one", 0, lambda _: torch.ones(1))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_setting_is_documented(name):
    manual = (ROOT / "docs" / "experiments.md").read_text()
    section = manual.partition(f"### `{name}`")[2].partition("###")[0]
    settings = asdict(import_module(EXPERIMENTS[name]).FULL)
    assert [setting for setting in settings if f"`{setting}`" not in section] == []
