"""The models that ticnn can run, one file for each family.

A family's file has a tuple `ENCODERS`. It imports torch only inside its functions, so that
listing the models, or running the default one, does not take the seconds that torch does.
"""

from importlib import import_module

from model.encoders.base import Encoder
from ticnn.types.errors import unknown_choice

FAMILIES = ("alexnet", "resnet", "dinov2", "tiled")

ENCODERS: dict[str, Encoder] = {
    encoder.name: encoder
    for family in FAMILIES
    for encoder in import_module(f"{__name__}.{family}").ENCODERS
}


def find_encoder(architecture: str) -> Encoder:
    if architecture not in ENCODERS:
        raise unknown_choice("architecture", architecture, ENCODERS)
    return ENCODERS[architecture]
