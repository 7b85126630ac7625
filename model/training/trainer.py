"""One optimisation step, and the state needed to carry on after it."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from model.checkpoint import Checkpoint
from model.layers.random_transform import RandomTransform
from model.network import Network
from model.training.attention import mask_loss, recorded_attention
from model.training.augmentation import some_in_grey
from model.training.objectives import Contrastive, Softmax
from model.training.processes import Process
from model.training.recipe import Recipe
from model.training.seeds import seeded
from ticnn.types.errors import InvalidInput, ModelError

WARM_UP = 0.1  # the share of the run in which the learning rate rises
MAX_GRADIENT_NORM = 5.0
ATTENTION_SIZE = 0.2


class Learner(nn.Module):
    """The network with its objective. Only the network runs in mixed precision."""

    def __init__(self, network: Network, objective: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network = network
        self.objective = objective
        self.dtype = dtype

    def forward(self, views: Tensor, targets: Tensor, masks: Tensor | None = None) -> Tensor:
        is_mixed = views.is_cuda or _cpu_has_bfloat16()
        with (
            torch.autocast(views.device.type, self.dtype, enabled=is_mixed),
            recorded_attention(self.network) as log_odds,
        ):
            averages = self.network(views)
        loss: Tensor = self.objective(averages, targets)
        if log_odds and masks is not None:
            return loss + mask_loss(self.network, log_odds[0], masks)
        return loss


class Trainer:
    def __init__(self, start: Checkpoint, recipe: Recipe, classes: int, process: Process) -> None:
        self.recipe = recipe
        self.process = process
        self.layers = _random_transforms(recipe)
        self.network = _network(start, recipe, self.layers)
        objective = (
            Contrastive(recipe.temperature)
            if recipe.objective == "contrastive"
            else Softmax(start.dimensions, classes)
        )
        cuda = process.device.type == "cuda"
        # Only a GPU without bfloat16 uses float16, which needs its loss scaled.
        half = cuda and not torch.cuda.is_bf16_supported(including_emulation=False)
        self.learner = Learner(self.network, objective, torch.float16 if half else torch.bfloat16)
        self.learner.to(process.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.parameters = [p for p in self.learner.parameters() if p.requires_grad]
        groups = [
            {"params": [parameter], "size": _typical_size(name, parameter)}
            for name, parameter in self.learner.named_parameters()
            if parameter.requires_grad
        ]
        self.optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
        self.scaler = torch.amp.GradScaler(process.device.type, enabled=half)
        self._forward = DistributedDataParallel(self.learner) if process.count > 1 else self.learner

    def step(
        self, number: int, views: Tensor, targets: Tensor, masks: Tensor | None = None
    ) -> float:
        """Take step `number`, from 0, on the fields of a `Batch`. Returns the loss."""
        self._schedule(number)
        device = self.process.device
        with seeded(self.recipe.seed, 2, number, self.process.rank):
            masks = None if masks is None else masks.to(device, non_blocking=True).float()
            views = views.to(device, non_blocking=True).float()
            if self.recipe.grey_share:
                views = some_in_grey(views, self.recipe.grey_share)
            loss = self._forward(views, targets.to(device), masks)
        value = float(loss.detach())
        if not math.isfinite(value):
            raise ModelError(f"Training diverged at step {number + 1}. Lower --learning-rate.")
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return value

    def _schedule(self, number: int) -> None:
        """The rate rises and then falls in straight lines; the layer fades out at the end."""
        done = (number + 0.5) / self.recipe.steps
        rate = self.recipe.learning_rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["size"]
        if self.recipe.transform_fade:
            for layer in self.layers.values():
                layer.strength = min(1.0, (1 - done) / self.recipe.transform_fade)

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            if state[name]:  # a run on a CPU has no loss scale
                part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"learner": self.learner, "optimiser": self.optimiser, "scaler": self.scaler}


def _cpu_has_bfloat16() -> bool:
    """Without these instructions, bfloat16 is slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _typical_size(name: str, parameter: Tensor) -> float:
    """Published kernels differ tenfold in size, so the rate is relative to each one's own."""
    if ".attention." in name:  # it is small, and may start from nothing
        return ATTENTION_SIZE
    return float(parameter.detach().square().mean().sqrt()) if parameter.ndim == 4 else 0.1


def _random_transforms(recipe: Recipe) -> dict[int, RandomTransform]:
    if recipe.transform == "none":
        return {}
    return {
        stage: RandomTransform(
            recipe.transform,
            rotation_std=recipe.rotation_std,
            scale_std=recipe.scale_std,
            shift_std=recipe.shift_std,
            share=recipe.transform_share,
        )
        for stage in recipe.transform_after
    }


def _network(start: Checkpoint, recipe: Recipe, layers: dict[int, RandomTransform]) -> Network:
    encoder = start.encoder
    # The objectives take the square root of pooled feature maps.
    if not (encoder.convolutional and encoder.pooling.square_root):
        raise InvalidInput(f"{encoder.name} cannot be trained here. Start from a CNN.")
    if recipe.view_size < encoder.smallest_input:
        raise InvalidInput(f"{encoder.name} needs views of {encoder.smallest_input} px or more.")
    network = Network(start, layers)
    trainable = sum(1 for stage in network.stages if list(stage.parameters()))
    if recipe.frozen_stages >= trainable:
        raise InvalidInput(f"{encoder.name} has {trainable} stages; freeze fewer.")
    for stage in network.stages[: recipe.frozen_stages]:
        stage.requires_grad_(False)
    # Batch-norm statistics stay frozen: small batches of warped maps would spoil them.
    network.eval()
    network.transforms.train()
    return network
