"""Handing pictures to other people's code, and checking what it gives back."""

import numpy as np
from numpy.typing import ArrayLike

from model.descriptor import Descriptors, describe
from model.imaging import Picture, Pixels
from ticnn.types.errors import ModelError

LONGEST_ASPECT = 8  # a model that resizes by the short side would make a strip enormous


def in_own_shape(picture: Picture, side: int) -> Pixels:
    """The picture (H, W, 3) with a short side of at most `side`. Only a strip is squeezed."""
    scale = min(1, side / min(picture.width, picture.height))
    width = max(1, round(picture.width * scale))
    height = max(1, round(picture.height * scale))
    longest = LONGEST_ASPECT * min(width, height)
    return np.asarray(picture.resized((min(width, longest), min(height, longest))))


def probe_pictures(side: int) -> list[Pixels]:
    """Two fixed pictures of coloured squares, for trying a model out."""
    squares = np.random.default_rng(0).integers(256, size=(2, 8, 8, 3), dtype=np.uint8)
    cells = np.arange(side) * 8 // side
    return list(np.ascontiguousarray(squares[:, cells][:, :, cells]))


def checked(output: ArrayLike, count: int, dimensions: int | None, model: str) -> Descriptors:
    """A model's output for `count` inputs, as unit descriptors (count, dimensions)."""
    values = np.asarray(output, np.float32)
    if values.ndim != 2 or len(values) != count or dimensions not in (None, values.shape[1]):
        raise ModelError(
            f"{model} must give one vector for each input, of shape "
            f"({count}, {dimensions or 'D'}), and gave {values.shape}."
        )
    return describe(values, root=False)
