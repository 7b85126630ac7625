"""The edited copies of the `transforms` protocol."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont, ImageOps

from indexer.evaluation.scenes import in_screenshot, on_clutter, on_page

# From a picture, an amount and a source of randomness to the edited picture.
Change = Callable[[Image.Image, float, Generator], Image.Image]
CAPTIONS = ("SUMMER SALE 50% OFF", "When you finally find it", "Archive copy 1987/42")


def _turn(image: Image.Image, degrees: float, _: Generator) -> Image.Image:
    return image.rotate(degrees, Image.Resampling.BICUBIC, expand=True)


def _turn_any(image: Image.Image, _: float, rng: Generator) -> Image.Image:
    return _turn(image, rng.uniform(0, 360), rng)


def _mirror(image: Image.Image, *_: object) -> Image.Image:
    return ImageOps.mirror(image)


def _crop(image: Image.Image, area: float, rng: Generator) -> Image.Image:
    width, height = (max(1, round(side * math.sqrt(area))) for side in image.size)
    x = int(rng.integers(image.width - width + 1))
    y = int(rng.integers(image.height - height + 1))
    return image.crop((x, y, x + width, y + height))


def _caption(image: Image.Image, share: float, rng: Generator) -> Image.Image:
    image = image.copy()
    band = share * image.height
    top = (image.height - band) * int(rng.integers(2))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, top, image.width, top + band), "white")
    font = ImageFont.load_default(max(4, min(0.6 * band, image.width / 13)))
    text = CAPTIONS[rng.integers(len(CAPTIONS))]
    draw.text((image.width / 2, top + band / 2), text, "black", font, anchor="mm")
    return image


def _shrink(image: Image.Image, scale: float, _: Generator) -> Image.Image:
    return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def _grey(image: Image.Image, *_: object) -> Image.Image:
    return ImageOps.grayscale(image).convert("RGB")


def _sepia(image: Image.Image, *_: object) -> Image.Image:
    return ImageOps.colorize(
        ImageOps.grayscale(image), (38, 22, 8), (255, 243, 214), (160, 120, 78)
    )


def _sepia_on_page(image: Image.Image, width_share: float, rng: Generator) -> Image.Image:
    return on_page(_sepia(image), width_share, rng)


def _keep(image: Image.Image, *_: object) -> Image.Image:
    return image


@dataclass(frozen=True)
class Edit:
    kind: str
    strength: str
    change: Change
    amount: float = 0
    quality: int = 90

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.strength}"

    def apply(self, image: Image.Image, rng: Generator) -> bytes:
        out = io.BytesIO()
        self.change(image, self.amount, rng).save(out, "JPEG", quality=self.quality)
        return out.getvalue()


# An edit's place in this list seeds its randomness, so a new one goes at the end.
EDITS = (
    Edit("turn", "10 degrees", _turn, 10),
    Edit("turn", "90 degrees", _turn, 90),
    Edit("turn", "any angle", _turn_any),
    Edit("mirror", "left to right", _mirror),
    Edit("crop", "2/3 of the area", _crop, 2 / 3),
    Edit("crop", "1/3 of the area", _crop, 1 / 3),
    Edit("caption", "over 15%", _caption, 0.15),
    Edit("caption", "over 30%", _caption, 0.3),
    Edit("recompress", "JPEG quality 40", _keep, quality=40),
    Edit("recompress", "JPEG quality 10", _keep, quality=10),
    Edit("shrink", "to 1/2", _shrink, 1 / 2),
    Edit("shrink", "to 1/4", _shrink, 1 / 4),
    Edit("small object", "1/3 of the width", on_clutter, 1 / 3),
    Edit("page", "in colour", on_page, 0.4),
    Edit("screenshot", "1/3 of the width", in_screenshot, 1 / 3),
    Edit("grey", "whole picture", _grey),
    Edit("sepia", "whole picture", _sepia),
    Edit("page", "in sepia", _sepia_on_page, 0.4),
)
# The reverse direction: the scene is stored, and the unchanged photo is the query.
STORED_SCENE = Edit("stored scene", "1/3 of the width", on_clutter, 1 / 3)
UNCHANGED = Edit("copy", "unchanged", _keep, quality=95)
