"""Everything that decides the outcome of a training run."""

from dataclasses import dataclass

from model.errors import InvalidInput, unknown_choice

OBJECTIVES = ("contrastive", "softmax", "tica")


@dataclass(frozen=True)
class Recipe:
    objective: str = "contrastive"
    steps: int = 300
    batch_size: int = 32  # photos a step, over all processes
    learning_rate: float = 0.008  # the peak, relative to the size of each layer's weights
    temperature: float = 0.06
    view_size: int = 128
    input_size: int | None = None  # of the finished model; None keeps the starting model's
    frozen_stages: int = 2
    transform: str = "RTS"  # or "none"
    transform_after: tuple[int, ...] = (3,)
    rotation_std: float = 30.0
    scale_std: float = 0.15
    shift_std: float = 0.1
    transform_share: float = 0.5
    transform_fade: float = 0.3  # the layer fades to nothing over this last part of the run
    surface_share: float = 0.0  # of the photos, shown as flat objects on a shared background
    blend: float = 1.0  # how far the finished weights go from the starting to the trained ones
    seed: int = 0

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise unknown_choice("objective", self.objective, OBJECTIVES)
        bounds = {
            "steps": (1, 1e9),
            "batch_size": (2, 65536),
            "learning_rate": (1e-9, 10),
            "temperature": (1e-3, 10),
            "view_size": (32, 2048),
            "frozen_stages": (0, 100),
            "rotation_std": (0, 360),
            "scale_std": (0, 10),
            "shift_std": (0, 1),
            "transform_share": (0, 1),
            "transform_fade": (0, 1),
            "surface_share": (0, 1),
            "blend": (0, 1),
            "seed": (0, 2**32),
        }
        for name, (low, high) in bounds.items():
            if not low <= (value := getattr(self, name)) <= high:
                label = name.replace("_", " ")
                raise InvalidInput(f"The {label} must be from {low:g} to {high:g}, not {value}.")
