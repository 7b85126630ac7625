"""Adding the attention layer to a model, and teaching it where a made view's subject lies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from torch import Tensor
from torch.nn import functional

from model.checkpoint import Checkpoint
from model.encoders.resnet import ATTENTIVE, RESNET18
from model.layers.attention import SpatialAttention
from model.layers.random_transform import RandomTransform, warp
from model.network import Network
from model.training.seeds import torch_seed
from ticnn.types.errors import InvalidInput

MASK_WEIGHT = 5.0
LAST_STAGE_BEFORE = 3  # the attention layer reads this stage's maps


def with_attention(start: Checkpoint, seed: int) -> Checkpoint:
    """`start` with a new attention layer, which changes no descriptor until it is trained."""
    if start.architecture != RESNET18.name:
        raise InvalidInput(
            f"--add-attention needs a plain {RESNET18.name}, such as ticnn-v1. "
            f"{start.name} is a {start.architecture}."
        )
    with torch_seed(seed):
        layer = ATTENTIVE.build().get_submodule("attention")
    added = {key: value.numpy() for key, value in layer.state_dict(prefix="attention.").items()}
    return replace(start, architecture=ATTENTIVE.name, weights=start.weights | added, ranges={})


@contextmanager
def recorded_attention(network: Network) -> Iterator[list[Tensor]]:
    """A list that gets the attention layer's log odds, if the network has that layer."""
    outputs: list[Tensor] = []
    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, SpatialAttention):
                hook = module.register_forward_hook(lambda *call: outputs.append(call[2]))
                hooks.callback(hook.remove)
        yield outputs


def mask_loss(network: Network, log_odds: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy with the masks (V, 1, S, S), over the views that have one."""
    is_known = ~masks[:, :, :1, :1].isnan()
    cells = functional.adaptive_avg_pool2d(masks.nan_to_num(), log_odds.shape[-1])
    for layer in network.transforms[: LAST_STAGE_BEFORE + 1]:
        if isinstance(layer, RandomTransform) and layer.last_warps is not None:
            cells = warp(cells, layer.last_warps)
    losses = functional.binary_cross_entropy_with_logits(log_odds.float(), cells, reduction="none")
    return MASK_WEIGHT * (losses * is_known).mean()
