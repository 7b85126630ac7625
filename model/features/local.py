"""A picture's local features: keypoints, and a descriptor of the patch around each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from model.features.detector import detect
from model.features.foreground import foreground
from model.features.gradients import histograms
from model.features.nearest import Bytes, quantised
from model.features.projection import MIRROR_SIGNS
from model.features.pyramid import Floats, Pyramid, grey_of
from model.features.quantiser import shipped
from model.imaging import Picture, Pixels
from model.lazy import lazy

Size = tuple[int, int]  # width and height

MOST_ENLARGEMENT = 2.0
LONGEST_SIDE = 4096  # of what the detector sees
MARGIN = 0.04  # of the backdrop that is kept around a foreground


@dataclass(frozen=True)
class LocalFeatures:
    size: Size  # of the upright picture
    frames: Floats  # (N, 4): x, y and sigma in its pixels, and the angle in radians
    descriptors: Floats  # (N, DIMENSIONS), of unit length

    def __len__(self) -> int:
        return len(self.frames)

    @lazy
    def quantised(self) -> Bytes:
        return quantised(self.descriptors)

    def mirrored(self) -> "LocalFeatures":
        """The features of the picture flipped left to right, without detecting them again."""
        frames = self.frames * [-1, 1, 1, -1] + [self.size[0], 0, 0, np.pi]
        return LocalFeatures(self.size, frames.astype(np.float32), self.descriptors * MIRROR_SIGNS)


@dataclass(frozen=True)
class View:
    """How the detector is to see a picture."""

    area: int  # pixels
    points: int  # at most
    stretch: float = 1  # of the width against the height, which undoes a slanted viewpoint


def joined(parts: Sequence[LocalFeatures]) -> LocalFeatures:
    """The features of several views of one picture."""
    frames = np.concatenate([part.frames for part in parts])
    return LocalFeatures(parts[0].size, frames, np.concatenate([p.descriptors for p in parts]))


def pixels_of(picture: Picture, area: int) -> Pixels:
    """The picture in its true proportions, reduced if it is far larger than `area`."""
    present = picture.image.width * picture.image.height
    scale = math.sqrt(min(present, 3 * area) / (picture.width * picture.height))
    size = _scaled((picture.width, picture.height), scale, scale)
    return np.asarray(picture.image if size == picture.image.size else picture.resized(size))


def extract(pixels: Pixels, size: Size, view: View) -> LocalFeatures:
    """`pixels` (H, W, 3) shows a picture of `size`, perhaps reduced."""
    whole = np.array(pixels.shape[1::-1])
    outline = foreground(pixels)
    left, top = np.floor((outline.min(axis=0) - MARGIN).clip(0) * whole).astype(int)
    right, bottom = np.ceil((outline.max(axis=0) + MARGIN).clip(0, 1) * whole).astype(int)
    grey = grey_of(pixels[top:bottom, left:right])

    scale = min(MOST_ENLARGEMENT, math.sqrt(view.area / grey.size))
    widening = math.sqrt(view.stretch)
    seen = _scaled((right - left, bottom - top), scale * widening, scale / widening)
    pyramid = Pyramid(resample(grey, seen))
    frames = detect(pyramid, view.points)
    descriptors = shipped().projection(histograms(pyramid, frames))

    to_picture = np.array(size) / whole
    x_scale, y_scale = to_picture * [right - left, bottom - top] / seen
    x, y, sigma, angle = frames.T
    columns = [
        (x + 0.5) * x_scale + left * to_picture[0],
        (y + 0.5) * y_scale + top * to_picture[1],
        sigma * math.sqrt(x_scale * y_scale),
        np.arctan2(np.sin(angle) * y_scale, np.cos(angle) * x_scale),
    ]
    return LocalFeatures(size, np.column_stack(columns).astype(np.float32), descriptors)


def resample(pixels: Pixels, size: Size) -> Pixels:
    """Resize without aliasing. Halving first is much quicker than one step of any other factor."""
    while pixels.shape[1] >= 1.7 * size[0] and pixels.shape[0] >= 1.7 * size[1]:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = np.asarray(cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR), np.uint8)
    is_enlarged = size[0] > pixels.shape[1] and size[1] > pixels.shape[0]
    method = cv2.INTER_CUBIC if is_enlarged else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def _scaled(size: Size, across: float, down: float) -> Size:
    width = min(max(round(size[0] * across), 8), LONGEST_SIDE)
    height = min(max(round(size[1] * down), 8), LONGEST_SIDE)
    return width, height
