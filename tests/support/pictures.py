"""Seeded synthetic pictures."""

import io
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from model.imaging import Decoder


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


def slanted(image):
    """As from a little to the side."""
    width, height = image.size
    corners = np.array([[-0.1, -0.12], [-0.04, 1.1], [1.06, 1.02], [1.1, -0.02]]) * image.size
    quad = corners.ravel().tolist()
    return image.transform((width, height), Image.Transform.QUAD, quad, Image.Resampling.BICUBIC)


def difference(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def pixels(files, side):
    return np.stack([Decoder().decode(data, side).pixels(side) for data in files])


# How the pixels are stored under each EXIF orientation, from the standard's table.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def oriented(image, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(
        Image.fromarray(STORED[orientation](np.asarray(image))), kind, exif=exif.tobytes()
    )
