"""A stored image's local features, as the bytes that the store keeps.

They are the quantiser's fingerprint, and then 15 bytes a point, little-endian: seven for its
cell, position, scale and angle, and eight for its signature.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from model.features.local import LocalFeatures, Size, View, extract, pixels_of
from model.features.quantiser import HALF_BITS, Cells, Signatures, shipped
from model.imaging import Decoder

# Two rows of 540 points just fit one of SQLite's 16 kB pages.
STORED_VIEW = View(area=480 * 360, points=540)
DECODE_SIDE = 360
LONGEST_ASPECT = 2.5  # of one picture
MOST_PICTURES = 6

POINT_BYTES = 15
# The first bit and the number of bits of each field.
_FIELDS = {
    "cell": (0, 2 * HALF_BITS),
    "x": (20, 11),  # as a share of the width
    "y": (31, 11),
    "scale": (42, 7),
    "angle": (49, 7),
}
SCALE_STEPS = 12  # in an octave
FINEST_SCALE = 2.0**-12  # sigma over the square root of the picture's area


@dataclass(frozen=True)
class Codes:
    """The packed points of one image, or of several end to end."""

    words: NDArray[np.uint64]  # (N,), holding the fields
    signatures: Signatures  # (N,)

    @classmethod
    def of(cls, features: LocalFeatures) -> Self:
        cells, signatures = shipped().encode(features.descriptors)
        x, y, sigma, angle = features.frames.T
        values = {
            "cell": cells,
            "x": x / features.size[0] * _steps("x"),
            "y": y / features.size[1] * _steps("y"),
            "scale": SCALE_STEPS * np.log2(sigma / _finest_sigma(features.size)),
            "angle": angle / (2 * np.pi) % 1 * _steps("angle"),
        }
        words = np.zeros(len(features), np.uint64)
        for name, (first, _) in _FIELDS.items():
            words |= values[name].clip(0, _steps(name) - 1).astype(np.uint64) << first
        return cls(words, signatures)

    @classmethod
    def from_points(cls, data: bytes) -> Self:
        points = np.frombuffer(data, np.uint8).reshape(-1, POINT_BYTES)
        words = np.ascontiguousarray(points[:, :8]).view("<u8").ravel()
        return cls(words, np.ascontiguousarray(points[:, 7:]).view("<u8").ravel())

    def to_bytes(self) -> bytes:
        words = self.words.astype("<u8").view(np.uint8).reshape(-1, 8)
        signatures = self.signatures.astype("<u8").view(np.uint8).reshape(-1, 8)
        return shipped().fingerprint + np.hstack([words[:, :7], signatures]).tobytes()

    def field(self, name: str) -> Cells:
        return (self.words >> _FIELDS[name][0]).astype(np.uint32) & np.uint32(_steps(name) - 1)

    def features(self, size: Size) -> LocalFeatures:
        columns = [
            (self.field("x") + 0.5) / _steps("x") * size[0],
            (self.field("y") + 0.5) / _steps("y") * size[1],
            2 ** ((self.field("scale") + 0.5) / SCALE_STEPS) * _finest_sigma(size),
            (self.field("angle") + 0.5) / _steps("angle") * 2 * np.pi,
        ]
        descriptors = shipped().decode(self.field("cell"), self.signatures)
        return LocalFeatures(size, np.column_stack(columns).astype(np.float32), descriptors)


def stored_features(decoder: Decoder, data: bytes | Path, part: str = "") -> bytes:
    """From a picture file. Raises what the decoder raises."""
    picture = decoder.decode(data, DECODE_SIDE, part=part)
    size = (picture.width, picture.height)
    view = stored_view(size)
    return Codes.of(extract(pixels_of(picture, view.area), size, view)).to_bytes()


def stored_view(size: Size) -> View:
    """A strip or a panorama is several pictures in a row, and each needs its points."""
    pictures = min(max(max(size) / min(size) / LONGEST_ASPECT, 1), MOST_PICTURES)
    return View(round(STORED_VIEW.area * pictures), round(STORED_VIEW.points * pictures))


def points_of(row: bytes) -> bytes | None:
    """A stored row's points, or None if it is damaged or from another quantiser."""
    fingerprint = shipped().fingerprint
    points = row[len(fingerprint) :]
    return points if row.startswith(fingerprint) and len(points) % POINT_BYTES == 0 else None


def _steps(name: str) -> int:
    return 1 << _FIELDS[name][1]


def _finest_sigma(size: Size) -> float:
    return FINEST_SCALE * math.sqrt(size[0] * size[1])
