"""Making an object of a photo: cut from its white backdrop, or taken as a flat print."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

WHITE = 247  # from this level on, in every channel, a pixel may be backdrop
WHITE_BORDER = 0.7  # the share of a catalogue shot's border that is backdrop, at least
SMALLEST_SIDE = 8
LONGEST_ASPECT = 8


def cut_out(photo: Image.Image) -> Image.Image | None:
    """The object of a shot on white, as RGBA. None for any other photo."""
    red, green, blue = np.moveaxis(np.asarray(photo), 2, 0)
    is_thing = np.minimum(np.minimum(red, green), blue) < WHITE
    border = np.concatenate([is_thing[0], is_thing[-1], is_thing[:, 0], is_thing[:, -1]])
    if 1 - border.mean() < WHITE_BORDER:
        return None
    # White parts of the object lie between its other parts, both across and down.
    mask = Image.fromarray(_spanned(is_thing) & _spanned(is_thing.T).T).convert("L")
    box = mask.getbbox()
    if box is None or min(box[2] - box[0], box[3] - box[1]) < SMALLEST_SIDE:
        return None
    return Image.merge("RGBA", (*photo.split(), mask)).crop(box)


def within_bounds(photo: Image.Image, side: int) -> Image.Image:
    """At most `side` pixels long. A strip is widened, so that every view of it has some area."""
    scale = min(1, side / max(photo.size))
    least = max(SMALLEST_SIDE, scale * max(photo.size) / LONGEST_ASPECT)
    width, height = (round(max(least, scale * length)) for length in photo.size)
    return photo.resize((width, height), Image.Resampling.BILINEAR)


def random_part(photo: Image.Image, rng: Generator, least: float) -> Image.Image:
    """A crop that has at least the share `least` of each side."""
    size = np.maximum(np.array(photo.size) * rng.uniform(least, 1, 2), 2)
    corner = rng.random(2) * (photo.size - size)
    left, top = corner.astype(int).tolist()
    return photo.crop((left, top, left + int(size[0]), top + int(size[1])))


def rounded(photo: Image.Image, rng: Generator) -> Image.Image:
    """The photo within an irregular outline, as RGBA."""
    turns = np.linspace(0, 2 * math.pi, 40, endpoint=False)
    radii = np.full(len(turns), 0.9)
    for waves in range(2, 6):
        radii += rng.normal(0, 0.08) * np.cos(waves * turns + rng.uniform(0, 2 * math.pi))
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    outline = (1 + radii.clip(0.4, 1)[:, None] * circle) * photo.size / 2
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=255)
    return Image.merge("RGBA", (*photo.split(), mask))


def _spanned(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Each row filled from its first true value to its last."""
    after_first = np.logical_or.accumulate(mask, axis=1)
    before_last = np.logical_or.accumulate(mask[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(after_first & before_last)
