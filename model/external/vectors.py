"""Descriptors that were made elsewhere. There is no model to run."""

from model.checkpoint import Checkpoint
from model.encoders.external import IMPORTED, External, fingerprint_of
from model.runtime import Compute, Runtime
from ticnn.types.errors import ModelError


def checkpoint_of(name: str, dimensions: int, fingerprint: str | None) -> Checkpoint:
    """With the `fingerprint` of the model that made them, that model can later take them over."""
    external = External(dimensions, fingerprint or fingerprint_of(IMPORTED, name, dimensions))
    return Checkpoint(name, IMPORTED, {}, external=external)


def open_runtime(checkpoint: Checkpoint, compute: Compute) -> Runtime:
    raise ModelError(
        f"{checkpoint.name!r} has only imported descriptors, and cannot embed a picture. "
        "Search it by a vector, or from a stored image."
    )
