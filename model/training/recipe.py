"""Everything that decides the outcome of a training run. Each field is a flag of `ticnn train`."""

from dataclasses import dataclass, fields
from typing import Annotated, get_args

from ticnn.types.errors import InvalidInput, unknown_choice

OBJECTIVES = ("contrastive", "softmax", "tica")


@dataclass(frozen=True)
class About:
    """What a field of the recipe means, and which values it may have."""

    help: str
    bounds: tuple[float, float] | None = None
    of_layer: bool = False  # whether it sets the random transform layer


@dataclass(frozen=True)
class Recipe:
    objective: Annotated[str, About(f"One of: {', '.join(OBJECTIVES)}.")] = "contrastive"
    steps: Annotated[int, About("Steps of training.", (1, 1e9))] = 300
    batch_size: Annotated[int, About("Photos a step, over all processes.", (2, 65536))] = 32
    learning_rate: Annotated[
        float, About("The peak, relative to the size of each layer's weights.", (1e-9, 10))
    ] = 0.008
    temperature: Annotated[float, About("Of the contrastive loss.", (1e-3, 10))] = 0.06
    view_size: Annotated[int, About("Of the training views, in pixels.", (32, 2048))] = 128
    input_size: Annotated[
        int | None, About("Of the finished model, in pixels. Default: the starting model's.")
    ] = None
    frozen_stages: Annotated[int, About("How many first stages stay as they are.", (0, 100))] = 2
    transform: Annotated[
        str, About("Rotate, translate or scale: R, T, S, RTS or none.", of_layer=True)
    ] = "RTS"
    transform_after: Annotated[
        tuple[int, ...], About("Stages, such as 1,2,5; 0 is the input.", of_layer=True)
    ] = (3,)
    rotation_std: Annotated[float, About("In degrees.", (0, 360), of_layer=True)] = 30.0
    scale_std: Annotated[float, About("Of the scale, about 1.", (0, 10), of_layer=True)] = 0.15
    shift_std: Annotated[float, About("As a share of the side.", (0, 1), of_layer=True)] = 0.1
    transform_share: Annotated[
        float, About("The share of views that it warps.", (0, 1), of_layer=True)
    ] = 0.5
    transform_fade: Annotated[
        float, About("Fade it out over this last part of the run.", (0, 1), of_layer=True)
    ] = 0.3
    surface_share: Annotated[
        float, About("The share of photos laid on a common background.", (0, 1))
    ] = 0.0
    blend: Annotated[
        float, About("How far the weights go from the starting to the trained ones.", (0, 1))
    ] = 1.0
    seed: Annotated[int, About("Decides every random choice.", (0, 2**32))] = 0
    object_share: Annotated[
        float, About("The share of photos shown as objects in made snapshots.", (0, 1))
    ] = 0.65
    hold_out: Annotated[
        float, About("The share of photos or groups kept back for a score.", (0, 0.5))
    ] = 0.1
    add_attention: Annotated[
        bool, About("Give a ResNet-18 the default model's attention layer.")
    ] = False
    whitening_steps: Annotated[
        int, About("Fit a new whitening layer on this many further batches.", (0, 1e6))
    ] = 0
    grey_share: Annotated[float, About("The share of views shown in grey.", (0, 1))] = 0.0
    keep_trained: Annotated[
        bool, About("Write the trained model even if the starting one scores better.")
    ] = False

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise unknown_choice("objective", self.objective, OBJECTIVES)
        for field in fields(Recipe):
            _, about = get_args(field.type)
            if about.bounds is None:
                continue
            low, high = about.bounds
            value = getattr(self, field.name)
            if not low <= value <= high:
                label = field.name.replace("_", " ")
                raise InvalidInput(f"The {label} must be from {low:g} to {high:g}, not {value}.")
