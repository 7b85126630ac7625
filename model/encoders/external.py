"""Models that are none of ticnn's own networks: their kinds, and what is recorded of them.

A kind's file in `model/external/` makes a checkpoint that records the model, and has a
function `open_runtime(checkpoint, compute)`. Each model does its own preprocessing.
"""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from ticnn.types.errors import ModelError

MOST_DIMENSIONS = 16_000  # pgvector's limit
IMPORTED = "vectors"  # the architecture of descriptors that came without their model


@dataclass(frozen=True)
class Kind:
    module: str
    reads_text: bool = False
    needs_torch: bool = False
    has_patches: bool = False  # whether a code of each patch is stored beside the descriptor


# By the architecture that a checkpoint states.
KINDS = {
    "siglip": Kind("siglip", reads_text=True, has_patches=True),
    "transformers": Kind("hugging_face", needs_torch=True),
    "transformers-text": Kind("hugging_face", reads_text=True, needs_torch=True),
    "onnx": Kind("onnx_file"),
    "python": Kind("python_object"),
    "python-text": Kind("python_object", reads_text=True),
    IMPORTED: Kind("vectors"),
}


@dataclass(frozen=True)
class External:
    """What a checkpoint records of such a model."""

    dimensions: int
    fingerprint: str
    settings: dict[str, Any] = field(default_factory=dict)  # the kind's own, as JSON
    instance: Any = None  # a Python object that runs the model. It is never stored

    def __post_init__(self) -> None:
        if not 1 <= self.dimensions <= MOST_DIMENSIONS:
            raise ModelError(
                f"A descriptor may have up to {MOST_DIMENSIONS:,} values, not "
                f"{self.dimensions:,}. Pool the model's output."
            )

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "instance"}


def fingerprint_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def reads_text(architecture: str) -> bool:
    return architecture in KINDS and KINDS[architecture].reads_text


def has_patches(architecture: str) -> bool:
    return architecture in KINDS and KINDS[architecture].has_patches


def runs_anywhere(architecture: str) -> bool:
    """Whether any process that opens the collection can embed with it."""
    return architecture not in ("python", "python-text", IMPORTED)


def decode_side(architecture: str, input_size: int) -> int:
    """The side to which decoding may reduce a picture.

    External models get twice their input, so that their own resizing decides what they see.
    """
    return 2 * input_size if architecture in KINDS else input_size
