"""A GPU gives what a CPU gives. Other files repeat some of their tests with `needs_gpu`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from indexer.engine import Engine
from model.catalogue import load_model
from model.checkpoint import Checkpoint
from model.encoders import find_encoder
from model.layers.tiled import SqrtPool
from model.runtime import Compute
from model.training.loop import train
from model.training.recipe import Recipe
from tests.support.gpu import needs_gpu
from tests.support.pictures import jpeg, pixels, view, write

pytestmark = needs_gpu
CUDA = Compute("torch")  # naming the device here would fail on a machine without one
CPU = Compute("torch", "cpu")
QUICK = Recipe(steps=4, batch_size=4, view_size=64, hold_out=0, keep_trained=True)


@pytest.fixture
def photos(tmp_path):
    return write(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(8)})


def lowest_cosine(model, other=None):
    assert CUDA.uses_gpu
    batch = pixels([jpeg(seed) for seed in range(6)], model.input_size)
    return (CUDA.open(model).embed(batch) * CPU.open(other or model).embed(batch)).sum(axis=1).min()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_gradient_of_square_root_pooling(layout):
    generator = torch.Generator().manual_seed(0)
    maps, weights = torch.randn(2, 4, 16, 9, 9, generator=generator)

    def gradient(device):
        given = maps.to(device).clone(memory_format=layout).requires_grad_()
        SqrtPool()(given).backward(weights.to(device).clone(memory_format=layout))
        return given.grad.cpu()

    torch.testing.assert_close(gradient("cuda"), gradient("cpu"))


@pytest.mark.parametrize("name", ["default", "ticnn-v1"])
def test_the_shipped_models_in_half_precision(name):
    assert lowest_cosine(load_model(name)) >= 0.9999


@pytest.mark.parametrize("name", ["alexnet", "resnet50", "dinov2-small"])
def test_other_architectures_in_half_precision(name):
    torch.manual_seed(0)
    encoder = find_encoder(name)
    state = encoder.build().state_dict()
    weights = {key: value.numpy() for key, value in state.items() if value.is_floating_point()}
    assert lowest_cosine(Checkpoint.of(encoder, name, weights)) >= 0.999


def test_weights_that_overflow_half_precision(small_model):
    model = load_model(small_model)
    large = {key: 30 * value for key, value in model.weights.items()}
    assert lowest_cosine(replace(model, weights=large), model) >= 0.999


def test_threads_get_their_own_answers():
    runtime = CUDA.open(load_model())
    batches = [pixels([jpeg(seed), jpeg(seed + 1)], 192) for seed in range(8)] * 8
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(runtime.embed, batches))
    assert np.allclose(together, [runtime.embed(batch) for batch in batches], atol=1e-4)


def test_a_collection_from_a_gpu_is_searched_on_a_cpu(photos, tmp_path):
    with Engine(tmp_path / "collection", compute=CUDA) as collection:
        assert collection.index([photos]).added == 8
    with Engine(tmp_path / "collection", compute=Compute(device="cpu")) as collection:
        assert collection.search(view(3, 1))[0].image.name == "photos/3.jpg"


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_a_resumed_run_is_close_to_an_unbroken_one(photos, tmp_path, monkeypatch, has_bfloat16):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    recipe = replace(QUICK, steps=12, whitening_steps=2, grey_share=0.2)

    def interrupt(step):
        if step.number == 6:
            raise KeyboardInterrupt

    whole = train(photos, tmp_path / "whole", recipe, device="cuda")
    with pytest.raises(KeyboardInterrupt):
        train(photos, tmp_path / "resumed", recipe, device="cuda", on_step=interrupt, save_every=0)
    steps = []
    resumed = train(photos, tmp_path / "resumed", recipe, device="cuda", on_step=steps.append)
    assert steps[0].number == 7

    def distance(first, second):
        key = "layer4.1.conv2.weight"
        return np.linalg.norm(first.weights[key].astype("f4") - second.weights[key])

    # cuDNN adds in no fixed order, so two runs are never quite equal.
    assert distance(whole, resumed) < 0.3 * distance(whole, load_model())


def test_a_tiled_network_is_pretrained(photos, tmp_path):
    losses = []
    recipe = Recipe(steps=3, objective="tica")
    trained = train(photos, tmp_path / "t", recipe, device="cuda", on_step=losses.append)
    assert losses[2].loss < losses[0].loss
    assert lowest_cosine(trained) >= 0.999


def test_a_card_that_pytorch_has_no_kernels_for():
    """These two variables make the driver refuse every kernel, as it does on an old card."""
    program = """
from model.catalogue import load_model
from model.runtime import Compute
print(Compute().open(load_model()).label)
Compute(device="cuda")
"""
    refusing = os.environ | {"CUDA_FORCE_PTX_JIT": "1", "CUDA_DISABLE_PTX_JIT": "1"}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=refusing, capture_output=True, text=True)
    assert done.stdout == "onnx int8\n", done.stderr
    assert "Running on the CPU: PyTorch" in done.stderr
    assert "cannot run on this GPU" in done.stderr.splitlines()[-1]
