"""A checkpoint as a torch module, with random transforms between its stages."""

from collections import deque
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from model.checkpoint import Checkpoint, Weights, is_batch_counter
from model.encoders import find_encoder
from model.layers.whitening import Whitening
from ticnn.types.errors import ModelError, unknown_choice


class Network(nn.Module):
    """Maps RGB pictures (N, 3, H, W), valued 0 to 1, to pooled features (N, D).

    `transforms` maps a stage's number to the layer that follows it; 0 is the input.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, checkpoint: Checkpoint, transforms: Mapping[int, nn.Module] | None = None
    ) -> None:
        super().__init__()
        with torch.device("meta"):
            self.backbone = checkpoint.encoder.build()
        self._load(checkpoint)
        self._architecture = checkpoint.architecture
        self.stages = stages_of(self.backbone)
        transforms = transforms or {}
        places = range(len(self.stages) + 1)
        valid = range(map_stages(self.backbone) + 1)
        unknown = set(transforms) - set(valid)
        if unknown:
            raise unknown_choice(f"stage of {checkpoint.architecture}", min(unknown), valid)
        self.transforms = nn.ModuleList(transforms.get(place, nn.Identity()) for place in places)
        self.register_buffer("mean", torch.tensor(checkpoint.mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(checkpoint.std).view(1, 3, 1, 1))

    def _load(self, checkpoint: Checkpoint) -> None:
        state = {key: torch.tensor(array).float() for key, array in checkpoint.weights.items()}
        counters = {
            key: torch.tensor(0) for key in self.backbone.state_dict() if is_batch_counter(key)
        }
        try:
            self.backbone.load_state_dict(state | counters, assign=True)
        except RuntimeError as error:
            raise ModelError(
                f"The weights of {checkpoint.name!r} do not fit {checkpoint.architecture}: {error}"
            ) from error

    def forward(self, pictures: Tensor) -> Tensor:
        pooling = find_encoder(self._architecture).pooling
        return pooling.pool(self.last_maps(pictures).float())

    def last_maps(self, pictures: Tensor) -> Tensor:
        # A deque of one lets each earlier stage's maps be freed.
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
            if not is_batch_counter(key)
        }


def stages_of(backbone: nn.Module) -> list[nn.Module]:
    """A backbone that names no stages is a single one."""
    return list(getattr(backbone, "stages", lambda: [backbone])())


def map_stages(backbone: nn.Module) -> int:
    """How many stages put out maps that can be warped. A whitening layer puts out one vector."""
    return sum(not isinstance(stage, Whitening) for stage in stages_of(backbone))
