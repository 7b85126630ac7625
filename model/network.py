"""A checkpoint as a torch module, with random transforms between its stages."""

from collections import deque
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from model.backbones import architecture
from model.checkpoint import Checkpoint, Weights
from model.errors import ModelError, unknown_choice


class Network(nn.Module):
    """Maps RGB pictures (N, 3, H, W), valued 0 to 1, to pool5 channel averages (N, C).

    `transforms` maps a stage's number to the layer that follows it; 0 is the input.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, checkpoint: Checkpoint, transforms: Mapping[int, nn.Module] | None = None
    ) -> None:
        super().__init__()
        with torch.device("meta"):
            self.backbone = architecture(checkpoint.architecture).build()
        self._load(checkpoint)
        self.stages = self.backbone.stages()
        places, transforms = range(len(self.stages) + 1), transforms or {}
        if unknown := set(transforms) - set(places):
            raise unknown_choice(f"stage of {checkpoint.architecture}", min(unknown), places)
        self.transforms = nn.ModuleList(transforms.get(place, nn.Identity()) for place in places)
        self.register_buffer("mean", torch.tensor(checkpoint.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(checkpoint.std).view(1, 3, 1, 1))

    def _load(self, checkpoint: Checkpoint) -> None:
        state = {key: torch.tensor(array).float() for key, array in checkpoint.weights.items()}
        counters = {key: torch.tensor(0) for key in self.backbone.state_dict() if _is_counter(key)}
        try:
            self.backbone.load_state_dict(state | counters, assign=True)
        except RuntimeError as error:
            raise ModelError(
                f"The weights of {checkpoint.name!r} do not fit {checkpoint.architecture}: {error}"
            ) from error

    def forward(self, pictures: Tensor) -> Tensor:
        return self.last_maps(pictures).float().mean(dim=(2, 3))

    def last_maps(self, pictures: Tensor) -> Tensor:
        return deque(self.each_stage(pictures), maxlen=1)[0]

    def each_stage(self, pictures: Tensor) -> Iterator[Tensor]:
        """The maps (N, C, H, W) that each stage puts out."""
        maps: Tensor = self.transforms[0]((pictures - self.mean) / self.std)
        for number, stage in enumerate(self.stages, start=1):
            maps = stage(maps.contiguous(memory_format=torch.channels_last))
            maps = self.transforms[number](maps)
            yield maps

    def half_precision_weights(self) -> Weights:
        return {
            # Batch-norm vectors are tiny, and a variance can be too small for half precision.
            key: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous().numpy()
            for key, tensor in self.backbone.state_dict().items()
            if not _is_counter(key)
        }


def _is_counter(key: str) -> bool:
    return key.endswith("num_batches_tracked")


def torch_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise unknown_choice("device", name, ("auto", "cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise ModelError(
            "--device cuda needs an NVIDIA GPU and a CUDA build of PyTorch, and PyTorch "
            f"{torch.__version__} finds no GPU here. Use --device cpu."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
