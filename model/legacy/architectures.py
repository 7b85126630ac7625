"""The tables of models that `model.encoders` has replaced."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from model.encoders import ENCODERS
from model.errors import unknown_choice

if TYPE_CHECKING:
    from torch import nn


class Backbone(Protocol):
    def stages(self) -> "list[nn.Module]": ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state_dict: dict[str, Any], *, assign: bool = False) -> Any: ...


@dataclass(frozen=True)
class Architecture:
    module: str
    factory: str
    dimensions: int
    stages: int
    smallest_input: int
    convolutional: bool = True
    quantisable: bool = True

    def build(self) -> Backbone:
        module = import_module(f"model.backbones.{self.module}")
        backbone: Backbone = getattr(module, self.factory)()
        return backbone


ARCHITECTURES = {
    "alexnet": Architecture("alexnet", "AlexNet", 256, 5, 63),
    "resnet18": Architecture("resnet", "resnet18", 512, 4, 32),
    "resnet50": Architecture("resnet", "resnet50", 2048, 4, 32),
    "dinov2-small": Architecture("dinov2", "small", 384, 1, 14, convolutional=False),
    "dinov2-base": Architecture("dinov2", "base", 768, 1, 14, convolutional=False),
    "alexnet-caffe": Architecture("alexnet", "CaffeAlexNet", 256, 5, 63, quantisable=False),
    "tiled": Architecture("tiled", "TiledNet", 256, 2, 32, quantisable=False),
}
HUB_REPOSITORIES = {
    weights.name: weights.source
    for encoder in ENCODERS.values()
    for weights in encoder.published
    if "://" not in weights.source
}
UNTRAINED = {name: encoder.made_by for name, encoder in ENCODERS.items() if encoder.made_by}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise unknown_choice("architecture", name, ARCHITECTURES)
    return ARCHITECTURES[name]
