"""Which of two copies holds more real detail, whatever their counts of pixels.

The coarser one is enlarged and compressed as the finer one is. If that gives as much fine
structure as the finer one has, the finer one is an enlargement. But a soft photo has little
structure besides its JPEG's noise. There the noise itself must match, or neither leads.
"""

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from indexer.duplicates.pixels.margins import Mask
from indexer.duplicates.pixels.overlay import (
    Placement,
    drawn_on,
    eroded,
    grey,
    inverse,
    magnification,
)
from model.imaging import Pixels

SAME_SCALE = 1.05
REAL_DETAIL = 1.2  # times the fine structure of an enlargement
BLURRED = 1.6  # the same between two pictures of one scale
NOISY = 1.2  # the same after compression, against before
IMITATED = 0.98  # the most of its difference from an enlargement that compressing may leave
SMALL_LEAD = 0.3
SAME_PIXELS = 0.6  # grey levels, root mean square
RESAVED = 0.5  # the lead in compression over a copy that was saved again
UNEXPLAINED = 0.7  # the most of their difference that saving it again may leave
FINEST_STEP = 2.0
# A JPEG states its quantisation. These are the steps that other lossy formats are taken to have.
USUAL_STEPS = {"gif": 12.0, "webp": 6.0, "avif": 6.0, "heic": 6.0, "heif": 6.0, "jxl": 4.0}
LOW_FREQUENCIES = (0, 1, 2, 8, 9, 10, 16, 17, 18)  # places in a table


@dataclass(frozen=True)
class Sample:
    """A region of a file, at its full resolution."""

    pixels: Pixels
    media_type: str
    table: list[int] | None  # a JPEG's quantisation of luma

    @property
    def step(self) -> float:
        if self.table:
            return max(FINEST_STEP, float(np.take(self.table, LOW_FREQUENCIES).mean()))
        return USUAL_STEPS.get(self.media_type.removeprefix("image/"), FINEST_STEP)


def quantisation_table(data: bytes, media_type: str) -> list[int] | None:
    if media_type != "image/jpeg":
        return None
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as file:
        tables: dict[int, list[int]] = getattr(file, "quantization", {})
    return tables.get(0)


def detail_leads(first: Sample, second: Sample, placement: Placement) -> tuple[float, float]:
    """The `detail` and the `compression` of `Leads`."""
    scale = 1 / magnification(first.pixels, second.pixels, placement)
    if scale < 1 - 1e-6:
        detail, compression = detail_leads(second, first, inverse(placement))
        return -detail, -compression
    drawn, covered = drawn_on(first.pixels, second.pixels, placement)
    inside = eroded(covered, math.ceil(2 * scale))
    ours = grey(first.pixels)
    theirs = grey(drawn)
    if not inside.any():
        return 0, 0
    if scale > SAME_SCALE:
        return _lead_of_finer(ours, theirs, first.table, inside, scale), 0
    if _distance(ours, theirs, inside) < SAME_PIXELS:
        return 0, 0
    sharpness = _fine_structure(ours, inside, 2) / _fine_structure(theirs, inside, 2)
    is_one_blurred = max(sharpness, 1 / sharpness) > BLURRED
    detail = math.copysign(SMALL_LEAD, sharpness - 1) if is_one_blurred else 0
    finer = math.log2(second.step / first.step)
    if finer > 0 and _is_resaved(first, second, placement):
        return detail, -RESAVED
    if finer < 0 and _is_resaved(second, first, inverse(placement)):
        return detail, RESAVED
    return detail, finer


def _lead_of_finer(
    finer: Pixels, enlarged: Pixels, table: list[int] | None, inside: Mask, scale: float
) -> float:
    """`enlarged` is the coarser picture on the pixels of the finer one, which has the `table`."""
    imitation = _compressed(enlarged, table)
    structure = _fine_structure(imitation, inside, scale)
    if _fine_structure(finer, inside, scale) > REAL_DETAIL * structure:
        return math.log2(scale)
    is_noisy = structure > NOISY * _fine_structure(enlarged, inside, scale)
    left = _distance(finer, imitation, inside)
    is_imitated = left < IMITATED * _distance(finer, enlarged, inside)
    return 0 if is_noisy and not is_imitated else -SMALL_LEAD


def _is_resaved(copy: Sample, source: Sample, placement: Placement) -> bool:
    """Whether saving `source` with the copy's table gives the copy.

    Its higher quality then brought no detail back, and `source` is the earlier generation.
    """
    drawn, covered = drawn_on(copy.pixels, source.pixels, placement)
    inside = eroded(covered, 8)
    ours = grey(copy.pixels)
    theirs = grey(drawn)
    left = _distance(ours, _compressed(theirs, copy.table), inside)
    return left < UNEXPLAINED * _distance(ours, theirs, inside)


def _compressed(picture: Pixels, table: list[int] | None) -> Pixels:
    if table is None:
        return picture
    out = io.BytesIO()
    Image.fromarray(picture).save(out, "JPEG", qtables=[table])
    return np.asarray(Image.open(out))


def _fine_structure(picture: Pixels, inside: Mask, scale: float) -> float:
    """The size of what a picture would lose if it were reduced by `scale`."""
    values = (picture - picture[inside].mean()).astype(np.float32)
    height, width = (2 * (side // 2) for side in values.shape)
    if not height or not width:
        return 1.0
    spectrum = cv2.dct(values[:height, :width])
    spectrum[: round(height / scale), : round(width / scale)] = 0
    lost = cv2.idct(spectrum)[inside[:height, :width]]
    return _size(lost) + 0.05


def _distance(first: Pixels, second: Pixels, inside: Mask) -> float:
    return _size(first[inside].astype(np.float32) - second[inside])


def _size(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).sum() / max(1, len(values))))
