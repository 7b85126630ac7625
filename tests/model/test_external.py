"""Other people's models give what their own code gives."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from model.catalogue import checkpoint_of, load_model
from model.checkpoint import Checkpoint
from model.embedder import Embedder
from model.external import siglip
from model.imaging import Decoder
from model.runtime import Compute
from tests.support.encoders import MeanColour, write_onnx
from tests.support.gpu import needs_gpu
from tests.support.pictures import drawing, encode, jpeg
from ticnn.types.errors import InvalidInput, ModelError


def embedder_of(checkpoint):
    """From its stored form, as a collection runs it."""
    return Embedder(lambda: Checkpoint.from_bytes(checkpoint.to_bytes()), Compute(device="cpu"))


def embed(checkpoint, files, embedder=None):
    embedder = embedder or embedder_of(checkpoint)
    pictures = [Decoder().decode(data, checkpoint.decode_side) for data in files]
    return embedder.embed_bulk([embedder.prepare(each, checkpoint.input_size) for each in pictures])


def cosines(ours, theirs):
    return (ours * torch.nn.functional.normalize(theirs).numpy()).sum(axis=1)


@pytest.fixture
def photos(data):
    names = "ukbench/ukbench00000.jpg", "mirflickr/im7.jpg"
    return [(data / name).read_bytes() for name in names]


def their_inputs(repository, files):
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(repository, backend="pil")
    return processor([Image.open(io.BytesIO(data)) for data in files], return_tensors="pt")


@torch.inference_mode()
@pytest.mark.slow
def test_siglip2_agrees_with_transformers_on_pictures_and_words(photos):
    from transformers import AutoModel, AutoTokenizer

    checkpoint = load_model("siglip2")
    assert (checkpoint.architecture, len(checkpoint.to_bytes()) < 2000) == ("siglip", True)
    ours = embedder_of(checkpoint)
    theirs = AutoModel.from_pretrained(siglip.REPOSITORY)
    expected = theirs.get_image_features(**their_inputs(siglip.REPOSITORY, photos)).pooler_output
    assert cosines(embed(checkpoint, photos, ours), expected).min() >= 0.99

    texts = ["A Red Bicycle", "ein Flügel im Saal", "富士山の写真", "too long " * 60]
    tokens = AutoTokenizer.from_pretrained(siglip.REPOSITORY)(
        [text.lower() for text in texts],
        padding="max_length",
        max_length=64,
        truncation=True,
        return_tensors="pt",
    )
    expected = theirs.get_text_features(input_ids=tokens["input_ids"]).pooler_output
    assert cosines(np.stack([ours.embed_text(text) for text in texts]), expected).min() >= 0.99


def test_words_need_neither_the_image_tower_nor_torch(data):
    program = """
import sys
from model.catalogue import load_model
from model.runtime import Compute, onnx_siglip
onnx_siglip.ImageTower = None
print(Compute(device="cpu").open(load_model("siglip2")).embed_text("a cat").shape)
print("torch" in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout.split() == ["(768,)", "False"], printed.stderr


@pytest.mark.parametrize(
    ("repository", "dimensions"),
    [("google/vit-base-patch16-224", 768), ("facebook/dinov2-with-registers-small", 384)],
)
@torch.inference_mode()
def test_a_hub_model_uses_its_own_preprocessing_and_no_random_pooler(
    photos, repository, dimensions
):
    from transformers import AutoModel

    checkpoint = load_model(f"hf:{repository}")
    assert (checkpoint.name, checkpoint.dimensions) == (f"hf:{repository}", dimensions)
    theirs = AutoModel.from_pretrained(repository)(**their_inputs(repository, photos))
    assert cosines(embed(checkpoint, photos), theirs.last_hidden_state[:, 0]).min() >= 0.995


@pytest.fixture
def folder(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    ResNetModel(config).save_pretrained(tmp_path / "tiny")
    steps = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 40}}
    steps["do_center_crop"] = False
    (tmp_path / "tiny/preprocessor_config.json").write_text(json.dumps(steps))
    return tmp_path / "tiny"


def test_a_folder_takes_any_shape_and_is_known_by_its_content(folder):
    checkpoint = load_model(folder)
    strip = encode(Image.new("RGB", (60_000, 1), "red"), "PNG")
    assert embed(checkpoint, [jpeg(0), encode(drawing(1, (90, 200))), strip]).shape == (3, 16)
    moved = folder.rename(folder.with_name("moved"))
    assert load_model(moved).fingerprint == checkpoint.fingerprint
    with pytest.raises(ModelError, match="gone or have changed"):
        embed(checkpoint, [jpeg(0)])


@needs_gpu
def test_transformers_on_a_gpu(folder):
    checkpoint = load_model(folder)
    files = [jpeg(0), jpeg(1)]
    on_gpu = embed(checkpoint, files, Embedder(lambda: checkpoint, Compute(device="cuda")))
    assert on_gpu == pytest.approx(embed(checkpoint, files), abs=1e-3)


def test_remote_code_is_not_run(folder):
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.C", "AutoModel": "mine.M"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "mine.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    with pytest.raises(ModelError, match="without remote code"):
        load_model(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("name", ["hf:", "hf:one", "hf:/etc/x", "hf:../x", "hf:a/b/c"])
def test_a_malformed_repository(name):
    with pytest.raises(InvalidInput, match="hf:ORG/NAME"):
        load_model(name)


def test_an_onnx_file_gets_the_stated_preprocessing(tmp_path):
    picture = Image.new("RGB", (128, 64), "black")
    picture.paste((255, 102, 51), (40, 8, 88, 56))
    files = [encode(picture, "PNG")]
    steps = {"short_side": 64, "channels": "BGR", "mean": [0.5, 0.2, 0], "std": [0.25, 0.2, 0.1]}
    path = write_onnx(tmp_path / "cells.onnx", cell=32, **steps)
    checkpoint = load_model(path)
    path.unlink()  # the checkpoint holds the graph
    assert embed(checkpoint, files)[0] == pytest.approx([2 / 3, 1 / 3, 2 / 3], abs=1e-3)
    assert load_model(write_onnx(path, cell=32)).fingerprint != checkpoint.fingerprint


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"size": 48}, r"does not run on one float32 input of shape \(1, 3, 48, 48\)"),
        ({"std": [1, 0, 1]}, "std must be positive"),
        ({"mean": 0.5}, "cells.json"),
        ({"layout": "CHW"}, "NCHW, NHWC"),
        ({"sizes": 1}, "'sizes'"),
    ],
)
def test_wrong_preprocessing_is_named(tmp_path, stated, cause):
    with pytest.raises(ModelError, match=cause):
        load_model(write_onnx(tmp_path / "cells.onnx", **stated))


def test_an_onnx_file_needs_its_preprocessing_and_its_end(tmp_path):
    path = write_onnx(tmp_path / "cells.onnx")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ModelError, match="not a whole ONNX file"):
        load_model(path)
    path.with_suffix(".json").unlink()
    with pytest.raises(ModelError, match=r"preprocessing in .*cells\.json"):
        load_model(path)


@pytest.mark.parametrize(
    ("output", "cause"), [(np.ones(3), r"shape \(2, D\)"), (np.full((2, 3), np.nan), "not finite")]
)
def test_an_object_that_gives_no_descriptors(output, cause):
    encoder = MeanColour()
    encoder.encode = lambda _: output
    with pytest.raises(ModelError, match=cause):
        checkpoint_of(encoder)
