"""PQ and HLG pictures (ITU-R BT.2100) as an ordinary screen would show them."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

# Code points of ITU-T H.273.
PQ = 16
HLG = 18
BT2020 = 9
DISPLAY_P3 = 12

WHITE_NITS = 203  # of a sheet of paper, by ITU-R BT.2408
HLG_PEAK_NITS = 1000  # the reference screen, and its gamma
HLG_GAMMA = 1.2
KNEE = 0.8  # above this share of white, highlights are compressed rather than clipped
GRID = 52  # a table entry for every fifth value
_TO_SRGB = {
    BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_NARROW_RANGE = "narrow_range"  # RGB values from 16 to 235

Signal = Mapping[str, int]  # with pillow-heif's keys, as `signal` makes it
Values = NDArray[np.float64]


def signal(primaries: int, transfer: int) -> Signal:
    return {"color_primaries": primaries, "transfer_characteristics": transfer}


def png_signal(header: bytes) -> Signal | None:
    """From the chunks before a PNG's pixels. Pillow skips the one that describes HDR."""
    found = re.search(rb"\0\0\0\x04cICP(....)", header, re.DOTALL)
    if found:
        primaries, transfer, _, is_full_range = found[1]
        return {**signal(primaries, transfer), _NARROW_RANGE: not is_full_range}
    # Before that chunk existed, a profile of this name stood for it.
    return signal(BT2020, PQ) if b"iCCPITUR_2100_PQ_FULL\0" in header else None


def is_hdr(stated: Signal) -> bool:
    return stated["transfer_characteristics"] in (PQ, HLG)


def tone_mapped(image: Image.Image, stated: Signal) -> Image.Image:
    is_narrow = bool(stated.get(_NARROW_RANGE))
    table = _table(stated["color_primaries"], stated["transfer_characteristics"], is_narrow)
    return image.convert("RGBA" if image.has_transparency_data else "RGB").filter(table)


def srgb_encoded(linear: NDArray[Any]) -> NDArray[Any]:
    curve = 1.055 * linear ** (1 / 2.4) - 0.055
    return np.asarray(np.where(linear < 0.0031308, 12.92 * linear, curve))


@cache
def _table(primaries: int, transfer: int, is_narrow: bool) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, GRID)
    if is_narrow:
        steps = ((255 * steps - 16) / 219).clip(0, 1)
    blue, green, red = np.meshgrid(steps, steps, steps, indexing="ij")
    coded = np.stack([red, green, blue], axis=-1)
    nits = _hlg_nits(coded) if transfer == HLG else _pq_nits(coded)
    matrix = np.array(_TO_SRGB.get(primaries, np.eye(3)))
    linear = (nits @ matrix.T / WHITE_NITS).clip(0)
    compressed = KNEE + (1 - KNEE) * np.tanh((linear - KNEE) / (1 - KNEE))
    linear = np.minimum(linear, np.maximum(compressed, KNEE))
    return ImageFilter.Color3DLUT(GRID, srgb_encoded(linear).astype(np.float32))


def _pq_nits(coded: Values) -> Values:
    root = coded ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return np.asarray(10_000 * ratio ** (8192 / 1305))


def _hlg_nits(coded: Values) -> Values:
    """HLG records the scene's light. A screen adds contrast, without which it looks washed out."""
    upper = (np.exp((coded - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(coded <= 0.5, coded**2 / 3, upper)
    luminance = (scene @ [0.2627, 0.6780, 0.0593])[..., None]
    return np.asarray(HLG_PEAK_NITS * luminance ** (HLG_GAMMA - 1) * scene)
