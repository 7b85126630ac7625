import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.harness.processes import environment
from model.catalogue import load_model
from model.imaging import Decoder
from model.runtime import Compute
from model.training.augmentation import lay_on
from model.training.loop import train
from model.training.objectives import Contrastive
from model.training.recipe import Recipe
from tests.support.gpu import needs_gpu
from tests.support.pictures import view, write
from ticnn.types.errors import InvalidInput, ModelError

QUICK = Recipe(steps=4, batch_size=4, view_size=64, frozen_stages=2, keep_trained=True)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    files = {f"class{seed}/{n}.jpg": view(seed, n) for seed in range(4) for n in range(2)}
    return write(tmp_path_factory.mktemp("photos"), files)


def changed(first, second):
    return {k for k, array in first.weights.items() if not np.array_equal(array, second.weights[k])}


def test_infonce_by_hand():
    # Centred, partners have cosine 1 and the two others -1.
    averages = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    loss = Contrastive(temperature=1)(averages, torch.tensor([7, 7, 9, 9]))
    assert float(loss) == pytest.approx(np.log(1 + 2 * np.exp(-2)), abs=1e-5)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("objective", ["contrastive", "softmax"])
def test_the_loss_falls_and_frozen_stages_stay(photos, tmp_path, small_model, objective, device):
    losses = []
    # Scenes only: over so few steps, made snapshots' losses vary more than they fall.
    recipe = replace(
        QUICK, objective=objective, steps=40, batch_size=8, input_size=80, object_share=0
    )
    out = tmp_path / "mine.safetensors"
    train(
        photos,
        out,
        recipe,
        model=small_model,
        device=device,
        on_step=lambda s: losses.append(s.loss),
    )
    assert np.mean(losses[-10:]) < 0.85 * np.mean(losses[:5])
    trained = load_model(out)
    assert {key.split(".")[1] for key in changed(trained, load_model(small_model))} == {
        "6",
        "8",
        "10",
    }
    assert (trained.name, trained.input_size, trained.recipe["photos"]) == ("mine", 80, 8)


def test_a_resumed_run_equals_an_unbroken_one(photos, tmp_path, small_model):
    def run(name, recipe=QUICK, **options):
        return train(photos, tmp_path / name, recipe, model=small_model, device="cpu", **options)

    def interrupt(step):
        if step.number == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", on_step=interrupt, save_every=0)
    with pytest.raises(InvalidInput, match="differs in: seed"):
        run("broken", replace(QUICK, seed=1))
    steps = []
    resumed = run("broken", on_step=lambda step: steps.append(step.number))
    whole = run("whole")
    assert steps == [3, 4]
    assert not changed(resumed, whole)
    assert not (tmp_path / "broken.state").exists()
    assert changed(whole, run("reseeded", replace(QUICK, seed=1)))
    assert changed(whole, run("plain", replace(QUICK, transform="none")))


def test_two_processes_take_the_same_steps_as_one(photos, tmp_path, small_model):
    flags = [
        "--steps=4",
        "--batch-size=4",
        "--view-size=64",
        "--transform=none",
        "--frozen-stages=2",
        "--keep-trained",
    ]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["-m", "service", "train", photos, "--out", tmp_path / "two", "--model", small_model]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [*launch, *command, *flags], check=True, env=environment(device="cpu") | loopback
    )
    one = train(
        photos, tmp_path / "one", replace(QUICK, transform="none"), model=small_model, device="cpu"
    )
    start, alone, together = (
        model.weights["features.10.weight"].astype(float)
        for model in (load_model(small_model), one, load_model(tmp_path / "two"))
    )
    assert np.linalg.norm(together - alone) < 0.05 * np.linalg.norm(alone - start)


def test_blend_and_surfaces(photos, tmp_path, small_model):
    start = load_model(small_model)
    key = "features.10.weight"
    whole, half, laid = (
        train(photos, tmp_path / "out", replace(QUICK, **change), model=small_model, device="cpu")
        for change in ({}, {"blend": 0.5}, {"surface_share": 1})
    )
    middle = (start.weights[key].astype(float) + whole.weights[key]) / 2
    assert half.weights[key] == pytest.approx(middle, rel=1e-3, abs=1e-7)
    assert changed(half, whole) == changed(laid, whole) == changed(start, whole)


def test_bad_files_are_skipped_with_a_warning(tmp_path, small_model, caplog):
    write(tmp_path / "photos", {"a.jpg": 0, "b.jpg": b"broken", "c.jpg": 1, "d.jpg": 2})
    assert train(tmp_path / "photos", tmp_path / "out", QUICK, model=small_model, device="cpu")
    assert "b.jpg" in caplog.text


@pytest.mark.parametrize(
    ("files", "changes", "cause"),
    [
        ({"a.jpg": 0}, {}, "at least two"),
        ({"a.jpg": b"", "b.jpg": b""}, {}, "None of the pictures"),
        ({"a.jpg": 0, "b.jpg": 1}, {"objective": "softmax"}, "class folders"),
        ({"a.jpg": 0, "b.jpg": 1}, {"frozen_stages": 5}, "freeze fewer"),
        ({"a.jpg": 0, "b.jpg": 1}, {"steps": 0}, "steps must be"),
    ],
)
def test_what_cannot_train_is_explained(tmp_path, small_model, files, changes, cause):
    with pytest.raises(InvalidInput, match=cause):
        train(
            write(tmp_path, files), tmp_path / "out", replace(QUICK, **changes), model=small_model
        )


def test_a_tiled_backbone_pretrains_resumes_and_finds_its_photos(photos, tmp_path):
    def run(name, **options):
        recipe = Recipe(steps=3, input_size=49)
        return train(photos, tmp_path / name, recipe, model="tiled", device="cpu", **options)

    def interrupt(step):
        if step.number == 4:
            raise KeyboardInterrupt

    steps = []
    whole = run("whole", on_step=steps.append)
    assert [(step.number, step.total) for step in steps] == [(n, 6) for n in range(1, 7)]
    assert all(steps[n].loss > steps[n + 1].loss for n in (0, 1, 3, 4))
    assert whole.recipe["objective"] == "tica"
    with pytest.raises(KeyboardInterrupt):
        run("broken", on_step=interrupt, save_every=0)
    assert changed(run("broken"), whole) == set()

    pixels = np.stack([Decoder().decode(view(n // 2, n % 2)).pixels(49) for n in range(8)])
    fast, exact = (Compute(name, "cpu").open(whole).embed(pixels) for name in ("onnx", "torch"))
    np.testing.assert_allclose(fast, exact, atol=1e-5)
    assert (fast @ fast.T).argsort()[:, -2].tolist() == [1, 0, 3, 2, 5, 4, 7, 6]


def test_tica_and_the_tiled_model_go_together(photos, tmp_path, small_model):
    for model, objective in (small_model, "tica"), ("tiled", "softmax"):
        with pytest.raises(InvalidInput, match="go together"):
            train(photos, tmp_path / "out", Recipe(objective), model=model)
    with pytest.raises(ModelError, match="ticnn train PHOTOS --model tiled"):
        load_model("tiled")


@pytest.mark.parametrize("size", [(4000, 2), (2, 4000)])
def test_a_strip_can_be_laid_on_a_surface(size):
    strip = Image.new("RGB", size, "red")
    scene = lay_on(Image.new("RGB", (8, 8)), strip, np.random.default_rng(0))
    assert (256, (255, 0, 0)) in scene.getcolors()
