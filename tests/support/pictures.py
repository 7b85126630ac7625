"""Seeded synthetic pictures."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw


def drawing(seed, size=(320, 240), shapes=60):
    """Overlapping shapes in a palette of the seed's own, so each has corners and a look."""
    rng = np.random.default_rng(seed)
    palette = rng.integers(0, 256, (5, 3))
    image = Image.new("RGB", size, tuple(palette[0].tolist()))
    draw = ImageDraw.Draw(image)
    for _ in range(shapes):
        centre = rng.random(2) * size
        radius = rng.uniform(0.03, 0.16) * min(size)
        colour = tuple((palette[rng.integers(5)] * rng.uniform(0.4, 1)).astype(int).tolist())
        if rng.random() < 0.3:
            draw.ellipse([*(centre - radius / 2), *(centre + radius / 2)], colour)
        else:
            corners = centre + rng.uniform(-radius, radius, (3 + seed % 3, 2))
            draw.polygon([tuple(point) for point in corners], colour)
    return image


def encode(image, kind="JPEG", **options):
    out = io.BytesIO()
    image.save(out, kind, **({"quality": 92} if kind == "JPEG" else {}) | options)
    return out.getvalue()


@cache
def jpeg(seed):
    return encode(drawing(seed))


def write(root, files):
    """Write {path: seed or bytes} under `root`."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(jpeg(content) if isinstance(content, int) else content)
    return root


def view(seed, number):
    """One of several views of the same drawing."""
    return encode(drawing(seed).rotate(2 * number).crop((20 + 3 * number, 20, 300, 220)))


def difference(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()
