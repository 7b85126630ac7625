"""A photo with the outline of each detected unit, and a legend of the counts below it."""

import colorsys
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ticnn.types.detections import Detection

LEAST_SIDE = 1200  # of the longer one. A small photo is enlarged, so that its numbers can be read
LEGEND_COLUMN = 400
LINE = 30
GOLDEN_ANGLE = 137.5  # between the hues of one object and the next, as on the page


def annotated(jpeg: bytes, size: tuple[int, int], objects: Sequence[Detection]) -> Image.Image:
    """`jpeg` shows a photo of `size`, perhaps reduced. Objects are numbered in their order."""
    with Image.open(io.BytesIO(jpeg)) as preview:
        zoom = max(LEAST_SIDE / max(preview.size), 1)
        photo = preview.resize((round(preview.width * zoom), round(preview.height * zoom)))
    pen = ImageDraw.Draw(photo)
    for number, found in enumerate(objects, start=1):
        for unit in found.units:
            corners = np.multiply(unit.outline, np.divide(photo.size, size))
            path = [*corners.ravel().tolist(), *corners[0].tolist()]
            pen.line(path, "black", width=6, joint="curve")
            pen.line(path, _colour(number), width=4, joint="curve")
            radius = np.clip(np.ptp(corners, axis=0).min() / 5, 9, 20)
            _badge(pen, number, corners.mean(axis=0).tolist(), float(radius))
    return _with_legend(photo, objects)


def _with_legend(photo: Image.Image, objects: Sequence[Detection]) -> Image.Image:
    columns = max(photo.width // LEGEND_COLUMN, 1)
    rows = math.ceil(len(objects) / columns)
    width = max(photo.width, LEGEND_COLUMN)
    sheet = Image.new("RGB", (width, photo.height + (rows + 1) * LINE * bool(rows)), "white")
    sheet.paste(photo)
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(18)
    for index, found in enumerate(objects):
        left = index // rows * width // columns
        middle = photo.height + (index % rows + 1) * LINE
        _badge(pen, index + 1, [left + 24, middle], 12)
        label = " ".join(found.label.split())[-100:]
        while font.getlength(label) > width // columns - 120:  # names differ at their ends
            label = f"…{label[2:]}"
        pen.text((left + 46, middle), f"{len(found.units)} x  {label}", "black", font, "lm")
    return sheet


def _badge(pen: ImageDraw.ImageDraw, number: int, middle: list[float], radius: float) -> None:
    x, y = middle
    pen.circle((x, y), radius, _colour(number), "black")
    pen.text((x, y), str(number), "black", ImageFont.load_default(1.2 * radius), "mm")


def _colour(number: int) -> tuple[int, ...]:
    shares = colorsys.hls_to_rgb(number * GOLDEN_ANGLE / 360 % 1, 0.68, 1)
    return tuple(round(255 * share) for share in shares)
