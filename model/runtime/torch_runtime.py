"""PyTorch: float32 on a CPU, half precision on a GPU."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.imaging import Pixels
from model.network import Network
from model.runtime import DEVICES
from model.runtime.gpu import gpu_works, require_gpu
from ticnn.types.errors import unknown_choice


class TorchRuntime:
    def __init__(self, checkpoint: Checkpoint, device: str = "cpu") -> None:
        self._device = torch_device(device)
        self._cuda = self._device.type == "cuda"
        self.label = "torch float16" if self._cuda else "torch float32"
        self._square_root = checkpoint.encoder.pooling.square_root
        self._network = Network(checkpoint).eval()
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()  # torch spreads one batch over all cores itself

    @torch.inference_mode()
    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        pixels = np.asarray(pixels)
        batch = torch.empty(pixels.shape, dtype=torch.uint8, pin_memory=self._cuda)
        batch.numpy()[:] = pixels
        with self._lock:
            pictures = batch.to(self._device, non_blocking=True).permute(0, 3, 1, 2) / 255
            pooled = self._pooled(pictures, half=self._cuda)
        # Waiting for the result outside the lock lets the next caller queue its batch.
        if self._cuda and not pooled.isfinite().all():  # some weights overflow half precision
            pooled = self._pooled(pictures, half=False)
        return describe(pooled.cpu().numpy(), root=self._square_root)

    def _pooled(self, pictures: Tensor, *, half: bool) -> Tensor:
        with torch.autocast(self._device.type, torch.float16, enabled=half):
            pooled: Tensor = self._network(pictures)
        return pooled


def torch_device(name: str) -> torch.device:
    if name not in DEVICES:
        raise unknown_choice("device", name, DEVICES)
    if name == "cuda":
        require_gpu()
    return torch.device("cuda" if name != "cpu" and gpu_works() else "cpu")
