"""Which of two copies holds more real detail, whatever their counts of pixels.

Between two sizes, the one that the other was made from leads. If that cannot be shown, the larger
one leads if it has fine structure that an enlargement would lack. Otherwise the pair is undecided.
So is a pair of one size that differs in brightness, unless one can be shown to come from the other.
"""

import io
import math

import cv2
import numpy as np
from PIL import Image

from indexer.duplicates.pixels.descent import (
    FINEST_STEP,
    Prediction,
    Sample,
    Sign,
    as_jpeg,
    distance,
    which_came_first,
)
from indexer.duplicates.pixels.margins import Mask
from indexer.duplicates.pixels.overlay import Placement, drawn_on, eroded, grey, in_pixels, inverse
from indexer.duplicates.verdicts import Leads
from model.features.pyramid import Floats
from model.imaging import Pixels

SAME_SCALE = 1.01
STRETCHED = 1.025  # the scale along one side, against that along the other
REAL_DETAIL = 1.2  # times the fine structure of an enlargement
BEYOND_NOISE = 1.4  # times the compression noise, for the part that an enlargement does not explain
SAME_STRUCTURE = 0.8  # with this correlation, fine structure is only an enlargement's, amplified
SHARPENED = 1.06  # times the smaller picture's contrast at edges, once the larger is reduced
USUAL_QUALITY = 80  # of the WebP file that stands for any lossy format but JPEG and GIF
BLURRED = 1.6  # times the other's fine structure, between two pictures of one scale
PIXEL_ART_COLOURS = 64
SMALL_LEAD = 0.3
SAME_PIXELS = 0.6  # grey levels, root mean square
RETONED = 2.5  # grey levels between their means
NEARLY_WHITE = 250
RESAVED = 0.5  # the lead in compression over a copy that was saved again
UNEXPLAINED = 0.7  # the most of their difference that saving it again may leave


def detail_leads(first: Sample, second: Sample, placement: Placement) -> Leads:
    """It sets `detail`, `compression`, `stretch` and `undecided`."""
    matrix = in_pixels(placement, first.pixels, second.pixels)
    # How many pixels of the first lie along one of the second, across and down.
    across, down = (1 / np.linalg.norm(matrix[:2, :2], axis=0)).tolist()
    if across * down < 1 - 1e-6:
        return detail_leads(second, first, inverse(placement)).reversed()
    if max(across, down) > SAME_SCALE:
        return _leads_of_larger(first, second, placement, across, down)
    return _leads_at_one_scale(first, second, placement)


def _leads_of_larger(
    larger: Sample, smaller: Sample, placement: Placement, across: float, down: float
) -> Leads:
    enlarged = Prediction.of(larger, smaller, placement)
    reduced = Prediction.of(smaller, larger, inverse(placement))
    if not (enlarged.inside.any() and reduced.inside.any()):
        return Leads(undecided=True)
    sign = enlarged.sign()
    is_stretched = max(across / down, down / across) > STRETCHED
    lead = which_came_first(sign, reduced.sign())
    if sign is Sign.EXACT:
        lead = -1
    elif _is_pixel_art(smaller):  # its scalers invent detail, and a reduction would mix colours
        lead = 0
    elif not lead and min(across, down) > SAME_SCALE:
        lead = int(_has_real_detail(larger, enlarged, across, down) and not _is_sharpened(reduced))
    detail = max(SMALL_LEAD, math.log2(across * down) / 2) if lead > 0 else SMALL_LEAD * lead
    return Leads(detail=detail, stretch=lead * is_stretched, undecided=not lead)


def _is_pixel_art(sample: Sample) -> bool:
    colours = Image.fromarray(sample.pixels).getcolors(PIXEL_ART_COLOURS)
    return sample.table is None and colours is not None


def _is_sharpened(reduced: Prediction) -> bool:
    """Whether the larger picture stays sharper than the smaller one, with any usual filter."""
    actual, predicted = (
        (cv2.GaussianBlur(each, (0, 0), 0.7) - cv2.GaussianBlur(each, (0, 0), 2))[reduced.inside]
        for each in (reduced.actual.astype(np.float32), reduced.predicted.astype(np.float32))
    )
    return bool(predicted @ actual > SHARPENED * (actual @ actual))


