"""Comparing two aligned pictures pixel by pixel.

Matched points only show that two pictures have something in common, such as a brand or a
template. What tells near twins apart is the rest: other words, another picture, other colours.
"""

import math
import threading
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from indexer.search.verify import outlines
from indexer.search.verify.colours import COLOUR_CELL, colour_gaps
from indexer.search.verify.geometry import Alignment, jacobian
from indexer.search.verify.pictures import Bitmap
from model.features.pyramid import Floats
from model.imaging import Pixels

CANVAS_AREA = 14_000  # pixels at most
FINE_AREA = 50_000  # the same, for copies
FEWEST_PIXELS = 64
CANVAS_SIDES = (24, 400)
WINDOW = (7, 7)  # over which patterns are correlated
FULL_TEXTURE = 0.3  # local contrast, relative to the region's, at which a spot counts fully
NOISE = 0.06  # the same, below which a pattern is noise
PARTS = (25, 25)  # pixels of a part that may disagree by itself, such as a word
EDGE = (13, 13)
OTHER_GROUND = 40  # grey levels, between the means of a part. Other print changes them less
LARGEST_COVER = 0.5  # the share of a picture that a caption may hide

_flows = threading.local()


@dataclass(frozen=True)
class Appearance:
    agreement: float = 0.0  # the mean correlation of the textured spots, up to 1
    worst_agreement: float = 0.0  # the same, in the part that agrees least
    agreeing_area: float = 0.0  # in pixels of the canvas
    colour_gap: float = 0.0  # the mean difference in colour that light cannot explain
    print_gap: float = 0.0  # the same, where the patterns agree
    colour_lost: float = 0.0  # 1 if only one of the two is grey or sepia
    pixels: int = 0  # that were compared. A small part of a thumbnail has too few to tell much


def compare(query: Bitmap, candidate: Bitmap, alignment: Alignment, region: Floats) -> Appearance:
    """`region` is the outline in the candidate that both show."""
    ours, theirs, inside = _aligned(query, candidate, alignment, region, CANVAS_AREA)
    if cv2.countNonZero(inside) < FEWEST_PIXELS:
        return Appearance()

    their_grey = _standardised(theirs, inside)
    ours = _followed(ours, _standardised(ours, inside), their_grey)
    correlation, texture = _correlate(_standardised(ours, inside), their_grey)
    texture *= inside
    agreeing = correlation * texture
    disagreeing = cv2.blur(texture - agreeing, PARTS) / (cv2.blur(texture, PARTS) + 0.12)
    return Appearance(
        float(agreeing.sum() / (texture.sum() + 1)),
        1 - float(disagreeing.max()),
        float(((correlation > 0.7) * texture).sum()),
        *colour_gaps(ours, theirs, inside, agreeing.clip(0) ** 2),
        pixels=round(min(outlines.area(region) * candidate.resolution**2, CANVAS_AREA)),
    )


def worst_difference(
    query: Bitmap, candidate: Bitmap, alignment: Alignment, region: Floats
) -> float:
    """For pictures that lie as copies do: 0 if every part has the same detail, and up to 1.

    Nothing needs bending, so they are compared at all the resolution that there is. Only other
    marks on the same ground count, as on a form. A part that a caption or a sticker covers does
    not: the picture beneath it is still the same one.
    """
    ours, theirs, inside = _aligned(query, candidate, alignment, region, FINE_AREA)
    # An object's edge differs with the ground that it stands on.
    inside = np.asarray(cv2.erode(inside, np.ones(EDGE, np.uint8), borderValue=0), np.uint8)
    if cv2.countNonZero(inside) < FEWEST_PIXELS:
        return 0.0
    uncovered = inside * ~_covered(ours, theirs, inside)
    if cv2.countNonZero(uncovered) < (1 - LARGEST_COVER) * cv2.countNonZero(inside):
        uncovered = inside  # it is another picture, which shares a watermark or a frame
    greys = _standardised(ours, uncovered), _standardised(theirs, uncovered)
    first, second = ((grey - cv2.blur(grey, WINDOW)) * uncovered for grey in greys)
    difference = cv2.blur((first - second) ** 2, PARTS)
    detail = cv2.blur(first**2 + second**2, PARTS)
    return min(float((difference / (detail + 2 * NOISE**2)).max()), 1)


