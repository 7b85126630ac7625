"""Larger pictures that hold a photo: a cluttered table, a printed page and a screenshot.

Everything around the photo is drawn from the random generator. A background taken from the
collection would be a right answer itself.
"""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

Rectangle = tuple[int, int, int, int]  # left, top, right, bottom

CAMERA_SIZE = (1440, 1080)
PAGE_SIZE = (1240, 1754)  # A4 at 150 dots an inch
SCREEN_SIZE = (1600, 1000)
CLUTTER_SHAPES = 1500
CLUTTER_LABELS = 12
# Letters in about their English proportions, with enough spaces to make words of them.
LETTERS = list("eeeeeetttttaaaaooooiiiinnnnssshhhrrrddllcumwfgypbvk" + " " * 11)


def on_clutter(photo: Image.Image, width_share: float, rng: Generator) -> Image.Image:
    """The photo, tilted by 3 to 12 degrees, at `width_share` of a camera frame's width."""
    frame = _clutter(rng)
    tilt = rng.uniform(3, 12) * rng.choice([-1, 1])
    fitted = _fitted(photo, width_share * frame.width, 0.7 * frame.height)
    tilted = fitted.convert("RGBA").rotate(tilt, Image.Resampling.BICUBIC, expand=True)
    left, top, _, _ = _place(tilted, (0, 0, *frame.size), rng)
    frame.paste(tilted, (left, top), tilted)
    return frame.filter(ImageFilter.GaussianBlur(0.6))  # a lens is never quite sharp


def on_page(photo: Image.Image, width_share: float, rng: Generator) -> Image.Image:
    """The photo on a page that is otherwise full of text."""
    page = Image.new("RGB", PAGE_SIZE, (246, 243, 235))
    _write(page, (100, 90, page.width - 100, 170), 48, rng)
    body = (100, 190, page.width - 100, page.height - 100)
    _write(page, body, 22, rng)
    fitted = _fitted(photo, width_share * page.width, 0.5 * page.height)
    _paste_with_margin(page, fitted, _place(fitted, body, rng))
    return page


def in_screenshot(photo: Image.Image, width_share: float, rng: Generator) -> Image.Image:
    """The photo in a browser's window, with tabs, a menu and text."""
    screen = Image.new("RGB", SCREEN_SIZE, "white")
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 0, screen.width, 90), (222, 225, 230))
    for left in range(10, 1100, 220):
        draw.rounded_rectangle((left, 8, left + 210, 40), 8, (245, 246, 248))
        _write(screen, (left + 12, 14, left + 200, 40), 15, rng)
    draw.rounded_rectangle((120, 50, screen.width - 120, 82), 16, "white")
    _write(screen, (140, 56, 700, 82), 16, rng)
    draw.rectangle((0, 90, screen.width, 150), _colour(rng))
    draw.rectangle((0, 150, 280, screen.height), (240, 242, 245))
    for top in range(180, screen.height - 50, 52):
        draw.ellipse((20, top, 50, top + 30), _colour(rng))
        _write(screen, (64, top + 4, 260, top + 34), 18, rng)
    body = (320, 180, screen.width - 40, screen.height - 30)
    _write(screen, body, 18, rng)
    fitted = _fitted(photo, width_share * screen.width, 0.7 * screen.height)
    _paste_with_margin(screen, fitted, _place(fitted, body, rng))
    return screen


def _clutter(rng: Generator) -> Image.Image:
    """Overlapping shapes of every size and some labels, which give corners all over the frame."""
    frame = Image.new("RGB", CAMERA_SIZE, _colour(rng))
    draw = ImageDraw.Draw(frame)
    # Many small shapes and few large ones, as in photos. The large ones lie underneath.
    radii = np.sort(10 + 14 * rng.pareto(1.3, CLUTTER_SHAPES).clip(max=25))[::-1]
    for radius in radii:
        centre = rng.random(2) * frame.size
        if rng.random() < 0.3:
            half_axes = radius * rng.uniform(0.4, 1, 2)
            draw.ellipse([*(centre - half_axes), *(centre + half_axes)], _colour(rng))
        else:
            corners = centre + rng.uniform(-radius, radius, (4, 2))
            draw.polygon(corners.ravel().tolist(), _colour(rng))
    for _ in range(CLUTTER_LABELS):
        left, top = (rng.random(2) * frame.size).astype(int).tolist()
        _write(frame, (left, top, left + 220, top + 70), int(rng.integers(18, 44)), rng)
    return frame


def _write(image: Image.Image, area: Rectangle, size: int, rng: Generator) -> None:
    """Fill an area with lines of made-up words, in letters `size` pixels high."""
    left, top, right, bottom = area
    font = ImageFont.load_default(size)
    line_height = round(1.35 * size)
    ink = Image.new("L", (right - left, bottom - top))
    draw = ImageDraw.Draw(ink)
    for y in range(0, ink.height - line_height + 1, line_height):
        letters = "".join(rng.choice(LETTERS, round(2.3 * ink.width / size)))
        draw.text((0, y), " ".join(letters.split()).capitalize(), 255, font)
    image.paste((25, 25, 25), (left, top), ink)


def _fitted(photo: Image.Image, width: float, height: float) -> Image.Image:
    scale = min(width / photo.width, height / photo.height)
    size = max(1, round(photo.width * scale)), max(1, round(photo.height * scale))
    return photo.resize(size, Image.Resampling.LANCZOS)


def _place(photo: Image.Image, area: Rectangle, rng: Generator) -> Rectangle:
    """A random position for the photo that is wholly inside the area."""
    left = int(rng.integers(area[0], area[2] - photo.width + 1))
    top = int(rng.integers(area[1], area[3] - photo.height + 1))
    return left, top, left + photo.width, top + photo.height


def _paste_with_margin(sheet: Image.Image, photo: Image.Image, at: Rectangle) -> None:
    """The margin has the colour of the sheet's last pixel, and keeps the text off the photo."""
    margin = 18
    paper = sheet.getpixel((sheet.width - 1, sheet.height - 1))
    assert isinstance(paper, tuple)
    sheet.paste(ImageOps.expand(photo, margin, paper), (at[0] - margin, at[1] - margin))


def _colour(rng: Generator) -> tuple[int, ...]:
    """Any brightness, and as muted as most things in a room."""
    channels = rng.uniform(20, 235) + rng.normal(0, 32, 3)
    return tuple(channels.clip(0, 255).astype(int).tolist())
