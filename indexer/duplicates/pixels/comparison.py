"""Whether two files are copies, by their originals, and which is the better one."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

import cv2
import numpy as np

from indexer.duplicates.pixels import overlay as overlays
from indexer.duplicates.pixels.descent import Sample, quantisation_table
from indexer.duplicates.pixels.detail import detail_leads
from indexer.duplicates.pixels.difference import differs_in_exact_pixels, worst_difference
from indexer.duplicates.pixels.extent import Surplus, surplus
from indexer.duplicates.pixels.overlay import Placement, grey, inverse, overlay, region
from indexer.duplicates.pixels.tones import LEAST_CONTRAST, is_grey, sampled
from indexer.duplicates.verdicts import Comparison, Leads, Verdict
from indexer.sources.base import FileData
from model.imaging import Box, Decoder, Picture, Pixels
from model.imaging.extras import Extra, Extras, read_extras
from model.lazy import lazy

MOST_PIXELS = 3_000_000  # an A4 page at 175 dpi
MOST_FRAMES = 1000  # longer animations and documents are copies only if their bytes are the same
MOST_SURPLUS = 1.5  # so a trimmed copy keeps at least 40% of the picture
LEAST_SHARED = 0.12  # of the coarser picture, margins included
GLANCE_PIXELS = 150_000
GLANCE_LIMIT = 2.0
COLOUR_BLEED = 14  # pixels over which JPEG spreads a frame's colour into the picture
OTHER_ALPHA = 48  # levels, between two blurred masks
FINER_SAMPLE_SIDE = 480  # pixels of the finer picture, in which the detail is measured
SAMPLE_SIDES = (48, 320)  # the least and the most that this may be in the coarser one


class Opened:
    """A file, and its first picture at the resolution of the comparison."""

    def __init__(self, decoder: Decoder, data: FileData, width: int, height: int) -> None:
        scale = min(1, math.sqrt(MOST_PIXELS / (width * height)))
        self.data = data
        self.picture = decoder.decode(data, math.ceil(scale * min(width, height)))
        self.pixels = _pixels(self.picture)
        self.side = int(min(self.pixels.shape[:2]))
        self._budget = decoder.budget

    @lazy
    def extras(self) -> Extras:
        return read_extras(self.data, self._budget)


def compare(decoder: Decoder, first: Opened, second: Opened, rough: Placement) -> Comparison:
    """`rough` is their placement as the thumbnails gave it."""
    placement = _agreeing_placement(first.pixels, second.pixels, rough)
    if placement is None or _has_edited_pixels(first.picture, second.picture, placement):
        return Comparison(Verdict.DIFFERENT)
    ours = surplus(first.pixels, second.pixels, placement)
    theirs = surplus(second.pixels, first.pixels, inverse(placement))
    pair = overlay(first.pixels, second.pixels, placement)
    inner = overlays.eroded(pair.shared, COLOUR_BLEED)
    is_framed = (ours.margin or theirs.margin) and inner.mean() >= LEAST_SHARED
    our_shared, their_shared = sampled(replace(pair, shared=inner) if is_framed else pair)
    if not _one_holds_the_other(ours, theirs, our_shared):
        return Comparison(Verdict.UNRELATED)
    if not _rest_agrees(decoder, first, second, placement):
        return Comparison(Verdict.DIFFERENT)
    leads = replace(
        _detail_leads(decoder, first, second, placement),
        extent=math.log2((1 + ours.scene) / (1 + theirs.scene)),
        colour=is_grey(their_shared) - is_grey(our_shared),
        margins=(theirs.margin > 0) - (ours.margin > 0),
    )
    only_first = _only_in(first.extras, second.extras, placement, leads)
    only_second = _only_in(second.extras, first.extras, inverse(placement), leads)
    return Comparison(Verdict.COPY, leads, only_first, only_second)


def _only_in(ours: Extras, theirs: Extras, placement: Placement, leads: Leads) -> tuple[str, ...]:
    found = {kind for kind, _ in ours.parts - theirs.parts}
    # Only the top 8 bits are compared. Of two deep files that agree in those, either one may have
    # been made from an 8-bit export of the other.
    is_unsettled = ours.bits > 8 and not (leads.detail or leads.extent)
    if ours.bits > theirs.bits or is_unsettled:
        found.add(Extra.BITS)
    if ours.alpha is not None and not _has_alpha(theirs.alpha, ours.alpha, placement):
        found.add(Extra.TRANSPARENCY)
    return tuple(kind.value for kind in Extra if kind in found)


def _has_alpha(theirs: Pixels | None, ours: Pixels, placement: Placement) -> bool:
    if theirs is None:
        return False
    if overlays.magnification(ours, theirs, placement) < 1:
        ours, theirs, placement = theirs, ours, inverse(placement)
    drawn, covered = overlays.drawn_on(ours, theirs, placement)
    gaps = cv2.GaussianBlur((ours.astype(np.float32) - drawn) * covered, (0, 0), 1)
    return bool(np.abs(gaps).max() <= OTHER_ALPHA)


def _has_edited_pixels(first: Picture, second: Picture, placement: Placement) -> bool:
    """A JPEG that is saved again may change in a few blocks only, so JPEGs are left out."""
    if "image/jpeg" in (first.media_type, second.media_type):
        return False
    return differs_in_exact_pixels(_pixels(first), _pixels(second), placement)


def _pixels(picture: Picture) -> Pixels:
    """In the picture's true proportions."""
    present = min(MOST_PIXELS, picture.image.width * picture.image.height)
    scale = math.sqrt(present / (picture.width * picture.height))
    size = max(1, round(scale * picture.width)), max(1, round(scale * picture.height))
    return np.asarray(picture.image if size == picture.image.size else picture.resized(size))


