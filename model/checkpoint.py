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

from model.backbones import architecture
from model.errors import InvalidInput, ModelError
from model.files import replacing

FORMAT = 1
LARGEST_INPUT = 2048
Weights = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    architecture: str
    weights: Weights = field(repr=False)
    input_size: int = 224
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    recipe: dict[str, Any] = field(default_factory=dict)
    # The lowest and highest value of each activation on the training photos, for int8.
    ranges: dict[str, list[float]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        smallest = architecture(self.architecture).smallest_input
        if not smallest <= self.input_size <= LARGEST_INPUT:
            raise InvalidInput(
                f"The input size of {self.architecture} must be between {smallest} and "
                f"{LARGEST_INPUT} pixels, not {self.input_size}."
            )

    @property
    def dimensions(self) -> int:
        return architecture(self.architecture).dimensions

    @property
    def convolutional(self) -> bool:
        return architecture(self.architecture).convolutional

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two checkpoints exactly when their descriptors may be mixed."""
        settings = [self.architecture, self.input_size, self.mean, self.std]
        digest = hashlib.sha256(json.dumps(settings).encode())
        for key, array in sorted(self.weights.items()):
            digest.update(key.encode())
            digest.update(np.ascontiguousarray(array, dtype="<f4").data)
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        header = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "weights"}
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
            if (version := header.pop("format")) > FORMAT:
                raise ModelError(
                    f"The checkpoint has format {version}, and this ticnn reads up to {FORMAT}. "
                    "Upgrade ticnn."
                )
            header.update(mean=tuple(header["mean"]), std=tuple(header["std"]))
            return cls(weights=safetensors.numpy.load(data), **header)
        except (SafetensorError, KeyError, TypeError) as error:
            raise ModelError(f"The checkpoint is damaged ({error}). Copy it again.") from error


def read_header(data: bytes) -> dict[str, Any] | None:
    """Our entry in a safetensors file's metadata, which the library reads only from a path."""
    length = int.from_bytes(data[:8], "little")
    try:
        return dict(json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["ticnn"]))
    except (ValueError, KeyError, TypeError):
        return None
