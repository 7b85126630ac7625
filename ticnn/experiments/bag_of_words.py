"""The SIFT baseline: a tf-idf histogram of visual words (Sivic and Zisserman, 2003)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from indexer.execution.threads import in_parallel
from indexer.search.kmeans import kmeans
from model.descriptor import Descriptors, describe
from model.imaging import Picture
from ticnn.types.errors import InvalidInput

Floats = NDArray[np.float32]

# The baseline has a detector of its own, so that tuning the search leaves its figures alone.
POINTS = 600
AREA = 480 * 360  # pixels that the detector sees
DECODE_SIDE = 360
CONTRAST_THRESHOLD = 0.01  # a quarter of OpenCV's, so that dim pictures have points too


def root_sift(picture: Picture) -> Floats:
    """RootSIFT descriptors (N, 128) of the strongest points."""
    scale = min(2.0, math.sqrt(AREA / (picture.width * picture.height)))
    width = min(max(8, round(picture.width * scale)), 4096)
    height = min(max(8, round(picture.height * scale)), 4096)
    grey = replace(picture, image=picture.image.convert("L"))
    pixels = np.asarray(grey.resized((width, height), Image.Resampling.BICUBIC))
    detector = cv2.SIFT.create(
        POINTS, 3, CONTRAST_THRESHOLD, 10, 1.6, cv2.CV_8U, enable_precise_upscale=True
    )
    keypoints, descriptors = detector.detectAndCompute(pixels, None)
    sift = np.asarray(descriptors if keypoints else np.empty((0, 128)), np.float32)
    roots: Floats = np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1))
    return roots


@dataclass(frozen=True)
class Vocabulary:
    words: Floats  # (W, 128)
    rarity: Floats  # (W,), the inverse document frequency

    @classmethod
    def learn(cls, photos: Sequence[Floats], words: int, seed: int) -> "Vocabulary":
        """From the points (N, 128) of each training photo."""
        points = np.concatenate(photos)
        if len(points) < words:
            raise InvalidInput(
                f"The training photos have {len(points)} SIFT points, too few for {words} words."
            )
        centroids = kmeans(points, words, rounds=8, seed=seed)
        document_frequency = sum(_counts(centroids, own) > 0 for own in photos)
        rarity = np.log((len(photos) + 2) / (document_frequency + 1), dtype=np.float32)
        return cls(centroids, rarity)

    def describe(self, pictures: Sequence[Picture]) -> Descriptors:
        """The root of each count keeps a repeated pattern from outweighing the rest."""
        counts = [_counts(self.words, points) for points in list(in_parallel(root_sift, pictures))]
        # `describe` takes the square root, so the rarity goes in squared.
        return describe(np.stack(counts) * self.rarity**2)


def _counts(words: Floats, points: Floats) -> NDArray[np.int64]:
    """How many of the points (N, 128) are nearest to each word, as (W,)."""
    nearest = (points @ words.T - (words**2).sum(axis=1) / 2).argmax(axis=1)
    return np.bincount(nearest, minlength=len(words))
