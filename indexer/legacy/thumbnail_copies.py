"""Whether two thumbnails are one picture. Descriptors cannot say: they ignore the viewpoint."""

import cv2
import numpy as np
from PIL import Image

SIDE = 64
CORRELATION = 0.93
DETAIL_CORRELATION = 0.83  # a dark border alone makes two pictures correlate; their detail does not
TRIMS = np.linspace(0.975, 0.7, 12)  # shares of a side that a trimmed copy may keep


def is_copy(first: Image.Image, second: Image.Image) -> bool:
    """A copy may be resized, recompressed, brightened, and either trimmed or turned or mirrored."""
    turned = [second, *(second.transpose(way) for way in Image.Transpose)]
    whole = _pixels(first, (SIDE, SIDE))
    if any(_holds(whole, _pixels(other, (SIDE, SIDE))) for other in turned):
        return True
    return _is_part(first, second) or _is_part(second, first)


def _is_part(part: Image.Image, whole: Image.Image) -> bool:
    width, height = _scaled(whole, SIDE / max(whole.size))
    pixels = _pixels(whole, (width, height))
    fit = min(width / part.width, height / part.height)
    return any(_holds(pixels, _pixels(part, _scaled(part, fit * trim))) for trim in (1, *TRIMS))


def _holds(whole: np.ndarray, part: np.ndarray) -> bool:
    """Whether `part` (h, w, 3) appears somewhere in `whole` (H, W, 3)."""
    if min(whole.std(axis=(0, 1)).max(), part.std(axis=(0, 1)).max()) < 2:
        # A plain picture correlates with nothing, or everything.
        return whole.shape == part.shape and cv2.absdiff(whole, part).max() < 8
    return (
        _correlation(whole, part) >= CORRELATION
        and _correlation(_detail(whole), _detail(part)) >= DETAIL_CORRELATION
    )


def _correlation(whole: np.ndarray, part: np.ndarray) -> float:
    return float(cv2.matchTemplate(whole, part, cv2.TM_CCOEFF_NORMED).max())


def _detail(pixels: np.ndarray) -> np.ndarray:
    """A high-pass filter."""
    values = pixels.astype(np.float32)
    return cv2.subtract(values, cv2.GaussianBlur(values, (0, 0), 3))


def _scaled(image: Image.Image, scale: float) -> tuple[int, int]:
    return max(1, round(image.width * scale)), max(1, round(image.height * scale))


def _pixels(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))
