"""DINOv2, a vision transformer whose descriptor is its class token."""

from typing import TYPE_CHECKING

from model.encoders.base import IMAGENET, Encoder, Pooling, Published

if TYPE_CHECKING:
    from torch import nn

# The backbone puts out the class token alone, as (N, C, 1, 1).
CLASS_TOKEN = Pooling(lambda token: token.flatten(1), square_root=False)


def _encoder(name: str, width: int) -> Encoder:
    def build() -> "nn.Module":
        from model.backbones.dinov2 import DINOv2

        return DINOv2(width)

    return Encoder(
        name=name,
        build=build,
        dimensions=width,
        input_size=224,
        smallest_input=14,
        normalisation=IMAGENET,
        pooling=CLASS_TOKEN,
        published=(Published(name, f"facebook/{name}"),),
        convolutional=False,
        prefers_torch=True,  # an export would add its time and memory to every start
    )


ENCODERS = (_encoder("dinov2-small", 384), _encoder("dinov2-base", 768))
