"""Made views of an object: its catalogue shot, and snapshots of it among other things."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageFilter
from torch import Tensor

from model.training import cutouts
from model.training.augmentation import as_tensor, backdrop, log_uniform, random_lighting
from model.training.drawing import Canvas, Pose, Thing

ASPECTS = (4 / 3, 4 / 3, 3 / 4, 1, 16 / 9)  # of a camera's frame

# Gives some other photo of the batch, for the surroundings.
Others = Callable[[Generator], Image.Image]


@dataclass(frozen=True)
class View:
    pixels: Tensor  # (3, S, S), from 0 to 1
    mask: Tensor  # (1, S, S): 1 on the subject. NaN throughout where that is not known


def thing_from(photo: Image.Image, rng: Generator) -> Thing:
    """A cut-out if the photo has a white backdrop. Otherwise a print, a box or a rounded thing."""
    cut = cutouts.cut_out(photo)
    if cut is not None:
        return Thing(cut)
    if rng.random() < 0.4:
        photo = cutouts.random_part(photo, rng, 0.55)
    kind = rng.random()
    if kind < 0.2:
        return Thing(cutouts.rounded(photo, rng))
    if kind < 0.6:
        return Thing(photo.convert("RGBA"))
    side = cutouts.random_part(photo, rng, 0.15).transpose(Image.Transpose.ROTATE_90)
    plain = side.resize((1, 1)).resize(side.size)
    side = Image.blend(side, plain, rng.uniform(0, 0.8))
    return Thing(photo.convert("RGBA"), side.convert("RGBA"), rng.uniform(0.1, 0.4))


def catalogue_shot(thing: Thing, size: int, rng: Generator) -> View:
    """On white, or filling the frame as a scan does."""
    is_scan = thing.side is None and rng.random() < 0.7
    frame = np.array(thing.front.size) / max(thing.front.size) if is_scan else np.ones(2)
    width, height = np.maximum(frame * 1.2 * size, 2).astype(int).tolist()
    canvas = Canvas(Image.new("RGB", (width, height), "white"))
    angles = (rng.uniform(-30, 30), rng.uniform(0, 12), 0.0) if thing.side else (0.0, 0.0, 0.0)
    length = max(width, height) * (rng.uniform(1, 1.06) if is_scan else rng.uniform(0.72, 0.95))
    canvas.draw(thing, Pose(angles, length, _middle(canvas)), rng, is_subject=True)
    view = _finished(canvas, size, rng, harshness=0)
    return View(view.pixels, torch.ones_like(view.mask)) if is_scan else view


def among_clutter(thing: Thing, size: int, others: Others, rng: Generator) -> View:
    """Held up or put down somewhere, in other light."""
    frame = _frame(size, rng)
    if rng.random() < 0.7:
        behind = cutouts.random_part(others(rng), rng, 0.5)
    else:
        behind = backdrop(others(rng), rng)
    canvas = Canvas(behind.resize(frame, Image.Resampling.BILINEAR))
    for _ in range(rng.integers(0, 4)):
        _draw_row(canvas, thing_from(others(rng).reduce(2), rng), rng)
    if rng.random() < 0.4:
        canvas.image = canvas.image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.2)))

    roll = rng.normal(0, 14) if rng.random() < 0.75 else rng.uniform(-180, 180)
    angles = (rng.normal(0, 22), rng.normal(8 if thing.side else 0, 18), roll)
    length = math.sqrt(frame[0] * frame[1]) * rng.uniform(0.45, 0.95)
    centre = _middle(canvas) * rng.normal(1, 0.12, 2)
    pose = Pose(_facing(angles), length, centre, rng.uniform(1.5, 4))
    canvas.draw(_as_sold(thing, others, rng), pose, rng, is_subject=True)
    if rng.random() < 0.3:
        _draw_hand(canvas, pose, rng)
    return _finished(canvas, size, rng, harshness=2.2)


def on_table(thing: Thing, size: int, table: Image.Image, rng: Generator) -> View:
    """From any side above, close up. Other things are photographed on the same `table`."""
    frame = _frame(size, rng)
    turned = table.rotate(90 * int(rng.integers(4)))
    canvas = Canvas(cutouts.random_part(turned, rng, 0.6).resize(frame, Image.Resampling.BILINEAR))
    angles = (rng.normal(0, 25), rng.normal(0, 25), rng.uniform(-180, 180))
    length = math.sqrt(frame[0] * frame[1]) * rng.uniform(0.65, 1.2)
    pose = Pose(_facing(angles), length, _middle(canvas) * rng.normal(1, 0.1, 2))
    canvas.draw(thing, pose, rng, is_subject=True)
    return _finished(canvas, size, rng, harshness=1.2)


def _frame(size: int, rng: Generator) -> tuple[int, int]:
    stretch = math.sqrt(rng.choice(ASPECTS))
    return round(1.15 * size * stretch), round(1.15 * size / stretch)


def _middle(canvas: Canvas) -> np.ndarray:
    return np.array([canvas.image.width / 2, canvas.image.height / 2])


def _facing(angles: tuple[float, float, float]) -> tuple[float, float, float]:
    """The same angles, limited so that the front stays well in view."""
    yaw, pitch, roll = angles
    return min(max(yaw, -50), 50), min(max(pitch, -45), 45), roll


def _draw_row(canvas: Canvas, thing: Thing, rng: Generator) -> None:
    """One thing, or several as on a shelf, away from the middle."""
    length = min(canvas.image.size) * rng.uniform(0.25, 0.55)
    turn = rng.uniform(0, 2 * math.pi)
    centre = _middle(canvas) * (1 + rng.uniform(0.7, 1.2) * np.array([np.cos(turn), np.sin(turn)]))
    angles = (rng.normal(0, 20), rng.normal(10, 15), rng.normal(0, 25))
    step = length * thing.front.width / max(thing.front.size) * rng.choice([-1.05, 1.05])
    for place in range(rng.choice([1, 1, 2, 3])):
        pose = Pose(_facing(angles), length, centre + np.array([place * step, 0]))
        canvas.draw(thing, pose, rng, is_subject=False)


def _draw_hand(canvas: Canvas, held: Pose, rng: Generator) -> None:
    skin = (np.array([215, 160, 130]) * rng.uniform(0.4, 1.1)).astype(int)
    hand = Thing(cutouts.rounded(Image.new("RGB", (20, 44), tuple(skin.tolist())), rng))
    offset = np.array([rng.choice([-0.35, 0.35]), rng.uniform(0.05, 0.45)])
    length = held.length * rng.uniform(0.35, 0.8)
    pose = Pose((0, 0, rng.uniform(-60, 60)), length, held.centre + held.length * offset)
    canvas.draw(hand, pose, rng, is_subject=False)


def _as_sold(thing: Thing, others: Others, rng: Generator) -> Thing:
    """Not quite its artwork: lit otherwise than its surroundings, with a gloss or a sticker."""
    front = thing.front.convert("RGB")
    if rng.random() < 0.3:
        width, height = np.maximum(front.size * rng.uniform(0.08, [0.6, 0.2]), 1).astype(int)
        corner = (rng.random(2) * front.size - [width / 2, height / 2]).astype(int)
        front.paste(backdrop(others(rng), rng).resize((width, height)), tuple(corner.tolist()))
    if rng.random() < 0.5:
        reflection = others(rng).reduce(8).resize(front.size, Image.Resampling.BILINEAR)
        front = Image.blend(front, reflection, rng.uniform(0, 0.25))
    levels = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.06, (3, 1)))
    front = front.point((255 * rng.uniform(0.65, 1) * levels).astype(int).ravel().tolist())
    front.putalpha(thing.front.getchannel("A"))
    return Thing(front, thing.side, thing.depth)


def _finished(canvas: Canvas, size: int, rng: Generator, harshness: float) -> View:
    """Squeezed into a square, as the model sees every picture."""
    image = canvas.image.resize((size, size), Image.Resampling.BILINEAR)
    if harshness and rng.random() < 0.25:
        image = image.filter(ImageFilter.GaussianBlur(log_uniform(rng, 0.3, 0.9)))
    pixels = as_tensor(image)
    if harshness:
        pixels = random_lighting(pixels, rng, harshness)
    mask = canvas.mask.resize((size, size), Image.Resampling.NEAREST)
    return View(pixels, torch.from_numpy(np.array(mask))[None] / 255)