def _covered(ours: Pixels, theirs: Pixels, inside: Pixels) -> NDArray[np.bool_]:
    """Where the two differ in their mean colour over a whole part, and the edge around that."""
    difference = cv2.blur(ours.astype(np.float32) - theirs, PARTS)
    light = np.median(difference[inside > 0][::16], axis=0)
    differs = np.abs(difference - light).max(axis=2) > OTHER_GROUND
    return np.asarray(cv2.dilate(differs.astype(np.uint8), np.ones(PARTS, np.uint8)), bool)


def _aligned(
    query: Bitmap, candidate: Bitmap, alignment: Alignment, region: Floats, area: int
) -> tuple[Pixels, Pixels, Pixels]:
    """Both pictures on a canvas of at most `area` pixels, and the mask of `region` on it."""
    low = region.min(axis=0)
    extent = np.maximum(region.max(axis=0) - low, 1)
    a, b, c, d = jacobian(alignment.homography, alignment.query_points)
    zoom = math.sqrt(abs(a * d - b * c))  # from the query to the candidate
    scale = min(candidate.resolution, query.resolution / zoom, (area / extent.prod()) ** 0.5)
    sides = (extent * scale / COLOUR_CELL).round() * COLOUR_CELL
    width, height = sides.clip(*CANVAS_SIDES).astype(int).tolist()
    across, down = np.array([width, height]) / extent
    to_canvas = np.array([[across, 0, -across * low[0]], [0, down, -down * low[1]], [0, 0, 1]])

    theirs = candidate.warped(to_canvas, (width, height), scale)
    ours = query.warped(to_canvas @ alignment.homography, (width, height), scale * zoom)
    inside = np.zeros((height, width), np.uint8)
    cv2.fillConvexPoly(inside, ((region - low) * [across, down]).astype(np.int32), 1)
    inner = cv2.erode(inside, np.ones((5, 5), np.uint8), borderValue=0)
    return ours, theirs, np.asarray(inner, np.uint8)


def _standardised(pixels: Pixels, inside: Pixels) -> Floats:
    """Grey, with a mean of 0 and a deviation of 1 inside the region."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    mean, deviation = (value.item() for value in cv2.meanStdDev(grey, mask=inside))
    values = (grey.astype(np.float32) - mean) / (deviation + 2)
    return np.asarray(cv2.GaussianBlur(values, (3, 3), 0.7), np.float32)


def _followed(ours: Pixels, our_grey: Floats, their_grey: Floats) -> Pixels:
    """Bend `ours` a little onto the other picture: few things are as flat as a homography."""
    if not hasattr(_flows, "solver"):
        _flows.solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        _flows.solver.setGradientDescentIterations(8)
    _flows.solver.setFinestScale(1)
    height, width = our_grey.shape
    # The solver needs a few patches along each side, at half this size.
    padding = (0, max(0, 64 - height), 0, max(0, 64 - width), cv2.BORDER_REPLICATE)
    first, second = (
        cv2.copyMakeBorder(cv2.convertScaleAbs(grey + 3.2, alpha=40), *padding)
        for grey in (their_grey, our_grey)
    )
    flow = cv2.blur(_flows.solver.calc(first, second, None)[:height, :width], (13, 13))
    flow[..., 0] += np.arange(width, dtype=np.float32)
    flow[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    bent = cv2.remap(ours, flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(bent, np.uint8)


def _correlate(ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """At each pixel, how alike the patterns around it are, and how much pattern there is."""
    our_mean = cv2.blur(ours, WINDOW)
    their_mean = cv2.blur(theirs, WINDOW)
    our_variance = np.abs(cv2.blur(ours * ours, WINDOW) - our_mean * our_mean)
    their_variance = np.abs(cv2.blur(theirs * theirs, WINDOW) - their_mean * their_mean)
    covariance = cv2.blur(ours * theirs, WINDOW) - our_mean * their_mean
    correlation = covariance / np.sqrt((our_variance + NOISE**2) * (their_variance + NOISE**2))
    texture = np.minimum(np.maximum(our_variance, their_variance) / FULL_TEXTURE**2, 1)
    return np.asarray(correlation, np.float32), texture
