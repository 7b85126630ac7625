"""Whether two thumbnails show one picture, before and after an edit.

An edit may change the size, tones and colours, crop, turn or mirror the picture, and paint over a
part of it. So the two are laid on each other, and their fine detail is compared block by block.
Another photo of the same scene, or another page with the same layout, differs in that detail.
"""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Plane = NDArray[np.float32]  # (SIDE, SIDE) grey levels; NaN where there is no picture

SIDE = 192
BLOCK = 16
TEXTURED = 1.5  # grey levels: the standard deviation from which a block has detail to compare
STRONG = 8.0  # a block counts for more the more detail it has, up to this
CORRELATED = 0.6  # from which two blocks agree
AGREEING = 0.7  # the share of the blocks that must agree
FEWEST_BLOCKS = 4
PLAIN_DIFFERENCE = 10  # levels by which two pictures without detail may differ, on average
FEWEST_MATCHES = 8  # keypoints
TRIED = 3  # of the earlier pages that look most like a page


def is_same_picture(first: bytes, second: bytes) -> bool:
    if first == second:
        return True
    a = _opened(first)
    b = _opened(second)
    plane = _plane(a)
    if all(_strengths(each).sum() < FEWEST_BLOCKS * TEXTURED for each in (plane, _plane(b))):
        colours = [np.asarray(each.resize((16, 16)), np.float32) for each in (a, b)]
        return bool(np.abs(colours[0] - colours[1]).mean() < PLAIN_DIFFERENCE)
    turned = [b, *map(b.transpose, Image.Transpose)]
    if any(_agree(plane, _plane(each)) for each in turned):
        return True
    mirrored = b.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return any(_agree(*planes) for each in (b, mirrored) for planes in _aligned(a, each))


def pair_up(new: Sequence[bytes], old: Sequence[bytes]) -> dict[int, int]:
    """For each of the `new` thumbnails that shows one of the `old`, the position of that one."""
    if not new or not old:
        return {}
    scores = np.stack(list(map(_sketch, new))) @ np.stack(list(map(_sketch, old))).T
    proposed = [
        (float(row[column]), number, int(column))
        for number, row in enumerate(scores)
        for column in np.argsort(-row, kind="stable")[:TRIED]
    ]
    pairs: dict[int, int] = {}
    taken = set()
    for _, number, column in sorted(proposed, key=lambda proposal: -proposal[0]):
        is_free = number not in pairs and column not in taken
        if is_free and is_same_picture(new[number], old[column]):
            pairs[number] = column
            taken.add(column)
    return pairs


def _opened(thumbnail: bytes) -> Image.Image:
    return Image.open(io.BytesIO(thumbnail)).convert("RGB")


def _plane(picture: Image.Image) -> Plane:
    grey = picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return np.asarray(grey.filter(ImageFilter.GaussianBlur(0.7)), np.float32)


def _detail(plane: Plane) -> Plane:
    """(blocks, pixels). The mean of each row and column of a block is taken out.

    That removes gradients, frames and the stripes of lines of text, which many pictures share.
    """
    count = SIDE // BLOCK
    blocks = plane.reshape(count, BLOCK, count, BLOCK).swapaxes(1, 2)
    blocks = blocks - blocks.mean(axis=2, keepdims=True)
    blocks = blocks - blocks.mean(axis=3, keepdims=True)
    detail: Plane = np.nan_to_num(blocks.reshape(count * count, -1))
    return detail


def _strengths(plane: Plane) -> Plane:
    spread = _detail(plane).std(axis=1)
    return np.where(spread < TEXTURED, 0, np.minimum(spread, STRONG))


def _agree(first: Plane, second: Plane) -> bool:
    strengths = _strengths(first), _strengths(second)
    weights = np.minimum(*strengths)
    both = weights > 0
    if not both.any() or both.sum() < min(map(np.count_nonzero, strengths)) / 2:
        return False
    a = _detail(first)[both]
    b = _detail(second)[both]
    correlations = (a * b).mean(axis=1) / (a.std(axis=1) * b.std(axis=1))
    return bool(np.average(correlations > CORRELATED, weights=weights[both]) >= AGREEING)


def _sketch(thumbnail: bytes) -> Plane:
    detail = _detail(_plane(_opened(thumbnail))).reshape(-1, BLOCK, BLOCK)[:, ::2, ::2].ravel()
    return detail / max(float(np.linalg.norm(detail)), 1.0)


def _aligned(first: Image.Image, second: Image.Image) -> Iterator[tuple[Plane, Plane]]:
    """The two in the frame of the one that shows more, if their keypoints fit a crop or a turn."""
    import cv2  # slow to import, and most jobs never come here

    detector = cv2.SIFT.create(contrastThreshold=0.01)  # products on white have little contrast
    greys = [np.asarray(each.convert("L")) for each in (first, second)]
    found: list[Any] = [detector.detectAndCompute(grey, None) for grey in greys]
    if min(len(points) for points, _ in found) < FEWEST_MATCHES:
        return
    matches = cv2.BFMatcher(crossCheck=True).match(found[0][1], found[1][1])
    if len(matches) < FEWEST_MATCHES:
        return
    here = np.array([found[0][0][match.queryIdx].pt for match in matches])
    there = np.array([found[1][0][match.trainIdx].pt for match in matches])
    matrix, fits = cv2.estimateAffinePartial2D(there, here, ransacReprojThreshold=1.5)
    if matrix is None or fits.sum() < FEWEST_MATCHES:
        return
    frame, moved = greys
    if np.hypot(*matrix[0, :2]) > 1:
        moved, frame = greys
        matrix = cv2.invertAffineTransform(matrix)
    warped = cv2.warpAffine(moved, matrix, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(moved), matrix, frame.shape[::-1])
    inside = cv2.resize(covered, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST) > 0
    if inside.mean() > 0.1:
        planes = [_plane(Image.fromarray(each)) for each in (frame, warped)]
        yield np.where(inside, planes[0], np.nan), np.where(inside, planes[1], np.nan)
