"""Drawing flat objects and boxes in perspective, and keeping track of which is the subject."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageEnhance

Points = NDArray[np.float64]


@dataclass(frozen=True)
class Thing:
    """Its faces are RGBA. One without a `depth` is flat."""

    front: Image.Image
    side: Image.Image | None = None
    depth: float = 0.0  # as a share of the front's longer side


@dataclass(frozen=True)
class Pose:
    angles: tuple[float, float, float]  # yaw, pitch and roll, in degrees
    length: float  # of the front's longer side, in pixels
    centre: Points  # (2,), in pixels
    distance: float = 3.0  # of the camera, in lengths


class Canvas:
    """A picture, and a mask of the subject in it."""

    def __init__(self, background: Image.Image) -> None:
        self.image = background.copy()
        self.mask = Image.new("L", background.size)

    def draw(self, thing: Thing, pose: Pose, rng: Generator, *, is_subject: bool) -> None:
        turned = _rotation(*pose.angles)
        for face, corners in _faces(thing):
            moved = corners @ turned.T
            flat = moved[:, :2] * pose.distance / (pose.distance + moved[:, 2:])
            quad = flat * pose.length + pose.centre
            if _signed_area(quad) < 6:  # it faces away, or is too small to see
                continue
            light = 1 if face is thing.front else rng.uniform(0.55, 1)
            self._paste(face, quad, light, is_subject=is_subject)

    def _paste(self, face: Image.Image, quad: Points, light: float, *, is_subject: bool) -> None:
        low = np.floor(quad.min(axis=0)).clip(0).astype(int)
        size = np.minimum(np.ceil(quad.max(axis=0)), self.image.size).astype(int) - low
        if size.min() < 1:
            return
        # Reducing it first keeps fine print from aliasing.
        scale = 1.25 * math.sqrt(_signed_area(quad) / (face.width * face.height))
        if scale < 1:
            width, height = (max(2, round(scale * side)) for side in face.size)
            face = face.resize((width, height), Image.Resampling.BILINEAR)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * face.size
        drawn = face.transform(
            tuple(size.tolist()),
            Image.Transform.PERSPECTIVE,
            _homography(quad - low, corners),
            Image.Resampling.BILINEAR,
        )
        if light < 1:
            drawn = ImageEnhance.Brightness(drawn).enhance(light)
        corner = tuple(low.tolist())
        self.image.paste(drawn, corner, drawn)
        self.mask.paste(255 * is_subject, corner, drawn)


def _faces(thing: Thing) -> list[tuple[Image.Image, Points]]:
    """Each face with its corners (4, 3), clockwise from the top left as seen from outside."""
    x, y = np.array(thing.front.size) / max(thing.front.size) / 2
    z = thing.depth / 2
    faces = [(thing.front, [(-x, -y, -z), (x, -y, -z), (x, y, -z), (-x, y, -z)])]
    if thing.side is not None:
        faces += [
            (thing.side, [(x, -y, -z), (x, -y, z), (x, y, z), (x, y, -z)]),
            (thing.side, [(-x, -y, z), (-x, -y, -z), (-x, y, -z), (-x, y, z)]),
            (thing.side, [(-x, -y, z), (x, -y, z), (x, -y, -z), (-x, -y, -z)]),
        ]
    return [(face, np.array(corners)) for face, corners in faces]


def _rotation(yaw: float, pitch: float, roll: float) -> Points:
    radians = np.radians([yaw, pitch, roll])
    cos = np.cos(radians).tolist()
    sin = np.sin(radians).tolist()
    about_y = np.array([[cos[0], 0, sin[0]], [0, 1, 0], [-sin[0], 0, cos[0]]])
    about_x = np.array([[1, 0, 0], [0, cos[1], -sin[1]], [0, sin[1], cos[1]]])
    about_z = np.array([[cos[2], -sin[2], 0], [sin[2], cos[2], 0], [0, 0, 1]])
    return np.asarray(about_z @ about_x @ about_y)


def _signed_area(quad: Points) -> float:
    (across, down), (other_across, other_down) = quad[2] - quad[0], quad[3] - quad[1]
    return float(across * other_down - down * other_across) / 2


def _homography(source: Points, target: NDArray[np.int64]) -> list[float]:
    """The eight coefficients that take four points to four others, in Pillow's order."""
    rows = []
    for (x, y), (u, v) in zip(source.tolist(), target.tolist(), strict=True):
        rows.append([x, y, 1, 0, 0, 0, -u * x, -u * y])
        rows.append([0, 0, 0, x, y, 1, -v * x, -v * y])
    return list(np.linalg.solve(rows, target.ravel()))
