"""Drawn products and documents. Those of one family share a brand or a template."""

import colorsys
import string
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image, ImageDraw, ImageFont

from model.imaging import Decoder
from tools.fitting.camera import Pixels, log_uniform, resized

Colour = tuple[int, int, int]
Area = tuple[float, float, float, float]  # x0, y0, x1, y1, as shares of the face


class Photos:
    """A stock of photos to draw from."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self._decoder = Decoder()

    def pick(self, rng: Generator, side: int = 320) -> Pixels:
        return self.at(int(rng.integers(len(self.paths))), side)

    def at(self, number: int, side: int = 320) -> Pixels:
        """A photo, scaled so that its longer side is `side`."""
        pixels = np.asarray(self._decoder.decode(self.paths[number].read_bytes(), side).image)
        return resized(pixels, side / max(pixels.shape[:2]))


@dataclass(frozen=True)
class Pack:
    front: Pixels
    side: Pixels
    top: Pixels


def colour(rng: Generator, hue: float | None = None) -> Colour:
    hue = rng.random() if hue is None else hue + rng.normal(0, 0.07)
    red, green, blue = colorsys.hsv_to_rgb(hue % 1, rng.uniform(0.35, 1), rng.uniform(0.35, 1))
    return int(255 * red), int(255 * green), int(255 * blue)


def word(rng: Generator, shortest: int = 4, longest: int = 9) -> str:
    return "".join(rng.choice(list(string.ascii_lowercase), rng.integers(shortest, longest + 1)))


def sentence(rng: Generator, words: int) -> str:
    return " ".join(word(rng, 2, 8) for _ in range(words))


def pack(photos: Photos, family: int, variant: int, *, flat: bool = False) -> Pack:
    """A carton, or a cover if `flat`. Variants differ in name, and in colour or picture."""
    brand = default_rng([family, 0])
    own = default_rng([family, 1, variant])
    front, ground, accent, ink = _front(photos, family, variant, (brand, own), flat=flat)
    side = Image.new("RGB", (int(brand.uniform(110, 170)), 400), ground)
    _decorate(side, brand, accent)
    _emblem(side, photos, default_rng([family, 2]), (0.15, 0.05, 0.85, 0.2))
    _letter(side, "\n".join(sentence(own, 3) for _ in range(14)), (0.1, 0.3, 0.9, 0.8), ink, brand)
    top = Image.new("RGB", (front.width, side.width), ground)
    _inset(top, np.full((8, 8, 3), accent, np.uint8), (0.3, 0.25, 0.7, 0.75), is_round=True)
    return Pack(np.asarray(front), np.asarray(side), np.asarray(top))


def front_of(photos: Photos, family: int, variant: int, *, flat: bool) -> Pixels:
    """Only the front of that pack, which is quicker to draw."""
    generators = default_rng([family, 0]), default_rng([family, 1, variant])
    return np.asarray(_front(photos, family, variant, generators, flat=flat)[0])


def _front(
    photos: Photos,
    family: int,
    variant: int,
    generators: tuple[Generator, Generator],
    *,
    flat: bool,
) -> tuple[Image.Image, Colour, Colour, Colour]:
    """The front, and the colours of its ground, accent and ink."""
    brand, own = generators  # of what the variants share, and of what they do not
    colours = own if brand.random() < 0.75 else brand
    pictures = own if brand.random() < (0.5 if colours is own and not flat else 0.95) else brand
    picture_number = (int(brand.integers(100)) + 2 * variant * (pictures is own)) % len(
        photos.paths
    )
    size = (int(brand.uniform(270, 400) if flat else brand.uniform(150, 260)), 400)
    accent = colour(colours, hue=brand.random() + 0.3 * variant * (colours is own))
    ground = [(245, 243, 238), (25, 25, 25), colour(brand), accent][brand.choice(4, p=_GROUNDS)]
    ink = (30, 30, 40) if sum(ground) > 380 else (245, 245, 245)

    front = Image.new("RGB", size, ground)
    if flat:
        front.paste(Image.fromarray(photos.at(picture_number, 400)).resize(size))
    _decorate(front, brand, accent)
    logo, name, picture = _layout(brand)
    if brand.random() < 0.8:
        _inset(front, photos.at(picture_number - flat, 200), picture, is_round=brand.random() < 0.6)
    _emblem(front, photos, default_rng([family, 2]), logo)
    title = f"{word(own)}\n{word(brand)}" if brand.random() < 0.5 else word(own)
    _letter(front, title, name, accent if brand.random() < 0.4 and ground != accent else ink, brand)
    _letter(front, sentence(brand, 3), (0.1, 0.92, 0.9, 0.96), ink, brand)
    return front, ground, accent, ink


_GROUNDS = (0.45, 0.1, 0.2, 0.25)


def document(family: int, variant: int) -> Pixels:
    """A form or a page of text. Variants fill one template with other words."""
    template = default_rng([family, 3])
    own = default_rng([family, 4, variant])
    page = Image.new("RGB", (700, 990), "white")
    draw = ImageDraw.Draw(page)
    size = int(template.integers(10, 20))
    top = 60
    filled = log_uniform(template, 70, 500)
    is_form = template.random() < 0.7
    if is_form:
        shade = colour(template) if template.random() < 0.5 else (60, 60, 60)
        top = int(template.integers(110, 220))
        draw.rectangle((40, 30, int(template.integers(330, 660)), top - 20), shade)
        draw.text((60, 40), word(template).upper(), "white", _font(int(template.integers(25, 50))))
        for y in template.integers(top + 80, 950, template.integers(1, 5)).tolist():
            bottom = y + log_uniform(template, 2, 500)
            draw.rectangle(
                (40, y, 660, bottom), outline="black", width=int(template.integers(1, 4))
            )
    for y in range(
        top, top + int(own.uniform(0.7, 1.3) * filled) if is_form else 930, int(1.6 * size)
    ):
        writer = template if is_form and template.random() < 0.3 else own
        words = int(writer.integers(1, 6)) if is_form else 210 // size
        draw.text((55, y), sentence(writer, words), "black", _font(size))
    return np.asarray(page)


def label(photos: Photos, family: int, variant: int) -> Pixels:
    """A bottle's or a tin's label. Variants differ in a number, and some also in a word."""
    template = default_rng([family, 5])
    own = default_rng([family, 6, variant])
    paper = tuple(255 - (255 - value) // 4 for value in colour(template))
    face = Image.new("RGB", (int(template.integers(280, 380)), 400), paper)
    draw = ImageDraw.Draw(face)
    draw.rectangle((8, 8, face.width - 8, 392), outline=colour(template), width=3)
    _inset(
        face, photos.pick(template, 200), (0.2, 0.25, 0.8, 0.6), is_round=template.random() < 0.5
    )
    usual = word(template)
    number = template.integers(10, 2100) + variant * template.choice([1, 1, 10])
    lines = [
        (word(template).upper(), 45, int(template.integers(26, 42))),
        (sentence(template, 3), 80, 15),
        (
            (usual if own.random() < 0.75 else word(own)).title(),
            270,
            int(template.integers(16, 26)),
        ),
        (str(number), 310, int(template.integers(16, 34))),
        (sentence(template, 5), 352, 12),
        (sentence(template, 4), 370, 12),
    ]
    for text, y, size in lines:
        draw.text((face.width / 2, y), text, (30, 30, 30), _font(size), anchor="mm")
    return np.asarray(face)


def sticker(photos: Photos, rng: Generator) -> Pixels:
    """A price tag, a banner or a small picture."""
    if rng.random() < 0.3:
        return photos.pick(rng, 120)
    tag = Image.new("RGB", (160, 80), colour(rng) if rng.random() < 0.6 else (240, 240, 240))
    _letter(tag, sentence(rng, 2), (0.1, 0.2, 0.9, 0.8), (20, 20, 20), rng)
    return np.asarray(tag)


def blob(rng: Generator, shape: tuple[int, ...]) -> Pixels:
    """The mask (H, W) of an object with an irregular outline."""
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    waves = sum(rng.normal(0, 0.07) * np.cos(n * turns + rng.uniform(0, 7)) for n in range(2, 6))
    radii = np.clip(0.85 + waves, 0.4, 1)[:, None]
    outline = (1 + radii * np.column_stack([np.cos(turns), np.sin(turns)])) * shape[1::-1] / 2
    return np.asarray(cv2.fillPoly(np.zeros(shape[:2], np.uint8), [outline.astype(np.int32)], 255))


def _layout(brand: Generator) -> tuple[Area, Area, Area]:
    """Where the logo, the product's name and its picture go."""
    heights = brand.dirichlet([5, 4, 8]) * 0.86
    areas: list[Area] = [(0, 0, 0, 0)] * 3
    y = 0.04
    for part in (0, 1, 2) if brand.random() < 0.5 else (0, 2, 1):
        margin = brand.uniform(0.05, 0.25)
        areas[part] = (margin, y + 0.01, 1 - margin, y + heights[part] - 0.01)
        y += heights[part]
    return areas[0], areas[1], areas[2]


