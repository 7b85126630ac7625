"""Made photos of made things: catalogue shots, snapshots, scenes and reproductions."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from tools.fitting import artwork, camera
from tools.fitting.artwork import Pack, Photos
from tools.fitting.camera import Matrix, Pixels, log_uniform


def blank(width: int, height: int, colour: artwork.Colour = (255, 255, 255)) -> Pixels:
    return np.full((height, width, 3), colour, np.uint8)


def clutter(photos: Photos, rng: Generator, width: int, height: int) -> Pixels:
    """Other things lying about."""
    canvas = np.asarray(cv2.resize(photos.pick(rng), (width, height)), np.uint8)
    for _ in range(rng.integers(0, 7)):
        photo = photos.pick(rng, 240)
        quad = camera.tilted(photo, rng, 40, 180) * rng.uniform(0.25, 0.6) * width
        camera.paste(canvas, photo, quad + rng.random(2) * (width, height))
    return canvas


def surface(photos: Photos, rng: Generator) -> Pixels:
    """A table or a carpet: one colour, with a grain."""
    grain = cv2.resize(photos.pick(rng, 100), (160, 160)).astype(np.float32)
    grain = np.tile(grain - cv2.GaussianBlur(grain, (0, 0), 6), (5, 5, 1))
    ground = 0.5 * np.array(artwork.colour(rng)) + 60
    return np.asarray((ground + grain * log_uniform(rng, 0.03, 0.6)).clip(0, 255), np.uint8)


def draw_pack(
    canvas: Pixels, pack: Pack, turned: Matrix, centre: Matrix, height: float, rng: Generator
) -> None:
    """A box whose front is `height` pixels high. Each face has its own light."""
    x = pack.front.shape[1] / pack.front.shape[0] / 2
    z = pack.side.shape[1] / pack.side.shape[0] / 2
    y = 0.5
    faces = [
        (pack.front, [(-x, -y, -z), (x, -y, -z), (x, y, -z), (-x, y, -z)]),
        (pack.side, [(x, -y, -z), (x, -y, z), (x, y, z), (x, y, -z)]),
        (pack.side, [(-x, -y, z), (-x, -y, -z), (-x, y, -z), (-x, y, z)]),
        (pack.top, [(-x, -y, z), (x, -y, z), (x, -y, -z), (-x, -y, -z)]),
    ]
    distance = rng.uniform(1.6, 4)
    for face, corners in faces:
        quad = camera.project(np.array(corners), turned, distance) * height + centre
        if cv2.contourArea(quad.astype(np.float32), oriented=True) > 20:
            light = rng.uniform(0.92, 1) if face is pack.front else rng.uniform(0.6, 1)
            camera.paste(canvas, np.asarray(cv2.convertScaleAbs(face, alpha=light)), quad)


def pack_on_white(pack: Pack, rng: Generator) -> Pixels:
    side = int(log_uniform(rng, 150, 500))
    canvas = blank(side, side)
    turned = camera.rotation(rng.uniform(-30, 30), rng.uniform(0, 10), 0)
    draw_pack(canvas, pack, turned, np.full(2, side / 2), 0.82 * side, rng)
    return canvas


def pack_in_a_shop(pack: Pack, shelved: list[Pack], photos: Photos, rng: Generator) -> Pixels:
    """Held up before a shelf of other packs."""
    side = int(log_uniform(rng, 300, 700))
    canvas = clutter(photos, rng, side, side)
    height = side * rng.uniform(0.2, 0.42)
    facing = camera.rotation(rng.uniform(-30, 30), rng.uniform(0, 30), rng.uniform(-15, 15))
    for other in shelved:
        start = rng.random(2) * side
        for place in range(rng.integers(1, 4)):
            draw_pack(
                canvas, other, facing, start + facing[:2, 0] * place * height / 1.9, height, rng
            )
    canvas = np.asarray(cv2.GaussianBlur(canvas, (0, 0), log_uniform(rng, 0.3, 2)), np.uint8)

    centre = side * rng.normal(0.5, 0.07, 2)
    height = side * rng.uniform(0.45, 0.8)
    turned = camera.rotation(rng.normal(0, 30), rng.normal(12, 20), rng.normal(0, 18))
    held = replace(pack, front=as_sold(pack.front, photos, rng))
    draw_pack(canvas, held, turned, centre, height, rng)
    if rng.random() < 0.7:
        thumb = centre + height * np.array([rng.choice([-0.3, 0.3]), rng.uniform(0, 0.35)])
        axes = (height * rng.uniform(0.12, 0.3), height * rng.uniform(0.3, 0.6))
        skin = (np.array([215, 160, 130]) * rng.uniform(0.4, 1.1)).tolist()
        cv2.ellipse(canvas, (thumb.tolist(), axes, rng.uniform(-40, 40)), skin, -1, cv2.LINE_AA)
    return camera.photographed(camera.bent(canvas, rng, 0.004), rng, rng.uniform(0.8, 1.4))


def lying_on(
    canvas: Pixels, picture: Pixels, rng: Generator, share: float, mask: Pixels | None = None
) -> Pixels:
    """`picture` at a slant, its longer side `share` of the canvas's width."""
    size = np.array(canvas.shape[1::-1])
    quad = camera.tilted(picture, rng, 42, rng.choice([20, 180])) * share * size[0]
    spread = max(0.05, 0.45 - share / 1.5)
    drawn = canvas.copy()
    camera.paste(drawn, picture, quad + size * (0.5 + rng.uniform(-spread, spread, 2)), mask)
    return drawn


