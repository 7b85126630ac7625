"""Runs a checkpoint. Torch is imported only to run a model or to export one."""

import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Protocol, runtime_checkable

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors
from model.encoders.external import KINDS
from model.imaging import Picture, Pixels
from model.runtime.gpu import gpu_works, require_gpu
from model.runtime.separate import open_with_torch
from ticnn.types.errors import ExportFailed, InvalidInput, unknown_choice

log = logging.getLogger(__name__)

RUNTIMES = ("auto", "torch", "onnx")
DEVICES = ("auto", "cpu", "cuda")


class Runtime(Protocol):
    """Turns pictures (N, S, S, 3) into descriptors (N, D). Safe to share between threads."""

    label: str

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        """With `bulk`, use one thread: the caller is one of a job's workers, one for each core."""


@runtime_checkable
class Preprocesses(Protocol):
    """A runtime whose input is not simply the whole picture as a square."""

    def prepare(self, picture: Picture) -> Pixels:
        """What its `embed` takes for one picture: (H, W, 3)."""


@runtime_checkable
class DescribesPatches(Protocol):
    def embed_patches(
        self, pixels: Sequence[Pixels], *, bulk: bool = False
    ) -> tuple[Descriptors, Descriptors]:
        """What `embed` gives, and from the same run a vector for each patch, (N, patches, D)."""


@runtime_checkable
class ReadsText(Protocol):
    def embed_text(self, text: str) -> Descriptors:
        """Words to a descriptor (D,) that can be compared with those of pictures."""


@dataclass(frozen=True)
class Compute:
    """Where and how to run the model."""

    runtime: str = "auto"
    device: str = "auto"
    ray_device: str | None = None  # for a cluster's actors, in place of `device`

    def __post_init__(self) -> None:
        if self.runtime not in RUNTIMES:
            raise unknown_choice("runtime", self.runtime, RUNTIMES)
        for device in self.device, self.actor_device:
            if device not in DEVICES:
                raise unknown_choice("device", device, DEVICES)
            if device == "cuda" and self.runtime == "onnx":
                raise InvalidInput(
                    "The onnx runtime runs on the CPU. Use --runtime torch for cuda."
                )
        if self.device == "cuda":
            require_gpu()

    @property
    def actor_device(self) -> str:
        return self.ray_device or self.device

    @property
    def uses_gpu(self) -> bool:
        return self.device != "cpu" and self.runtime != "onnx" and gpu_works()

    def open(self, checkpoint: Checkpoint) -> Runtime:
        """`auto` is ONNX Runtime on a CPU if the model can be exported, and torch otherwise."""
        if checkpoint.external:
            kind = KINDS[checkpoint.architecture]
            factory = f"model.external.{kind.module}:open_runtime"
            if kind.needs_torch:
                return open_with_torch(factory, checkpoint, self)
            runtime: Runtime = resolve_name(factory)(checkpoint, self)
            return runtime
        if self.runtime == "onnx":
            return _open_onnx(checkpoint)
        if self.runtime == "auto" and not self.uses_gpu and not checkpoint.encoder.prefers_torch:
            try:
                return _open_onnx(checkpoint)
            except ExportFailed as error:
                log.warning("Running the model in torch instead: %s", error)
        device = "cuda" if self.uses_gpu else "cpu"
        return open_with_torch("model.runtime.torch_runtime:TorchRuntime", checkpoint, device)


def _open_onnx(checkpoint: Checkpoint) -> Runtime:
    from model.runtime.onnx_runtime import OnnxRuntime

    return OnnxRuntime(checkpoint)


def cores() -> int:
    """The CPU cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
