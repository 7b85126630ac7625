"""A picture's local features: RootSIFT (Arandjelović and Zisserman, 2012) and its colours."""

import io
import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from model.imaging import Picture

VERSION = 1  # of everything below; stored features of another version are made again
POINTS = 600
AREA = 480 * 360  # pixels that the detector sees, whatever the picture's size
DECODE_SIDE = 360
COLOUR_SIDE = 32

# SIFT has 4 x 4 cells of 8 directions. A mirror reverses the rows and the sense of rotation.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    size: tuple[int, int]  # of the upright picture
    points: Floats  # (N, 2), in its pixels
    angles: Floats  # (N,), radians
    sift: NDArray[np.uint8]  # (N, 128)
    colours: NDArray[np.uint8]  # the whole picture, (COLOUR_SIDE, COLOUR_SIDE, 3)
    is_mirrored: bool = False

    @cached_property
    def root_sift(self) -> Floats:
        values = self.sift.astype(np.float32)
        roots: Floats = np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1))
        return roots

    @cached_property
    def mirrored(self) -> "Features":
        """The features of the picture flipped left to right, without detecting them again."""
        points = np.stack([self.size[0] - self.points[:, 0], self.points[:, 1]], axis=1)
        return replace(
            self,
            points=points,
            angles=np.pi - self.angles,
            sift=self.sift[:, _MIRRORED],
            colours=self.colours[:, ::-1],
            is_mirrored=True,
        )

    def to_bytes(self) -> bytes:
        out = io.BytesIO()
        for part in ([VERSION, *self.size], self.points, self.angles, self.sift, self.colours):
            np.save(out, part)
        return out.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Features | None":
        file = io.BytesIO(data)
        version, width, height = np.load(file).tolist()
        if version != VERSION:
            return None
        return cls((width, height), np.load(file), np.load(file), np.load(file), np.load(file))


def extract(picture: Picture) -> Features:
    scale = min(2.0, math.sqrt(AREA / (picture.width * picture.height)))
    size = [min(max(8, round(side * scale)), 4096) for side in (picture.width, picture.height)]
    grey = picture.image.convert("L").resize((size[0], size[1]), Image.Resampling.BICUBIC)
    # The low threshold keeps the strongest points of a dim or plain picture too.
    detector = cv2.SIFT.create(POINTS, 3, 0.01, 10, 1.6, cv2.CV_8U, enable_precise_upscale=True)
    keypoints, sift = detector.detectAndCompute(np.asarray(grey), None)
    points = np.array([point.pt for point in keypoints], np.float32).reshape(-1, 2) + 0.5
    points *= [picture.width / size[0], picture.height / size[1]]
    return Features(
        (picture.width, picture.height),
        points,
        np.deg2rad([point.angle for point in keypoints]).astype(np.float32),
        np.asarray(sift if keypoints else np.empty((0, 128)), np.uint8),
        picture.pixels(COLOUR_SIDE),
    )
