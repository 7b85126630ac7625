"""What a model's file declares: everything about it but the weights themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class Normalisation:
    """The network sees (value - mean) / std, for red, green and blue valued 0 to 1."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


IMAGENET = Normalisation(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


@dataclass(frozen=True)
class Pooling:
    """From the network's output to one vector a picture, which is then L2-normalised."""

    pool: Callable[["Tensor"], "Tensor"]  # to (N, dimensions)
    square_root: bool  # of each value; only for values that are never negative


# The descriptor of Shen et al. (2016), for feature maps (N, C, H, W).
CHANNEL_AVERAGE = Pooling(lambda maps: maps.mean(dim=(2, 3)), square_root=True)


@dataclass(frozen=True)
class Published:
    """Weights that `--model NAME` downloads."""

    name: str
    source: str  # a Hugging Face repository with a model.safetensors, or a torch.hub URL
    normalisation: Normalisation | None = None  # where it is not the encoder's


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """An architecture with its preprocessing and pooling.

    Imported weights get its input size and normalisation. From then on their checkpoint
    carries both, so that a change here never alters a collection's descriptors.
    """

    name: str  # stored in checkpoints as their architecture
    # Makes the network, which takes normalised pictures (N, 3, H, W). If it has a method
    # `stages`, that lists its consecutive parts, which training can freeze or warp between.
    build: Callable[[], "nn.Module"]
    dimensions: int
    input_size: int
    smallest_input: int
    normalisation: Normalisation
    pooling: Pooling
    published: tuple[Published, ...] = ()
    made_by: str | None = None  # the ticnn command that makes weights, where none are published
    rename_key: Callable[[str], str] = str  # from a key of a published state dict to `build`'s
    convolutional: bool = True  # whether its stages put out feature maps, as training needs
    prefers_torch: bool = False  # whether `--runtime auto` runs it in torch even on a CPU
    quantisable: bool = False  # whether `runtime/onnx_graph.py` can write it in int8
