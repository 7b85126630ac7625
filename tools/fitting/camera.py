"""What a hand-held camera does to a picture: perspective, light, blur, noise and compression."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # (H, W, 3), RGB
Matrix = NDArray[np.float64]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rotation(yaw: float, pitch: float, roll: float) -> Matrix:
    """From angles in degrees."""
    turned = np.eye(3)
    for axis, degrees in ((1, yaw), (0, pitch), (2, roll)):
        turned = cv2.Rodrigues(np.eye(3)[axis] * np.radians(degrees))[0] @ turned
    return turned


def project(points: Matrix, turned: Matrix, distance: float) -> Matrix:
    """Points (N, 3) around the origin as a camera sees them, (N, 2), at about their own size."""
    moved = points @ turned.T
    return np.asarray(moved[:, :2] * distance / (distance + moved[:, 2:]))


def corners(pixels: Pixels) -> NDArray[np.float32]:
    height, width = pixels.shape[:2]
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def tilted(pixels: Pixels, rng: Generator, tilt: float, roll: float) -> Matrix:
    """The corners (4, 2) of a flat picture seen at random angles, its longer side about 1."""
    flat = corners(pixels) - corners(pixels).mean(axis=0)
    points = np.column_stack([flat / max(pixels.shape[:2]), np.zeros(4)])
    turned = rotation(rng.uniform(-tilt, tilt), rng.uniform(-tilt, tilt), rng.uniform(-roll, roll))
    return project(points, turned, rng.uniform(1.5, 4))


def paste(canvas: Pixels, pixels: Pixels, quad: Matrix, mask: Pixels | None = None) -> None:
    """Draw `pixels` with its corners at `quad`, where `mask` (H, W) is not zero."""
    x, y, width, height = cv2.boundingRect(quad.astype(np.float32))
    region = canvas[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    if not region.size:
        return
    opaque = np.full(pixels.shape[:2], 255, np.uint8) if mask is None else mask
    layer = np.dstack([pixels, opaque])
    shrink = 1.3 * (cv2.contourArea(quad.astype(np.float32)) / opaque.size) ** 0.5
    if shrink < 1:
        layer = resized(layer, shrink)
    target = (quad - [max(x, 0), max(y, 0)]).astype(np.float32)
    matrix = cv2.getPerspectiveTransform(corners(layer), target)
    warped = cv2.warpPerspective(layer, matrix, (region.shape[1], region.shape[0]))
    alpha = warped[..., 3].astype(np.float32) / 255
    region[:] = cv2.blendLinear(np.ascontiguousarray(warped[..., :3]), region, alpha, 1 - alpha)


def resized(pixels: Pixels, scale: float) -> Pixels:
    size = [max(2, round(side * scale)) for side in pixels.shape[1::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


def smooth_field(rng: Generator, shape: tuple[int, ...], cells: int) -> NDArray[np.float32]:
    """Noise of about unit size that changes `cells` times across a picture."""
    coarse = rng.normal(size=(cells, cells)).astype(np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC))


def bent(pixels: Pixels, rng: Generator, amount: float, cells: int = 5) -> Pixels:
    """Shift regions by about `amount` of the picture, as a new viewpoint does to a deep scene."""
    y, x = np.indices(pixels.shape[:2], np.float32)
    x += smooth_field(rng, pixels.shape, cells) * amount * pixels.shape[1]
    y += smooth_field(rng, pixels.shape, cells) * amount * pixels.shape[0]
    return np.asarray(cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))


def photographed(pixels: Pixels, rng: Generator, harshness: float = 1) -> Pixels:
    """The same geometry in other light, through a poor lens."""
    gamma = np.float32(np.exp(rng.normal(0, 0.2 * harshness)))
    values = np.asarray((pixels / np.float32(255)) ** gamma, np.float32)
    grey = cv2.cvtColor(values, cv2.COLOR_RGB2GRAY)[..., None]
    values += (values - grey) * np.float32(rng.normal(-0.1, 0.15) * harshness)

    warmth = rng.normal(0.04, 0.1) * np.array([1, 0.2, -1.3])
    balance = warmth + rng.normal(0, 0.025, 3) + rng.normal(-0.15, 0.2)
    values *= np.exp(harshness * balance).astype(np.float32)
    values *= np.exp(smooth_field(rng, pixels.shape, 3) * 0.15 * harshness)[..., None]
    if rng.random() < 0.3 * harshness:  # glare
        values += (smooth_field(rng, pixels.shape, 5) - 0.7).clip(0)[..., None] * 0.35

    values = _blurred(values, rng, harshness)
    noise = rng.standard_normal(pixels.shape[:2], np.float32)[..., None]
    values += noise * np.float32(rng.uniform(0, 0.02) * harshness)
    return compressed((values * 255).clip(0, 255).astype(np.uint8), int(rng.integers(55, 95)))


def toned(pixels: Pixels, rng: Generator) -> NDArray[np.float32]:
    """From 0 to 1, with each channel on a curve of its own, as another printer gives it."""
    exponents = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.1, 3)).astype(np.float32)
    return np.asarray((pixels / np.float32(255)) ** exponents)


def _blurred(values: NDArray[np.float32], rng: Generator, harshness: float) -> NDArray[np.float32]:
    if rng.random() < 0.25 * harshness:  # a shaking hand
        reach = rng.integers(-4, 5, 2)
        kernel = np.zeros((9, 9), np.float32)
        cv2.line(kernel, (4 - reach).tolist(), (4 + reach).tolist(), 1)
        return np.asarray(cv2.filter2D(values, -1, kernel / kernel.sum()))
    return np.asarray(cv2.GaussianBlur(values, (0, 0), log_uniform(rng, 0.3, 0.4 + harshness)))


def encoded(pixels: Pixels, quality: int = 92) -> bytes:
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def compressed(pixels: Pixels, quality: int) -> Pixels:
    data = np.frombuffer(encoded(pixels, quality), np.uint8)
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
