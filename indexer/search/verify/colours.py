"""How far the colours of two aligned pictures differ, beyond what light and cameras explain."""

import cv2
import numpy as np

from indexer.search.verify.geometry import Array
from model.features.pyramid import Floats
from model.imaging import Pixels

COLOUR_CELL = 4  # pixels that are averaged along each side
DARK = 35.0  # grey levels added before a logarithm, to calm the noise of dark areas

# What may differ between two photos of one surface, on a logarithmic scale.
WHITE_BALANCE = 0.45  # a shift of all hues
MOST_GAIN = 1.8  # of contrast, and of saturation
SHADOW = 0.4  # brightness, in one spot

TONED = 0.4  # the strongest tint of a picture that may still be monochrome
MONOCHROME = (0.015, 0.04)  # variation of hue: none, and enough to compare

# From logarithms of red, green and blue to brightness and two perpendicular axes of hue.
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / [[3], [2**0.5], [6**0.5]]
_OPPONENT = _OPPONENT.astype(np.float32)


def colour_gaps(
    ours: Pixels, theirs: Pixels, inside: Pixels, agreeing: Floats
) -> tuple[float, float, float]:
    """The gap over the mask `inside`, the gap where patterns agree, and whether one lost colour."""
    cells = np.flatnonzero(_coarse(inside * np.uint8(255))[0] > 150)
    if not len(cells):
        return 0.0, 0.0, 0.0
    our_colours = _OPPONENT @ np.log(_coarse(ours).take(cells, axis=1) + np.float32(DARK))
    their_colours = _OPPONENT @ np.log(_coarse(theirs).take(cells, axis=1) + np.float32(DARK))
    weights = _coarse(agreeing)[0].take(cells) + 0.02
    weights /= weights.sum()

    # Where the patterns agree it is the same surface, which shows how the light differs.
    trusted = weights
    for _ in range(2):
        shade, hue = _unexplained(our_colours, their_colours, trusted)
        trusted = weights / (hue + shade + 0.08)
        trusted /= trusted.sum()

    our_colour = _colourfulness(our_colours)
    their_colour = _colourfulness(their_colours)
    gaps = hue * min(our_colour, their_colour) + np.maximum(shade - SHADOW, 0) / 2
    return float(gaps.sum()) / len(gaps), float(gaps @ weights), abs(our_colour - their_colour)


def _unexplained(ours: Floats, theirs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each cell's difference in brightness and in hue, once the two pictures are balanced.

    `ours` and `theirs` are (3, cells).
    """
    our_mean = ours @ weights
    their_mean = theirs @ weights
    our_spread = (ours - our_mean[:, None]) ** 2 @ weights + 1e-3
    their_spread = (theirs - their_mean[:, None]) ** 2 @ weights + 1e-3
    contrast = our_spread[0] / their_spread[0]
    saturation = our_spread[1:].sum() / their_spread[1:].sum()
    # Each picture goes half of the way, so the result does not depend on which is the query.
    ratios = np.array([contrast, saturation, saturation]).clip(MOST_GAIN**-2, MOST_GAIN**2)
    gains = ratios[:, None] ** 0.25
    differences = ours / gains - theirs * gains
    light = differences @ weights
    light[1:] *= WHITE_BALANCE / max(float(np.hypot(*light[1:])), WHITE_BALANCE)
    differences -= light[:, None]
    return np.abs(differences[0]), np.hypot(differences[1], differences[2])


def _coarse(image: Array) -> Array:
    """(channels, cells): the mean of each colour cell."""
    size = (image.shape[1] // COLOUR_CELL, image.shape[0] // COLOUR_CELL)
    cells = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cells.reshape(size[0] * size[1], -1).T


def _colourfulness(colours: Floats) -> float:
    """0 for a grey or toned picture, whose faint hue follows its brightness, and up to 1."""
    count = colours.shape[1]
    hues = colours[1:]
    if np.vdot(hues, hues) / count > TONED**2:
        return 1.0
    brightness = colours[0] - colours[0].sum() / count
    curve = np.array([np.ones(count, np.float32), brightness, brightness**2])
    errors = hues - np.linalg.solve(curve @ curve.T + 1e-3 * np.eye(3), curve @ hues.T).T @ curve
    variation = float(np.vdot(errors, errors) / count) ** 0.5
    return min(max((variation - MONOCHROME[0]) / (MONOCHROME[1] - MONOCHROME[0]), 0), 1)
