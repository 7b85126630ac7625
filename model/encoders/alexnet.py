"""AlexNet: torchvision's variant, and the original that Shen et al. (2016) trained."""

from typing import TYPE_CHECKING

from model.encoders.base import CHANNEL_AVERAGE, IMAGENET, Encoder, Normalisation, Published

if TYPE_CHECKING:
    from torch import nn

ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"


def _torchvision_variant() -> "nn.Module":
    from model.backbones.alexnet import AlexNet

    return AlexNet()


def _original() -> "nn.Module":
    from model.backbones.alexnet import CaffeAlexNet

    return CaffeAlexNet()


ENCODERS = (
    Encoder(
        name="alexnet",
        build=_torchvision_variant,
        dimensions=256,
        input_size=224,
        smallest_input=63,
        normalisation=IMAGENET,
        pooling=CHANNEL_AVERAGE,
        published=(Published("alexnet", ALEXNET_URL),),
        quantisable=True,
    ),
    Encoder(
        name="alexnet-caffe",
        build=_original,
        dimensions=256,
        input_size=224,
        smallest_input=63,
        # The paper's initial weights suit pixels that run from 0 to 255.
        normalisation=Normalisation(IMAGENET.mean, std=(1 / 255,) * 3),
        pooling=CHANNEL_AVERAGE,
        made_by="experiment classify",
    ),
)