def held_up(canvas: Pixels, picture: Pixels, rng: Generator) -> Pixels:
    """`picture` nearly facing the camera, and nearly filling the frame."""
    size = np.array(canvas.shape[1::-1])
    drawn = canvas.copy()
    quad = camera.tilted(picture, rng, 25, 15) * rng.uniform(0.55, 0.85) * size[1]
    camera.paste(drawn, picture, quad + size / 2)
    return drawn


def in_the_middle(
    backdrop: Pixels, picture: Pixels, mask: Pixels, share: float, rng: Generator
) -> Pixels:
    """A product as a studio places it: never twice quite the same."""
    size = np.array(backdrop.shape[1::-1])
    drawn = backdrop.copy()
    quad = camera.tilted(picture, rng, 20, 30) * share * size[0]
    camera.paste(drawn, picture, quad + size * rng.normal(0.5, 0.04, 2), mask)
    return drawn


def by_night(scene: Pixels, rng: Generator) -> Pixels:
    """Lit by a few lamps, with a dark sky. A camera then gives noise, blur and little colour."""
    values = scene / np.float32(255)
    brightness = cv2.GaussianBlur(values.mean(axis=2), (0, 0), 4)
    daylight = np.interp(brightness, (0.5, 0.8), (1, rng.uniform(0.05, 0.5)))
    lamps = np.exp(camera.smooth_field(rng, scene.shape, 6) * rng.uniform(0.5, 1.1) - 0.9)
    colour = rng.choice([0, 0.4]) * (values - values.mean(axis=2, keepdims=True))
    lit = (values.mean(axis=2, keepdims=True) + colour) * (daylight * lamps)[..., None]
    dark = np.asarray((lit * 255).clip(0, 255), np.uint8)
    for spot in rng.integers(0, scene.shape[1::-1], (rng.integers(0, 8), 2)).tolist():
        cv2.circle(dark, spot, int(rng.integers(2, 9)), (255, 250, 230), cv2.FILLED, cv2.LINE_AA)
    return camera.photographed(camera.bent(dark, rng, log_uniform(rng, 0.005, 0.03), 8), rng, 1.8)


def negative_of(photo: Pixels, rng: Generator) -> Pixels:
    """A scan of the film, which may have an orange base."""
    height, width = photo.shape[:2]
    window = (
        _window(photo, rng, width, height, rng.uniform(0.85, 1), 3) if rng.random() < 0.5 else photo
    )
    base = np.array([0.9, 0.55, 0.3]) if rng.random() < 0.5 else 1
    contrast = rng.uniform(0.4, 1)
    return np.asarray((255 - contrast * window) * base, np.uint8)


