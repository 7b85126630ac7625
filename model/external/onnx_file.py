"""An ONNX file, with its preprocessing in a JSON file of the same stem. A collection holds both."""

import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from model.checkpoint import LARGEST_INPUT, Checkpoint
from model.descriptor import Descriptors
from model.encoders.external import External, fingerprint_of
from model.external.pictures import checked, probe_pictures
from model.imaging import Box, Picture, Pixels
from model.runtime import Compute, Runtime
from model.runtime.onnx_session import Sessions
from ticnn.types.errors import ModelError

LARGEST_GRAPH = 900 << 20  # both databases limit a row to 1 GB
EXAMPLE = '{"size": 224, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}'
CHOICES = {
    "resample": ("bilinear", "bicubic", "lanczos", "nearest"),
    "layout": ("NCHW", "NHWC"),
    "channels": ("RGB", "BGR"),
}


@dataclass(frozen=True)
class Preprocessing:
    """The network sees (value - mean) / std, for red, green and blue valued 0 to 1."""

    size: int
    mean: Sequence[float]
    std: Sequence[float]
    short_side: int | None = None  # resize to this, then crop the middle; None squeezes the whole
    resample: str = "bilinear"
    layout: str = "NCHW"
    channels: str = "RGB"
    output: str | None = None  # by default the graph's first

    def __post_init__(self) -> None:
        if not isinstance(self.size, int) or not 1 <= self.size <= LARGEST_INPUT:
            raise ValueError(f"size must be a whole number from 1 to {LARGEST_INPUT}")
        numbers = [*self.mean, *self.std]
        if (len(self.mean), len(self.std)) != (3, 3) or not math.isfinite(sum(numbers)):
            raise ValueError("mean and std must have three numbers each")
        if min(self.std) <= 0:
            raise ValueError("std must be positive")
        if self.short_side is not None and not self.size <= self.short_side <= 2 * self.size:
            raise ValueError("short_side must be from size to twice that")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}")


def checkpoint_of(path: Path) -> Checkpoint:
    steps = _stated_preprocessing(path.with_suffix(".json"))
    graph = _read_graph(path)
    probes = OnnxFileRuntime(path.name, graph, steps).embed(probe_pictures(steps.size))
    settings = asdict(steps)
    fingerprint = fingerprint_of(hashlib.sha256(graph).hexdigest(), settings)
    weights = {"graph": np.frombuffer(graph, np.uint8)}
    external = External(probes.shape[1], fingerprint, settings)
    return Checkpoint(path.stem, "onnx", weights, steps.size, external=external)


def open_runtime(checkpoint: Checkpoint, compute: Compute) -> Runtime:
    assert checkpoint.external is not None
    steps = Preprocessing(**checkpoint.external.settings)
    return OnnxFileRuntime(checkpoint.name, checkpoint.weights["graph"].tobytes(), steps)


class OnnxFileRuntime:
    label = "onnx"

    def __init__(self, name: str, graph: bytes, steps: Preprocessing) -> None:
        self._name = name
        self._sessions = Sessions(graph)
        self._steps = steps

    def prepare(self, picture: Picture) -> Pixels:
        steps = self._steps
        if steps.short_side is not None:
            side = max(1, min(picture.width, picture.height) * steps.size / steps.short_side)
            left = (picture.width - side) / 2
            top = (picture.height - side) / 2
            picture = picture.crop(Box(left, top, picture.width - left, picture.height - top))
        resample = Image.Resampling[steps.resample.upper()]
        return np.asarray(picture.resized((steps.size, steps.size), resample))

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        """One picture at a time, since many graphs are exported for a batch of one."""
        return np.concatenate([self._embed_one(each, bulk) for each in pixels])

    def _embed_one(self, pixels: Pixels, bulk: bool) -> Descriptors:
        steps = self._steps
        values = (pixels[None] / 255 - steps.mean) / steps.std
        if steps.channels == "BGR":
            values = values[..., ::-1]
        if steps.layout == "NCHW":
            values = values.transpose(0, 3, 1, 2)
        try:
            session = self._sessions.get(bulk=bulk)
            inputs = {session.get_inputs()[0].name: np.ascontiguousarray(values, np.float32)}
            output = session.run([steps.output] if steps.output else None, inputs)[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            cause = " ".join(str(error).split())
            raise ModelError(
                f"{self._name} does not run on one float32 input of shape {values.shape}: {cause}"
            ) from error
        # A global pooling leaves axes of length 1.
        return checked(np.atleast_2d(np.squeeze(output)), 1, None, self._name)


def _stated_preprocessing(path: Path) -> Preprocessing:
    if not path.is_file():
        raise ModelError(f"State the model's preprocessing in {path}, such as {EXAMPLE}.")
    try:
        return Preprocessing(**json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        cause = str(error).removeprefix("Preprocessing.__init__() ")
        raise ModelError(f"{path}: {cause}. Write it like {EXAMPLE}.") from error


def _read_graph(path: Path) -> bytes:
    """With any weights that lie in files beside it."""
    too_large = ModelError(f"{path} is over the limit of {LARGEST_GRAPH >> 20} MiB. Quantise it.")
    if path.stat().st_size > LARGEST_GRAPH:
        raise too_large
    try:
        graph = bytes(onnx.load(path, "protobuf").SerializeToString(deterministic=True))
    except Exception as error:  # protobuf's and ONNX's errors share no base class
        raise ModelError(f"{path} is not a whole ONNX file ({error}).") from error
    if len(graph) > LARGEST_GRAPH:
        raise too_large
    return graph
