"""The tiled CNN of Le et al. (2010)."""

from typing import TYPE_CHECKING

from model.encoders.base import CHANNEL_AVERAGE, IMAGENET, Encoder

if TYPE_CHECKING:
    from torch import nn


def _build() -> "nn.Module":
    from model.backbones.tiled import TiledNet

    return TiledNet()


ENCODERS = (
    Encoder(
        name="tiled",
        build=_build,
        dimensions=256,
        input_size=224,
        smallest_input=32,
        normalisation=IMAGENET,
        pooling=CHANNEL_AVERAGE,
        made_by="train PHOTOS --model tiled",
    ),
)
