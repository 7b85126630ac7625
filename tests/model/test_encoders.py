"""A new model needs its encoder and nothing else."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

from indexer.engine import Engine
from model.catalogue import load_model
from model.encoders import ENCODERS
from model.encoders.base import IMAGENET, Encoder, Normalisation, Pooling, Published
from model.runtime import Compute
from tests.support.pictures import jpeg, write
from ticnn.types.errors import ModelError

PIXELS = np.random.default_rng(1).integers(0, 256, (3, 24, 24, 3), dtype=np.uint8)
SMALL = Encoder(
    name="small",
    build=lambda: nn.Sequential(nn.Conv2d(3, 8, 3), nn.Tanh(), nn.Conv2d(8, 16, 3, stride=2)),
    dimensions=16,
    input_size=24,
    smallest_input=8,
    normalisation=Normalisation(mean=(0.5, 0.4, 0.3), std=(0.5, 0.6, 0.7)),
    pooling=Pooling(lambda maps: maps.amin(dim=(2, 3)), square_root=False),
)


@pytest.fixture
def add(monkeypatch, tmp_path):
    """Lists an encoder, and returns a network of it and the file of that one's state dict."""

    def add(encoder, file="weights.safetensors"):
        monkeypatch.setitem(ENCODERS, encoder.name, encoder)
        torch.manual_seed(0)
        network = encoder.build()
        safetensors.torch.save_file(network.state_dict(), tmp_path / file)
        return network, tmp_path / file

    return add


@pytest.mark.parametrize(
    ("runtime", "label"),
    [("auto", "onnx float32"), ("onnx", "onnx float32"), ("torch", "torch float32")],
)
def test_it_runs_with_its_own_size_normalisation_and_pooling(add, runtime, label):
    network, file = add(SMALL)
    pictures = torch.tensor((PIXELS / 255 - (0.5, 0.4, 0.3)) / (0.5, 0.6, 0.7)).float()
    maps = network(pictures.permute(0, 3, 1, 2)).detach()
    expected = functional.normalize(maps.amin(dim=(2, 3))).numpy()
    assert expected.min() < 0  # which a square root would lose

    checkpoint = load_model(file)
    running = Compute(runtime, "cpu").open(checkpoint)
    assert (checkpoint.architecture, checkpoint.input_size, running.label) == ("small", 24, label)
    assert running.embed(PIXELS) == pytest.approx(expected, abs=1e-5)


def test_a_collection_indexes_with_it_and_opens_again(add, tmp_path):
    _, file = add(SMALL)
    with Engine(tmp_path / "collection", model=file) as collection:
        collection.index([write(tmp_path / "photos", {f"{n}.jpg": n for n in range(3)})])
    with Engine(tmp_path / "collection") as collection:
        assert collection.search(jpeg(1))[0].image.name == "photos/1.jpg"


@pytest.mark.parametrize(
    "pool",
    [
        lambda maps: torch.special.i0e(maps).mean(dim=(2, 3)),
        lambda maps: maps.mean(dim=(2, 3)) + float(maps[:, 0].mean()),
    ],
    ids=["an operator that ONNX lacks", "a value that tracing freezes"],
)
def test_what_cannot_be_exported_runs_in_torch(add, caplog, pool):
    _, file = add(replace(SMALL, pooling=Pooling(pool, square_root=False)))
    running = Compute(device="cpu").open(load_model(file))
    assert running.label == "torch float32"
    assert running.embed(PIXELS).shape == (3, 16)
    assert "in torch instead" in caplog.text
    with pytest.raises(ModelError, match="Use --runtime torch"):
        Compute("onnx").open(load_model(file))


def test_published_weights_may_have_a_normalisation_of_their_own(add, monkeypatch):
    published = Published("usual", "org/usual"), Published("other", "org/other", IMAGENET)
    _, file = add(replace(SMALL, published=published))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: file)
    assert load_model("usual").mean == (0.5, 0.4, 0.3)
    assert load_model("org/other").mean == (0.485, 0.456, 0.406)


@pytest.mark.parametrize(
    ("name", "config", "std"),
    [
        ("preprocessor_config.json", {"image_mean": [0] * 3, "image_std": [1, 2, 3]}, (1, 2, 3)),
        ("preprocessor_config.json", {"do_normalize": False, "image_mean": [9] * 3}, (1, 1, 1)),
        ("config.json", {"pretrained_cfg": {"mean": [0] * 3, "std": [4, 5, 6]}}, (4, 5, 6)),
        ("config.json", {"model_type": "small"}, (0.5, 0.6, 0.7)),
    ],
)
def test_a_downloaded_repository_states_its_normalisation(add, tmp_path, name, config, std):
    (tmp_path / name).write_text(json.dumps(config))
    assert load_model(add(SMALL, "model.safetensors")[1]).std == std
    assert load_model(add(SMALL, "unrelated.safetensors")[1]).std == (0.5, 0.6, 0.7)


@pytest.mark.parametrize("text", ["{", "[]", '{"image_mean": [0, 0, 0], "image_std": [1, 0, 1]}'])
def test_a_broken_configuration_is_named(add, tmp_path, text):
    (tmp_path / "preprocessor_config.json").write_text(text)
    with pytest.raises(ModelError, match=r"preprocessor_config\.json does not give"):
        load_model(add(SMALL, "model.safetensors")[1])
