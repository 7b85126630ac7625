import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch.nn import functional

from model.catalogue import DEFAULT_FILE, load_model
from model.checkpoint import Checkpoint
from model.descriptor import describe, describe_for_training
from model.embedder import Embedder
from model.encoders import ENCODERS
from model.runtime import Compute
from model.training.calibration import calibrate
from model.training.data import Photos
from tests.support.gpu import needs_gpu
from tests.support.pictures import jpeg, pixels
from ticnn.types.errors import InvalidInput, ModelError

FLOAT32 = Compute("torch", "cpu")
ONNX = Compute("onnx")


def cosines(checkpoint, compute, batch):
    reference = FLOAT32.open(checkpoint).embed(batch)
    return (compute.open(checkpoint).embed(batch) * reference).sum(axis=1)


def test_the_descriptor_by_hand():
    assert describe(np.array([[9.0, 16.0, 0.0]]))[0] == pytest.approx([0.6, 0.8, 0])
    assert describe(np.zeros((1, 4)))[0] == pytest.approx([0.5] * 4)
    with pytest.raises(ModelError, match="not finite"):
        describe(np.array([[1.0, np.nan]]))


def test_the_training_descriptor_has_a_finite_gradient_at_zero():
    averages = torch.tensor([[0.0, 9.0, 16.0]], requires_grad=True)
    describe_for_training(averages).sum().backward()
    assert averages.grad.isfinite().all()


@pytest.mark.parametrize(
    "name", [name for name, encoder in ENCODERS.items() if encoder.convolutional]
)
def test_a_state_dict_is_recognised_and_both_runtimes_agree(tmp_path, name):
    torch.manual_seed(0)
    state = ENCODERS[name].build().state_dict()
    for key, tensor in state.items():
        if ("bn" in key or "attention.score" in key) and tensor.ndim:
            tensor.uniform_(0.5, 1.5)
    torch.save(state | {"fc.weight": torch.zeros(2, 2)}, tmp_path / "weights.pth")
    checkpoint = load_model(tmp_path / "weights.pth")
    assert (checkpoint.architecture, checkpoint.input_size) == (name, ENCODERS[name].input_size)
    batch = pixels([jpeg(0), jpeg(1), jpeg(2)], 96)
    small = replace(checkpoint, input_size=96)
    descriptors = ONNX.open(small).embed(batch)
    assert descriptors.shape == (3, ENCODERS[name].dimensions)
    assert descriptors == pytest.approx(FLOAT32.open(small).embed(batch), abs=1e-4)


@pytest.mark.parametrize("name", ["alexnet", "resnet18", "resnet50", "dinov2-small", "dinov2-base"])
def test_published_architectures_keep_the_preprocessing_in_their_fingerprints(name):
    checkpoint = Checkpoint.of(ENCODERS[name], name, {})
    assert checkpoint.input_size == 224
    assert (checkpoint.mean, checkpoint.std) == ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def test_published_alexnet_against_its_formula(data):
    checkpoint = load_model(data / "alexnet-features.safetensors")
    batch = pixels([jpeg(0)], 224)
    maps = (
        torch.tensor((batch / 255 - checkpoint.mean) / checkpoint.std).float().permute(0, 3, 1, 2)
    )
    for index, stride, padding in (0, 4, 2), (3, 1, 2), (6, 1, 1), (8, 1, 1), (10, 1, 1):
        parts = (
            torch.tensor(checkpoint.weights[f"features.{index}.{p}"]) for p in ("weight", "bias")
        )
        maps = functional.conv2d(maps, *parts, stride, padding).relu()
        maps = functional.max_pool2d(maps, 3, 2) if index in (0, 3, 10) else maps
    expected = functional.normalize(maps.mean(dim=(2, 3)).sqrt()).numpy()
    assert Compute().open(checkpoint).embed(batch) == pytest.approx(expected, abs=1e-3)


@pytest.mark.usefixtures("data")  # a run without the data stays offline
@pytest.mark.parametrize("name", ["resnet18", "resnet18-v1", "resnet50"])
def test_published_resnets_tell_objects_apart(data, name):
    batch = pixels([(data / f"ukbench/ukbench0000{n}.jpg").read_bytes() for n in range(8)], 224)
    descriptors = Compute().open(load_model(name)).embed(batch)
    nearest = np.argsort(-descriptors @ descriptors.T)[:, 1]
    assert (nearest // 4 == np.arange(8) // 4).all()


@pytest.mark.usefixtures("data")
def test_dinov2_equals_its_publishers_implementation():
    from transformers import AutoModel

    checkpoint = load_model("dinov2-small")
    batch = pixels([jpeg(0), jpeg(1)], 224)
    pictures = torch.tensor((batch / 255 - checkpoint.mean) / checkpoint.std).float()
    with torch.inference_mode():
        theirs = AutoModel.from_pretrained("facebook/dinov2-small")(pictures.permute(0, 3, 1, 2))
    expected = functional.normalize(theirs.pooler_output).numpy()
    assert Compute(device="cpu").open(checkpoint).embed(batch) == pytest.approx(expected, abs=1e-4)
    assert ONNX.open(checkpoint).embed(batch) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["alexnet-features.safetensors", "resnet18"])
def test_calibration_keeps_int8_only_where_it_is_close(data, name):
    start = replace(load_model(data / name if "." in name else name), input_size=128)
    checkpoint = calibrate(start, Photos(data / "caltech101"))
    files = [path.read_bytes() for path in sorted((data / "ukbench").iterdir())[::40]]
    assert bool(checkpoint.ranges) == (name != "resnet18")
    assert cosines(checkpoint, ONNX, pixels(files, 128)).min() >= 0.99


