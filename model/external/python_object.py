"""An encoder that a program passes as an object. A collection records it, but not its code."""

import threading
from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors
from model.encoders.external import External, fingerprint_of
from model.external.pictures import checked, in_own_shape, probe_pictures
from model.imaging import Picture, Pixels
from model.runtime import Compute, Runtime
from ticnn.types.errors import ModelError

INPUT_SIZE = 256
SAME_ENCODER = 0.99  # the cosine of its descriptors of the probes, then and now


@runtime_checkable
class ImageEncoder(Protocol):
    """Your own model. One thread calls it at a time.

    It may also have `encode_text(texts)`, which gives search by words, and `input_size`.
    """

    @property
    def name(self) -> str:
        """What the collection calls it."""

    def encode(self, images: list[Image.Image]) -> Any:
        """An array (N, D) for N upright RGB pictures of any size. ticnn normalises the rows."""


def checkpoint_of(encoder: ImageEncoder) -> Checkpoint:
    name = str(encoder.name)
    size = int(getattr(encoder, "input_size", INPUT_SIZE))
    probes = ObjectRuntime(encoder, size, None).embed(probe_pictures(INPUT_SIZE))
    architecture = "python-text" if hasattr(encoder, "encode_text") else "python"
    dimensions = probes.shape[1]
    external = External(dimensions, fingerprint_of("python", name, dimensions), instance=encoder)
    return Checkpoint(name, architecture, {"probes": probes}, size, external=external)


def check_unchanged(stored: Checkpoint, given: Checkpoint) -> None:
    """Its fingerprint knows only its name, so its descriptors are compared."""
    if (stored.weights["probes"] * given.weights["probes"]).sum(axis=1).min() < SAME_ENCODER:
        raise ModelError(
            f"This encoder gives other descriptors than the {stored.name!r} that the collection "
            "was made with. Give it another name."
        )


def open_runtime(checkpoint: Checkpoint, compute: Compute) -> Runtime:
    assert checkpoint.external is not None
    if checkpoint.external.instance is None:
        raise ModelError(
            f"The model {checkpoint.name!r} is a Python object. Only a program that passes it to "
            "ticnn.Collection, as `model` or among `encoders`, can embed with it."
        )
    side = checkpoint.decode_side
    return ObjectRuntime(checkpoint.external.instance, side, checkpoint.dimensions)


class ObjectRuntime:
    label = "python"

    def __init__(self, encoder: Any, side: int, dimensions: int | None) -> None:
        self._encoder = encoder
        self._side = side
        self._dimensions = dimensions
        self._lock = threading.Lock()

    def prepare(self, picture: Picture) -> Pixels:
        return in_own_shape(picture, self._side)

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        with self._lock:
            output = self._encoder.encode([Image.fromarray(each) for each in pixels])
        return self._checked(output, len(pixels))

    def embed_text(self, text: str) -> Descriptors:
        with self._lock:
            output = self._encoder.encode_text([text])
        return np.ravel(self._checked(output, 1))

    def _checked(self, output: Any, count: int) -> Descriptors:
        if hasattr(output, "detach"):  # a torch tensor
            output = output.detach().float().cpu()
        return checked(output, count, self._dimensions, f"The encoder {self._encoder.name!r}")
