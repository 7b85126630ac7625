"""The table of architectures. Reading it does not import torch."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from model.errors import unknown_choice

if TYPE_CHECKING:
    from torch import nn


class Backbone(Protocol):
    """A torch module made of stages. The last one puts out the pool5 maps."""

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
    convolutional: bool = True  # only these take the square root, train here, and run in ONNX
    quantisable: bool = True

    def build(self) -> Backbone:
        module = import_module(f"model.backbones.{self.module}")
        backbone: Backbone = getattr(module, self.factory)()
        return backbone


ARCHITECTURES = {
    "alexnet": Architecture("alexnet", "AlexNet", dimensions=256, stages=5, smallest_input=63),
    "resnet18": Architecture("resnet", "resnet18", dimensions=512, stages=4, smallest_input=32),
    "resnet50": Architecture("resnet", "resnet50", dimensions=2048, stages=4, smallest_input=32),
    "dinov2-small": Architecture("dinov2", "small", 384, 1, 14, convolutional=False),
    "dinov2-base": Architecture("dinov2", "base", 768, 1, 14, convolutional=False),
    "alexnet-caffe": Architecture("alexnet", "CaffeAlexNet", 256, 5, 63, quantisable=False),
    "tiled": Architecture("tiled", "TiledNet", 256, 2, 32, quantisable=False),
}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise unknown_choice("architecture", name, ARCHITECTURES)
    return ARCHITECTURES[name]