def solid_on(ground: Pixels, picture: Pixels, mask: Pixels, rng: Generator) -> Pixels:
    """A view of a rounded object, whose surface shifts from one view to the next."""
    table = _window(ground, rng, 480, 360, rng.uniform(0.55, 0.9), 180)
    shifted = camera.bent(picture, rng, log_uniform(rng, 0.004, 0.06), cells=6)
    return camera.photographed(
        lying_on(table, shifted, rng, rng.uniform(0.5, 0.85), mask), rng, 0.6
    )


def view_of_scene(scene: Pixels, rng: Generator) -> Pixels:
    """Part of a scene, from another spot and at another moment."""
    window = _window(scene, rng, 400, 300, rng.uniform(0.45, 0.95), 12)
    window = camera.bent(window, rng, log_uniform(rng, 0.002, 0.04), int(rng.integers(4, 16)))
    return camera.photographed(window, rng, 0.6)


def closer_view(scene: Pixels, rng: Generator) -> Pixels:
    """Part of a scene from a step away, in the same light."""
    return _window(scene, rng, scene.shape[1], scene.shape[0], rng.uniform(0.55, 0.8), 10)


def slanted_view(scene: Pixels, rng: Generator) -> Pixels:
    """Nearly all of a scene from a little to the side, in the same light and with more pixels."""
    width, height = (round(1.4 * side) for side in scene.shape[1::-1])
    return _window(scene, rng, width, height, rng.uniform(0.9, 1), 5)


def _window(
    pixels: Pixels, rng: Generator, width: int, height: int, share: float, roll: float
) -> Pixels:
    canvas = blank(width, height)
    size = np.array(pixels.shape[1::-1])
    centre = size * (0.5 + rng.uniform(-0.5, 0.5, 2) * (1 - share))
    quad = camera.tilted(canvas, rng, 25, roll) * share * size[0] + centre
    matrix = cv2.getPerspectiveTransform(quad.astype(np.float32), camera.corners(canvas))
    warped = cv2.warpPerspective(pixels, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
    return np.asarray(warped, np.uint8)


def as_sold(picture: Pixels, photos: Photos, rng: Generator) -> Pixels:
    """The thing itself is not quite its catalogue artwork: other inks, stickers and a gloss."""
    height, width = picture.shape[:2]
    printed = camera.bent(recoloured(picture, rng.normal(0, 8)), rng, 0.004).copy()
    for _ in range(rng.choice(4, p=[0.35, 0.35, 0.2, 0.1])):
        sticker = artwork.sticker(photos, rng)
        extent = rng.permutation([log_uniform(rng, 0.15, 1), log_uniform(rng, 0.06, 0.25)])
        corner = rng.choice([0, rng.random(), 1], 2) * (1 - extent)
        unit_square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        camera.paste(printed, sticker, (corner + extent * unit_square) * (width, height))
    values = camera.toned(printed, rng)
    if rng.random() < 0.6:
        mirrored = cv2.GaussianBlur(cv2.resize(photos.pick(rng, 64), (width, height)), (0, 0), 2)
        gloss = (camera.smooth_field(rng, picture.shape, 4) + 0.3).clip(0) * rng.uniform(0.05, 0.4)
        values += gloss[..., None] * (mirrored / np.float32(255) + 0.3)
    return np.asarray((values * 255).clip(0, 255), np.uint8)


def recoloured(picture: Pixels, degrees: float) -> Pixels:
    """The same thing in another colourway."""
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0].astype(int) + int(degrees / 2)) % 180
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.uint8)


def printed_on(cloth: artwork.Colour, picture: Pixels, share: float) -> Pixels:
    """A garment of one colour with a print, and white around it."""
    canvas = blank(400, 400)
    cv2.fillPoly(canvas, [np.array([[30, 40], [370, 40], [335, 380], [65, 380]])], cloth)
    corners = camera.corners(picture)
    camera.paste(canvas, picture, (corners - corners[2] / 2) / corners.max() * 400 * share + 200)
    return canvas
