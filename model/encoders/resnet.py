"""ResNet-18, ResNet-50, and the default model's ResNet-18 with attention and whitening."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from model.encoders.base import CHANNEL_AVERAGE, IMAGENET, Encoder, Published

if TYPE_CHECKING:
    from torch import nn


def _resnet18() -> "nn.Module":
    from model.backbones.resnet import resnet18

    return resnet18()


def _attentive() -> "nn.Module":
    from model.backbones.resnet import AttentiveResNet18

    return AttentiveResNet18()


def _whitened() -> "nn.Module":
    from model.backbones.resnet import WhitenedResNet18

    return WhitenedResNet18()


def _resnet50() -> "nn.Module":
    from model.backbones.resnet import resnet50

    return resnet50()


def _torchvision_key(key: str) -> str:
    """The transformers library has names of its own for a ResNet's parts."""
    key = re.sub(r"^resnet\.encoder\.stages\.(\d)\.layers", lambda m: f"layer{int(m[1]) + 1}", key)
    key = key.replace("resnet.embedder.embedder", "layer.0")
    key = key.replace("shortcut.convolution", "downsample.0")
    key = key.replace("shortcut.normalization", "downsample.1")
    key = re.sub(r"layer\.(\d)\.convolution", lambda m: f"conv{int(m[1]) + 1}", key)
    return re.sub(r"layer\.(\d)\.normalization", lambda m: f"bn{int(m[1]) + 1}", key)


RESNET18 = Encoder(
    name="resnet18",
    build=_resnet18,
    dimensions=512,
    input_size=224,
    smallest_input=32,
    normalisation=IMAGENET,
    pooling=CHANNEL_AVERAGE,
    published=(
        Published("resnet18", "timm/resnet18.a1_in1k"),
        Published("resnet18-v1", "microsoft/resnet-18"),
    ),
    rename_key=_torchvision_key,
    quantisable=True,
)
RESNET50 = replace(
    RESNET18,
    name="resnet50",
    build=_resnet50,
    dimensions=2048,
    published=(Published("resnet50", "timm/resnet50.a1_in1k"),),
)
ATTENTIVE = replace(
    RESNET18,
    name="resnet18-attention",
    build=_attentive,
    published=(),
    made_by="train PHOTOS --model resnet18-v1 --add-attention",
)
WHITENED = replace(
    ATTENTIVE,
    name="resnet18-attention-whitened",
    build=_whitened,
    made_by="train PHOTOS --model resnet18-v1 --add-attention --whitening-steps 40",
)
ENCODERS = (RESNET18, RESNET50, ATTENTIVE, WHITENED)
