"""PQ and HLG pictures (ITU-R BT.2100) as an ordinary screen would show them."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

# Code points of ITU-T H.273.
PQ = 16
HLG = 18
BT2020 = 9
DISPLAY_P3 = 12

WHITE_NITS = 203  # of a sheet of paper, by ITU-R BT.2408
WHITE_HLG = 0.75
KNEE = 0.8  # above this share of white, highlights are compressed rather than clipped
GRID = 52  # a table entry for every fifth value
_TO_SRGB = {
    BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}

Signal = Mapping[str, int]  # with pillow-heif's keys, as `signal` makes it
Values = NDArray[np.float64]


def signal(primaries: int, transfer: int) -> Signal:
    return {"color_primaries": primaries, "transfer_characteristics": transfer}


def is_hdr(stated: Signal) -> bool:
    return stated["transfer_characteristics"] in (PQ, HLG)


def tone_mapped(image: Image.Image, stated: Signal) -> Image.Image:
    table = _table(stated["color_primaries"], stated["transfer_characteristics"])
    return image.convert("RGBA" if image.has_transparency_data else "RGB").filter(table)


@cache
def _table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, GRID)
    light = _pq_nits(steps) / WHITE_NITS
    if transfer == HLG:
        light = _hlg_light(steps) / _hlg_light(np.array(WHITE_HLG))
    blue, green, red = np.meshgrid(light, light, light, indexing="ij")
    matrix = np.array(_TO_SRGB.get(primaries, np.eye(3)))
    linear = (np.stack([red, green, blue], axis=-1) @ matrix.T).clip(0)
    compressed = KNEE + (1 - KNEE) * np.tanh((linear - KNEE) / (1 - KNEE))
    linear = np.minimum(linear, np.maximum(compressed, KNEE))
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(GRID, encoded.astype(np.float32))


def _pq_nits(coded: Values) -> Values:
    root = coded ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return np.asarray(10_000 * ratio ** (8192 / 1305))


def _hlg_light(coded: Values) -> Values:
    upper = (np.exp((coded - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(coded <= 0.5, coded**2 / 3, upper)