def test_the_default_model_is_a_small_trained_ticnn():
    checkpoint = load_model()
    assert DEFAULT_FILE.stat().st_size <= 25_000_000
    assert checkpoint.weights["conv1.weight"].dtype == np.float16
    assert checkpoint.recipe["transform"] == "RTS"
    assert Compute(device="cpu").open(checkpoint).label == "onnx int8"


@pytest.mark.parametrize("compute", [ONNX, pytest.param(Compute("torch"), marks=needs_gpu)])
def test_fast_runtimes_stay_close_to_float32(data, compute):
    checkpoint = load_model()
    files = [
        p for folder in ("ukbench", "holidays") for p in sorted((data / folder).iterdir())[::25]
    ]
    batch = pixels([path.read_bytes() for path in files], checkpoint.input_size)
    assert cosines(checkpoint, compute, batch).min() >= 0.99


def test_int8_does_not_overflow_on_extreme_pictures():
    checkpoint = load_model()
    shape = (checkpoint.input_size, checkpoint.input_size, 3)
    noise = np.random.default_rng(0).integers(0, 2, shape) * 255
    batch = np.stack([np.zeros(shape), np.full(shape, 255), noise]).astype(np.uint8)
    # Lower than for photos: in a blank picture every cell has the same rounding error.
    assert cosines(checkpoint, ONNX, batch).min() >= 0.985


def test_a_checkpoint_keeps_its_settings_and_its_fingerprint(small_model):
    first = replace(load_model(small_model), mean=(0.1, 0.2, 0.3), recipe={"steps": 3})
    again = Checkpoint.from_bytes(first.to_bytes())
    assert (again.mean, again.recipe, again.fingerprint) == (
        first.mean,
        first.recipe,
        first.fingerprint,
    )
    assert replace(first, name="renamed").fingerprint == first.fingerprint
    assert replace(first, input_size=65).fingerprint != first.fingerprint


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda _: b"not weights", "neither"),
        (lambda whole: whole[:-100], "damaged"),
        (lambda _: safetensors.numpy.save({"a": np.zeros(2)}), "fit none"),
        (lambda _: safetensors.numpy.save({}, {"ticnn": json.dumps({"format": 99})}), "Upgrade"),
    ],
)
def test_unusable_files_are_explained(tmp_path, small_model, content, cause):
    (tmp_path / "model").write_bytes(content(small_model.read_bytes()))
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "model")


def test_wrong_choices_list_the_right_ones():
    with pytest.raises(ModelError, match="default, ticnn-v1, alexnet, resnet18"):
        load_model("vgg")
    with pytest.raises(InvalidInput, match="auto, torch, onnx"):
        Compute("tensorflow")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu():
    with pytest.raises(ModelError, match="finds no GPU"):
        Compute(device="cuda")


def test_concurrent_queries_share_batches_and_get_their_own_answers(small_model, monkeypatch):
    embedder = Embedder(lambda: load_model(small_model), ONNX)
    batch = pixels(map(jpeg, range(16)), 64)
    expected = embedder.runtime.embed(batch)
    sizes = []
    embed = embedder.runtime.embed

    def hold_the_first(pictures):
        while not sizes and len(embedder._batcher._waiting) + len(pictures) < 16:
            pass
        sizes.append(len(pictures))
        return embed(pictures)

    monkeypatch.setattr(embedder.runtime, "embed", hold_the_first)
    with ThreadPoolExecutor(16) as pool:
        assert np.stack(list(pool.map(embedder.embed, batch))) == pytest.approx(expected, abs=1e-5)
    assert len(sizes) <= 2


def test_training_needs_only_torch_numpy_pillow_and_safetensors(tmp_path, small_model):
    for seed in range(2):
        (tmp_path / f"{seed}.jpg").write_bytes(jpeg(seed))
    absent = "faiss fastapi pydantic onnx onnxruntime cv2 huggingface_hub pillow_heif rich typer"
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
from model.training.loop import Recipe, train
train(*sys.argv[1:3], Recipe(steps=1, view_size=64), model=sys.argv[3])
"""
    subprocess.run(
        [sys.executable, "-c", script, tmp_path, tmp_path / "out", small_model], check=True
    )
    assert load_model(tmp_path / "out").recipe["steps"] == 1


FINGERPRINTS = {
    "default": "a14cbca5ae033b283593abed1ba42b89d1d6606e6a93d8dc7632d611da74e76a",
    "ticnn-v1": "0b4f291b9a29d9a8fa35a19e03e7af14e72889366a0c4d7c9316b4881a9637ad",
}


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_shipped_model_keeps_its_fingerprint_and_starts_without_torch(name):
    script = """
import sys
sys.modules["torch"] = None
import numpy
from model.catalogue import load_model
from model.runtime import Compute
checkpoint = load_model(sys.argv[1])
side = checkpoint.input_size
Compute(device="cpu").open(checkpoint).embed(numpy.zeros((1, side, side, 3), "u1"))
print(checkpoint.fingerprint)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, name], text=True)
    assert printed.strip() == FINGERPRINTS[name]


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    """Left on, it writes a device id and a queue of reports to the user's cache."""
    code = (
        "import os, model.runtime.onnx_runtime; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    subprocess.run([sys.executable, "-c", code], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
