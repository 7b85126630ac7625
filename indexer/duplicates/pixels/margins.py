"""Plain margins: bars, frames, and the paper around a text."""

import numpy as np
from numpy.typing import NDArray

from model.imaging import Pixels

Mask = NDArray[np.bool_]
Edges = tuple[int, int, int, int]  # left, top, right and bottom; the last two are exclusive

PLAIN_DEVIATION = 3.0  # grey levels, along one row or column
RINGING_DEVIATION = 7.0  # the same in the last lines of a margin, which JPEG disturbs
RINGING_LINES = 8
SMALLEST_CONTENT = 4  # pixels a side


def content_edges(grey: Pixels) -> Edges:
    """What is left of a picture (H, W) without its plain margins. All of it, if it is blank."""
    height, width = grey.shape
    left, top, right, bottom = 0, 0, width, height
    # Bars of one colour may lie inside those of another, so each direction is tried twice.
    for _ in range(2):
        above, below = _plain_ends(grey[top:bottom, left:right])
        top += above
        bottom -= below
        before, after = _plain_ends(grey[top:bottom, left:right].T)
        left += before
        right -= after
        if not (above or below or before or after):
            break
    return left, top, right, bottom


def margin_mask(grey: Pixels) -> Mask:
    left, top, right, bottom = content_edges(grey)
    mask = np.ones(grey.shape, bool)
    mask[top:bottom, left:right] = False
    return mask


def _plain_ends(lines: Pixels) -> tuple[int, int]:
    """How many of the first and of the last lines are plain."""
    if min(lines[0].std(), lines[-1].std()) > PLAIN_DEVIATION:
        return 0, 0
    deviations = lines.std(axis=1, dtype=np.float32)
    first = _plain_start(deviations)
    last = _plain_start(deviations[::-1])
    return (first, last) if len(lines) - first - last >= SMALLEST_CONTENT else (0, 0)


def _plain_start(deviations: NDArray[np.float32]) -> int:
    plain = int(np.argmax(deviations > PLAIN_DEVIATION))
    beyond_ringing = int(np.argmax(deviations > RINGING_DEVIATION))
    return beyond_ringing if 0 < plain < beyond_ringing <= plain + RINGING_LINES else plain
