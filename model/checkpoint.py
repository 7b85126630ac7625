"""Weights together with what they need: architecture, input size, normalisation, recipe."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from model.encoders import find_encoder
from model.encoders.base import IMAGENET, Encoder
from model.encoders.external import External, decode_side
from model.files import replacing
from ticnn.types.errors import InvalidInput, ModelError

FORMAT = 1
LARGEST_INPUT = 2048
Weights = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    architecture: str  # the name of its encoder
    weights: Weights = field(repr=False)
    input_size: int = 224
    mean: tuple[float, ...] = IMAGENET.mean
    std: tuple[float, ...] = IMAGENET.std
    recipe: dict[str, Any] = field(default_factory=dict)  # how it was trained
    # The lowest and highest value of each activation on the training photos, for int8.
    ranges: dict[str, list[float]] = field(default_factory=dict, repr=False)
    external: External | None = None  # for a model that is none of ticnn's own networks

    def __post_init__(self) -> None:
        smallest = 1 if self.external else self.encoder.smallest_input
        if not smallest <= self.input_size <= LARGEST_INPUT:
            raise InvalidInput(
                f"The input size of {self.architecture} must be between {smallest} and "
                f"{LARGEST_INPUT} pixels, not {self.input_size}."
            )

    @classmethod
    def of(cls, encoder: Encoder, name: str, weights: Weights) -> "Checkpoint":
        """These weights, with the encoder's input size and normalisation."""
        return cls(
            name,
            encoder.name,
            weights,
            input_size=encoder.input_size,
            mean=encoder.normalisation.mean,
            std=encoder.normalisation.std,
        )

    @property
    def encoder(self) -> Encoder:
        if self.external:
            raise ModelError(f"{self.name} can be searched with, but not trained or converted.")
        return find_encoder(self.architecture)

    @property
    def dimensions(self) -> int:
        return (self.external or self.encoder).dimensions

    @property
    def convolutional(self) -> bool:
        return not self.external and self.encoder.convolutional

    @property
    def decode_side(self) -> int:
        return decode_side(self.architecture, self.input_size)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two checkpoints exactly when their descriptors may be mixed."""
        if self.external:
            return self.external.fingerprint
        settings = [self.architecture, self.input_size, self.mean, self.std]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for key, array in sorted(self.weights.items()):
            digest.update(key.encode())
            digest.update(np.ascontiguousarray(array, dtype="<f4").data)
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        header = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "weights"}
        del header["external"]
        if self.external:
            header["external"] = self.external.stored()
        metadata = {"ticnn": json.dumps({"format": FORMAT, **header})}
        weights = {key: np.ascontiguousarray(array) for key, array in self.weights.items()}
        return safetensors.numpy.save(weights, metadata)

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        header = read_header(data)
        if header is None:
            raise ModelError("This is not a ticnn checkpoint.")
        try:
            version = header.pop("format")
            if version > FORMAT:
                raise ModelError(
                    f"The checkpoint has format {version}, and this ticnn reads up to {FORMAT}. "
                    "Upgrade ticnn."
                )
            header.update(mean=tuple(header["mean"]), std=tuple(header["std"]))
            if "external" in header:
                header["external"] = External(**header["external"])
            return cls(weights=safetensors.numpy.load(data), **header)
        except (SafetensorError, KeyError, TypeError) as error:
            raise ModelError(f"The checkpoint is damaged ({error}). Copy it again.") from error


def is_batch_counter(key: str) -> bool:
    """Batch norm's count of the batches that it has seen, which a checkpoint leaves out."""
    return key.endswith("num_batches_tracked")


def read_header(data: bytes) -> dict[str, Any] | None:
    """The checkpoint's settings, or None for any other file.

    They are parsed here because the safetensors library reads metadata only from a path.
    """
    length = int.from_bytes(data[:8], "little")
    try:
        return dict(json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["ticnn"]))
    except (ValueError, KeyError, TypeError):
        return None