def _has_real_detail(larger: Sample, enlarged: Prediction, across: float, down: float) -> bool:
    """Whether the actual picture has more fine structure than the enlargement, once compressed."""
    imitation = _compressed(enlarged.predicted, larger)
    actual, imitated, predicted = (
        _fine_structure(each, enlarged.inside, across, down)
        for each in (enlarged.actual, imitation, enlarged.predicted)
    )
    correlation = (actual * predicted).mean() / (_size(actual) * _size(predicted))
    if correlation > SAME_STRUCTURE or _size(actual) < REAL_DETAIL * _size(imitated):
        return False
    unexplained = _size(actual) * math.sqrt(1 - correlation**2)
    return unexplained > BEYOND_NOISE * _size(imitated - predicted)


def _leads_at_one_scale(first: Sample, second: Sample, placement: Placement) -> Leads:
    drawn, covered = drawn_on(first.pixels, second.pixels, placement)
    inside = eroded(covered, 2)
    ours = grey(first.pixels)
    theirs = grey(drawn)
    if distance(ours, theirs, inside) < SAME_PIXELS:
        return Leads()
    if abs(ours[inside].mean() - theirs[inside].mean()) > RETONED:
        forwards = _retoned(first, second, placement)
        backwards = _retoned(second, first, inverse(placement))
        is_measurable = forwards.inside.any() and backwards.inside.any()
        lead = which_came_first(forwards.sign(), backwards.sign()) if is_measurable else 0
        return Leads(compression=RESAVED * lead, undecided=not lead)
    our_size, their_size = (_size(_fine_structure(each, inside, 2, 2)) for each in (ours, theirs))
    sharpness = our_size / their_size
    is_one_blurred = max(sharpness, 1 / sharpness) > BLURRED
    detail = math.copysign(SMALL_LEAD, sharpness - 1) if is_one_blurred else 0
    compression = math.log2(second.step / first.step)
    if compression > 0 and _is_resaved(first, second, placement):
        compression = -RESAVED
    elif compression < 0 and _is_resaved(second, first, inverse(placement)):
        compression = RESAVED
    return Leads(detail=detail, compression=compression)


def _retoned(target: Sample, source: Sample, placement: Placement) -> Prediction:
    """The source on the target's pixels, with the target's brightness and contrast."""
    drawn, covered = drawn_on(target.pixels, source.pixels, placement)
    actual = grey(target.pixels)
    given = grey(drawn)
    is_clipped = np.maximum(target.pixels, drawn).max(axis=2) >= NEARLY_WHITE
    inside = eroded(covered, 2) & ~is_clipped
    terms = np.stack([given, np.ones_like(given)], axis=-1).astype(np.float64)
    line = np.linalg.lstsq(terms[inside], actual[inside])[0]
    predicted = (terms @ line).round().clip(0, 255).astype(np.uint8)
    return Prediction(actual, predicted, inside, target.table)


def _is_resaved(copy: Sample, source: Sample, placement: Placement) -> bool:
    """Whether saving `source` as the copy was saved gives the copy.

    Its higher quality then brought no detail back, and `source` is the earlier generation.
    """
    drawn, covered = drawn_on(copy.pixels, source.pixels, placement)
    inside = eroded(covered, 8)
    ours = grey(copy.pixels)
    theirs = grey(drawn)
    left = distance(ours, _compressed(theirs, copy), inside)
    return left < UNEXPLAINED * distance(ours, theirs, inside)


def _compressed(picture: Pixels, like: Sample) -> Pixels:
    """A grey picture, with the artefacts that the sample's format would give it."""
    if like.table:
        return as_jpeg(picture, like.table)
    if like.media_type == "image/gif":
        return np.asarray(picture // like.step * like.step, np.uint8)
    if like.step == FINEST_STEP:
        return picture
    out = io.BytesIO()
    Image.fromarray(picture).save(out, "WEBP", quality=USUAL_QUALITY, method=0)
    return np.asarray(Image.open(out).convert("L"))


def _fine_structure(picture: Pixels, inside: Mask, across: float, down: float) -> Floats:
    """What the pixels `inside` would lose if the picture were reduced by these factors."""
    values = (picture - picture[inside].mean()).astype(np.float32)
    height, width = (2 * (side // 2) for side in values.shape)
    if not height or not width:
        return np.zeros(1, np.float32)
    spectrum = cv2.dct(values[:height, :width])
    spectrum[: round(height / down), : round(width / across)] = 0
    return np.asarray(cv2.idct(spectrum)[inside[:height, :width]], np.float32)


def _size(values: Floats) -> float:
    """The root mean square, kept above 0 so that it can divide."""
    return float(np.sqrt(np.square(values).sum() / max(1, len(values)))) + 0.05