def _decorate(face: Image.Image, brand: Generator, accent: Colour) -> None:
    draw = ImageDraw.Draw(face)
    for _ in range(brand.integers(1, 5)):
        y = brand.uniform(-0.1, 1) * face.height
        xs = np.linspace(0, face.width, brand.integers(2, 12))
        edge = [(x, y + brand.normal(0, 6)) for x in xs.tolist()]
        depth = brand.uniform(0.02, 0.15) * face.height
        fill = accent if brand.random() < 0.7 else colour(brand)
        draw.polygon([*edge, (face.width, y + depth), (0, y + depth)], fill)


def _emblem(face: Image.Image, photos: Photos, brand: Generator, area: Area) -> None:
    badge = photos.pick(brand, 80) if brand.random() < 0.4 else np.full((8, 8, 3), colour(brand))
    _inset(face, badge.astype(np.uint8), area, is_round=brand.random() < 0.7)
    x0, y0, x1, y1 = area
    inner = (x0 + 0.04, 0.8 * y0 + 0.2 * y1, x1 - 0.04, 0.2 * y0 + 0.8 * y1)
    _letter(face, word(brand, 3, 7), inner, (250, 250, 250), brand)


def _inset(face: Image.Image, pixels: Pixels, area: Area, *, is_round: bool) -> None:
    corner, size = _place(face, area)
    mask = Image.new("L", size, 0 if is_round else 255)
    ImageDraw.Draw(mask).ellipse((0, 0, *size), 255)
    face.paste(Image.fromarray(pixels).resize(size), corner, mask)


def _letter(face: Image.Image, text: str, area: Area, ink: Colour, style: Generator) -> None:
    """One typeface stands for many, by its weight, case, slant and stretch."""
    text = [text, text.upper(), text.title()][style.integers(3)]
    stroke = int(style.integers(3))
    box = ImageDraw.Draw(face).textbbox((12, 4), text, _font(32), stroke_width=stroke)
    mask = Image.new("L", (int(box[2]) + 24, int(box[3]) + 4))
    ImageDraw.Draw(mask).text((12, 4), text, 255, _font(32), align="center", stroke_width=stroke)
    slant = 0.25 * (style.random() < 0.3) * min(1, 48 / mask.height)
    mask = mask.transform(mask.size, Image.Transform.AFFINE, (1, slant, -6, 0, 1, 0))
    corner, size = _place(face, area)
    face.paste(ink, corner, mask.crop(mask.getbbox()).resize(size))


def _place(face: Image.Image, area: Area) -> tuple[tuple[int, int], tuple[int, int]]:
    x0, y0, x1, y1 = (np.array(area) * (face.size * 2)).astype(int).tolist()
    return (x0, y0), (max(x1 - x0, 2), max(y1 - y0, 2))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
