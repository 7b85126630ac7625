"""Makes checkpoints of weights that were trained elsewhere."""

import io
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from model.checkpoint import Checkpoint, Weights, is_batch_counter
from model.encoders import ENCODERS
from model.encoders.base import Encoder, Normalisation, Published
from ticnn.types.errors import ModelError

StateDict = dict[str, Any]

CLASSIFIER_KEYS = ("fc.", "classifier.")
# The weights' names in a Hugging Face repository, where the configuration beside them is theirs.
HUB_FILES = ("model.safetensors", "pytorch_model.bin")


def from_state_dict(name: str, state: dict[str, Any]) -> Checkpoint:
    """Recognise the architecture by its keys and shapes. A classifier is dropped."""
    for encoder in ENCODERS.values():
        weights = _weights_for(encoder, state)
        if weights is not None:
            return Checkpoint.of(encoder, name, weights)
    raise ModelError(
        f"The weights in {name!r} fit none of these architectures: {', '.join(ENCODERS)}. "
        "A state dict must use the key names of torchvision, timm or transformers."
    )


def import_file(path: Path, data: bytes) -> Checkpoint:
    """`data` is the content of `path`, a state dict."""
    checkpoint = from_state_dict(path.stem, _read_state_dict(data, path))
    if path.name in HUB_FILES:
        return _normalised(checkpoint, _stated_normalisation(path.parent))
    return checkpoint


def download(encoder: Encoder, published: Published) -> Checkpoint:
    weights = _weights_for(encoder, _download_state_dict(published))
    if weights is None:
        raise ModelError(f"The weights in {published.source} do not fit {encoder.name}.")
    return _normalised(Checkpoint.of(encoder, published.name, weights), published.normalisation)


def download_for(architecture: str, published: Published) -> Checkpoint:
    """`download` with arguments that can be sent to another process."""
    return download(ENCODERS[architecture], published)


def _normalised(checkpoint: Checkpoint, own: Normalisation | None) -> Checkpoint:
    return replace(checkpoint, mean=own.mean, std=own.std) if own else checkpoint


def _weights_for(encoder: Encoder, state: StateDict) -> Weights | None:
    """None unless the keys and shapes are exactly the encoder's, apart from a classifier."""
    import torch

    with torch.device("meta"):
        expected = _shapes(encoder.build().state_dict())
    given = {}
    for stored_key, tensor in state.items():
        key = encoder.rename_key(stored_key.removeprefix("module."))  # DataParallel's prefix
        if key in expected or not key.startswith(CLASSIFIER_KEYS):
            given[key] = tensor
    if _shapes(given) != expected:
        return None
    return {key: given[key].detach().float().numpy() for key in expected}


def _shapes(state: StateDict) -> dict[str, object]:
    return {
        key: getattr(tensor, "shape", None)
        for key, tensor in state.items()
        if not is_batch_counter(key)
    }


def _stated_normalisation(folder: Path) -> Normalisation | None:
    """What the configuration of transformers or timm in `folder` says, if there is one."""
    for path in folder / "preprocessor_config.json", folder / "config.json":
        if not path.is_file():
            continue
        try:
            config = json.loads(path.read_bytes())
            if config.get("do_normalize") is False:
                return Normalisation(mean=(0.0,) * 3, std=(1.0,) * 3)
            if "image_mean" in config:
                return _checked(config["image_mean"], config["image_std"])
            if "mean" in config.get("pretrained_cfg", {}):
                return _checked(config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(
                f"{path} does not give a mean and a positive deviation for each of red, green "
                "and blue. Download it again, or move the weights out of that folder."
            ) from error
    return None


def _checked(mean: list[float], std: list[float]) -> Normalisation:
    if len(mean) != 3 or len(std) != 3 or min(std) <= 0 or not math.isfinite(sum(mean + std)):
        raise ValueError("not a normalisation")
    return Normalisation(tuple(map(float, mean)), tuple(map(float, std)))


def _read_state_dict(data: bytes, path: Path) -> StateDict:
    import safetensors.torch
    import torch

    try:
        if data[8:9] == b"{":  # safetensors: the length of a JSON header, then that header
            return safetensors.torch.load(data)
        state = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        return {str(key): value for key, value in state.get("state_dict", state).items()}
    except Exception as error:  # the unpickler raises whatever the bytes lead it to
        raise ModelError(
            f"{path} is neither a whole safetensors file nor a PyTorch state dict of plain tensors."
        ) from error


def _download_state_dict(published: Published) -> StateDict:
    import torch

    try:
        if published.source.startswith("https://"):
            return torch.hub.load_state_dict_from_url(
                published.source, map_location="cpu", check_hash=True, weights_only=True
            )
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(published.source, "model.safetensors"))
    except Exception as error:  # each client has its own family of network errors
        raise ModelError(
            f"Could not download {published.name} from {published.source} ({error}). "
            "Download it elsewhere and pass the file to --model."
        ) from error
    return _read_state_dict(path.read_bytes(), path)
