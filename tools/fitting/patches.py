"""Pairs of histograms that show the same spot in a picture and in a snapshot of it."""

import cv2
import numpy as np
from numpy.random import Generator

from model.features.detector import detect
from model.features.gradients import histograms
from model.features.pyramid import Floats, Pyramid, grey_of
from tools.fitting import artwork, camera
from tools.fitting.artwork import Photos

POINTS = 700
MOST_PAIRS = 100  # from one picture, so that easy pictures do not dominate

# How far two detections may differ and still be one spot.
SHIFT = 1.0  # sigmas
SCALE = 1.4
TURN = np.radians(28)


def matching_histograms(photos: Photos, rng: Generator) -> tuple[Floats, Floats]:
    """Two arrays (N, gradients.SIZE) whose rows correspond."""
    if rng.random() < 0.3:
        picture = artwork.pack(photos, int(rng.integers(1 << 30)), 0).front
    else:
        picture = photos.pick(rng, int(rng.integers(260, 380)))
    snapshot = np.asarray(cv2.resize(photos.pick(rng), (360, 360)), np.uint8)
    quad = camera.tilted(picture, rng, 52, 180) * rng.uniform(190, 460) + 180
    camera.paste(snapshot, picture, quad)
    snapshot = camera.photographed(snapshot, rng)
    homography = cv2.getPerspectiveTransform(camera.corners(picture), quad.astype(np.float32))

    first = Pyramid(grey_of(picture))
    second = Pyramid(grey_of(snapshot))
    ours = detect(first, POINTS)
    theirs = detect(second, POINTS)
    if not (len(ours) and len(theirs)):
        return histograms(first, ours[:0]), histograms(second, theirs[:0])
    pairs = rng.permutation(_same_spots(_moved(ours, homography), theirs))[:MOST_PAIRS]
    return histograms(first, ours[pairs[:, 0]]), histograms(second, theirs[pairs[:, 1]])


def _moved(frames: Floats, homography: np.ndarray) -> Floats:
    """Frames as a homography shows them. A gradient turns as the normal of its edge does."""
    forward = np.column_stack([np.cos(frames[:, 3]), np.sin(frames[:, 3])])
    along = forward[:, ::-1] * [-1, 1]
    points = np.stack([frames[:, :2], frames[:, :2] + forward, frames[:, :2] + along])
    centre, ahead, beside = cv2.perspectiveTransform(points.astype(np.float64), homography)
    ahead -= centre
    beside -= centre
    scale = np.sqrt(np.abs(ahead[:, 0] * beside[:, 1] - ahead[:, 1] * beside[:, 0]))
    angle = np.arctan2(-beside[:, 0], beside[:, 1])
    return np.column_stack([centre, frames[:, 2] * scale, angle]).astype(np.float32)


def _same_spots(ours: Floats, theirs: Floats) -> np.ndarray:
    """(N, 2) rows of each, one to one."""
    apart = np.hypot(ours[:, :1] - theirs[:, 0], ours[:, 1:2] - theirs[:, 1])
    rows, columns = np.nonzero(apart < SHIFT * ours[:, 2:3])
    is_alike = np.abs(np.log(ours[rows, 2] / theirs[columns, 2])) < np.log(SCALE)
    is_alike &= np.cos(ours[rows, 3] - theirs[columns, 3]) > np.cos(TURN)
    pairs = np.column_stack([rows, columns])[is_alike]
    for side in (0, 1):
        pairs = pairs[np.unique(pairs[:, side], return_index=True)[1]]
    return np.asarray(pairs)
