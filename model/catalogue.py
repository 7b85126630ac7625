"""Turns what a user gives as `--model` into a checkpoint."""

import io
import re
from pathlib import Path
from typing import Any

from model.backbones import ARCHITECTURES
from model.checkpoint import Checkpoint, read_header
from model.errors import ModelError

DEFAULT = "default"
DEFAULT_FILE = Path(__file__).parent / "weights" / "default.safetensors"
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"
HUB_REPOSITORIES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet18-v1": "microsoft/resnet-18",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2-small": "facebook/dinov2-small",
    "dinov2-base": "facebook/dinov2-base",
}
NAMES = (DEFAULT, "alexnet", *HUB_REPOSITORIES)
UNTRAINED = {"tiled": "train PHOTOS --model tiled", "alexnet-caffe": "experiment classify"}


def load_model(model: str | Path = DEFAULT) -> Checkpoint:
    """Load a model by name, from a ticnn checkpoint, or from a plain state dict."""
    if model == DEFAULT:
        return Checkpoint.from_bytes(DEFAULT_FILE.read_bytes())
    model = next((name for name, repo in HUB_REPOSITORIES.items() if repo == model), model)
    if model in NAMES:
        return from_state_dict(str(model), _download(str(model)))
    path = Path(model)
    if not path.is_file() and model in UNTRAINED:
        raise ModelError(
            f"{model} comes without weights. Make them with `ticnn {UNTRAINED[str(model)]}`, "
            "and give that file."
        )
    if not path.is_file():
        raise ModelError(
            f"There is no model {str(model)!r}. Give a checkpoint file or one of: "
            f"{', '.join(NAMES)}."
        )
    data = path.read_bytes()
    if read_header(data) is not None:
        return Checkpoint.from_bytes(data)
    return from_state_dict(path.stem, _read_state_dict(data, path))


def from_state_dict(name: str, state: dict[str, Any]) -> Checkpoint:
    """Recognise the architecture by its keys and shapes. A classifier is dropped."""
    import torch

    given = {
        key: tensor
        for prefixed, tensor in state.items()
        if not (key := _usual_key(prefixed)).startswith(("fc.", "classifier."))
    }
    for candidate, architecture in ARCHITECTURES.items():
        with torch.device("meta"):
            expected = architecture.build().state_dict()
        if _shapes(given) == _shapes(expected):
            weights = {key: given[key].detach().float().numpy() for key in _shapes(expected)}
            return Checkpoint(name, candidate, weights)
    raise ModelError(
        f"The weights in {name!r} fit none of these architectures: {', '.join(ARCHITECTURES)}. "
        "A state dict must use the key names of torchvision, timm or transformers."
    )


def _usual_key(key: str) -> str:
    """Undo the prefix of DataParallel, and the names that transformers gives a ResNet's parts."""
    key = re.sub(r"^module\.", "", key)
    key = re.sub(r"^resnet\.encoder\.stages\.(\d)\.layers", lambda m: f"layer{int(m[1]) + 1}", key)
    key = key.replace("resnet.embedder.embedder", "layer.0")
    for long, short, position in ("convolution", "conv", 0), ("normalization", "bn", 1):
        key = key.replace(f"shortcut.{long}", f"downsample.{position}")
        for index in range(3):
            key = key.replace(f"layer.{index}.{long}", f"{short}{index + 1}")
    return key


def _shapes(state: dict[str, Any]) -> dict[str, object]:
    return {
        key: getattr(tensor, "shape", None)
        for key, tensor in state.items()
        if not key.endswith("num_batches_tracked")
    }


def _read_state_dict(data: bytes, path: Path) -> dict[str, Any]:
    import safetensors.torch
    import torch

    try:
        if data[8:9] == b"{":
            return safetensors.torch.load(data)
        state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        return {str(key): value for key, value in state.get("state_dict", state).items()}
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise ModelError(
            f"{path} is neither a whole safetensors file nor a PyTorch state dict of plain tensors."
        ) from error


def _download(name: str) -> dict[str, Any]:
    import torch

    try:
        if name == "alexnet":
            return torch.hub.load_state_dict_from_url(
                ALEXNET_URL, map_location="cpu", check_hash=True, weights_only=True
            )
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(HUB_REPOSITORIES[name], "model.safetensors"))
    except Exception as error:  # each client has its own family of network errors
        raise ModelError(
            f"Could not download {name} from {HUB_REPOSITORIES.get(name, ALEXNET_URL)} ({error}). "
            "Download it elsewhere and pass the file to --model."
        ) from error
    return _read_state_dict(path.read_bytes(), path)