def _placements(first: Pixels, second: Pixels, rough: Placement) -> Iterator[Placement]:
    whole = overlays.snapped(first, second, rough)
    if whole is not None:
        yield whole
    precise = overlays.refined(first, second, rough, overlays.REFINING_PIXELS)
    yield precise if overlays.keeps_shape(first, second, precise) else rough


def _agreeing_placement(first: Pixels, second: Pixels, rough: Placement) -> Placement | None:
    """Large pictures get a glance first, which is enough for most pairs that differ."""
    scale = math.sqrt(3 * GLANCE_PIXELS / min(first.size, second.size))
    small = [overlays.scaled(each, scale) for each in (first, second)] if scale < 0.7 else None
    for placement in _placements(first, second, rough):
        if small and not _agree(small[0], small[1], placement, GLANCE_LIMIT):
            continue
        if _agree(first, second, placement):
            return placement
    return None


def _agree(first: Pixels, second: Pixels, placement: Placement, limit: float = 1) -> bool:
    pair = overlay(first, second, placement)
    return bool(pair.shared.mean() >= LEAST_SHARED and worst_difference(pair) <= limit)


def _one_holds_the_other(ours: Surplus, theirs: Surplus, shared: Pixels) -> bool:
    less, more = sorted([ours.scene, theirs.scene])
    # A blank picture is no trimmed copy of everything that has a blank part.
    is_blank = shared.std(axis=0).max() < LEAST_CONTRAST
    return less == 0 and more <= (0 if is_blank else MOST_SURPLUS)


def _rest_agrees(decoder: Decoder, first: Opened, second: Opened, placement: Placement) -> bool:
    """Every later page or frame, one for one."""
    rests = decoder.rest_of(first.data, first.side), decoder.rest_of(second.data, second.side)
    for count, (ours, theirs) in enumerate(zip_longest(*rests), start=2):
        if ours is None or theirs is None or count > MOST_FRAMES:
            return False
        if not _agree(_pixels(ours), _pixels(theirs), placement):
            return False
        if _has_edited_pixels(ours, theirs, placement):
            return False
    return True


def _detail_leads(decoder: Decoder, first: Opened, second: Opened, placement: Placement) -> Leads:
    """Measured at full resolution, where the picture is busiest."""
    areas = [each.picture.width * each.picture.height for each in (first, second)]
    coarser, finer = sorted([areas[0], areas[1] * abs(np.linalg.det(placement))])
    side = np.clip(FINER_SAMPLE_SIDE * math.sqrt(coarser / finer), *SAMPLE_SIDES)
    reach = side / 2 * math.sqrt(areas[0] / coarser)
    x, y = _busiest_spot(first.pixels, second.pixels, placement)
    across = reach / first.picture.width
    down = reach / first.picture.height
    corners = np.array([[x + i * across, y + j * down, 1] for i in (-1, 1) for j in (-1, 1)]).T
    ours, our_region = _sample(decoder, first, corners)
    theirs, their_region = _sample(decoder, second, placement @ corners)
    return detail_leads(ours, theirs, inverse(their_region) @ placement @ our_region)


def _busiest_spot(first: Pixels, second: Pixels, placement: Placement) -> tuple[float, float]:
    """In the first picture, from 0 to 1."""
    small = overlays.scaled(first, min(1, 256 / max(first.shape)))
    drawn, covered = overlays.drawn_on(small, second, placement)
    shared = overlays.eroded(overlays.without_frames(small, drawn, covered), 2)
    edges = np.abs(cv2.Laplacian(grey(small), cv2.CV_32F)) + 0.01
    _, _, _, (x, y) = cv2.minMaxLoc(cv2.blur(edges * shared, (31, 31)) * shared)
    return (x + 0.5) / small.shape[1], (y + 0.5) / small.shape[0]


def _sample(decoder: Decoder, file: Opened, corners: np.ndarray) -> tuple[Sample, Placement]:
    """The region around corners (3, 4), and where it is."""
    picture = file.picture
    size = np.array([picture.width, picture.height])
    # On JPEG's grid, so that compressing it again has the same effect.
    start = (corners[:2].min(axis=1) * size // 8 * 8).clip(0, size - 1)
    end = np.ceil(corners[:2].max(axis=1) * size).clip(start + 1, size)
    box = Box(*start.tolist(), *end.tolist())
    is_whole = picture.image.size == (picture.width, picture.height)
    part = picture.crop(box) if is_whole else decoder.decode(file.data, box=box)
    table = quantisation_table(file.data, picture.media_type)
    where = region(*(start / size), *((end - start) / size))
    return Sample(np.asarray(part.image), picture.media_type, table), where
