"""Small made collections with queries whose right answers are known.

Each family is of one kind, and is made from a seed.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image

from indexer.evaluation.edits import EDITS
from tools.fitting import artwork, camera, scenes
from tools.fitting.artwork import Photos
from tools.fitting.camera import Pixels, encoded, log_uniform

OTHER = 0
IN_BACKGROUND = 1  # it is in the photo, but is not its subject
SAME_THING = 2
SAME_PHOTO = 3


@dataclass(frozen=True)
class Query:
    grades: dict[str, int]  # by the name of a stored file of its family; all others are OTHER
    data: bytes = b""
    stored_name: str | None = None  # in place of `data`, for a search from a stored image


@dataclass
class Family:
    stored: dict[str, bytes] = field(default_factory=dict)
    queries: list[Query] = field(default_factory=list)

    def store(self, pixels: Pixels) -> str:
        name = f"{len(self.stored)}.jpg"
        self.stored[name] = encoded(pixels)
        return name

    def ask(self, pixels: Pixels, right: list[str], behind: list[str] | None = None) -> None:
        grades = dict.fromkeys(behind or (), IN_BACKGROUND) | dict.fromkeys(right, SAME_THING)
        self.queries.append(Query(grades, encoded(pixels)))


def packs(own: Photos, common: Photos, rng: Generator) -> Family:
    """A brand's cartons on white, and snapshots of them in a shop."""
    family = Family()
    made = []
    names = []
    for paths, variants in (own.paths[:8], 3), (own.paths[8:10], 1), (own.paths[10:], 1):
        brand = int(rng.integers(1 << 30))
        for variant in range(variants):
            made.append(artwork.pack(Photos(paths), brand, variant))
            shot = scenes.pack_on_white(made[-1], rng)
            names.append([family.store(shot)])
    for subject in rng.integers(len(made), size=5).tolist():
        shelved = rng.integers(len(made), size=rng.integers(0, 4)).tolist()
        snapshot = scenes.pack_in_a_shop(made[subject], [made[i] for i in shelved], common, rng)
        family.ask(snapshot, names[subject], [name for i in shelved for name in names[i]])
    return family


def covers(own: Photos, common: Photos, rng: Generator) -> Family:
    """Flat things among clutter, large or small. Some are stored that way and sought by a scan."""
    family = Family()
    series = int(rng.integers(1 << 30))
    is_series = rng.random() < 0.3
    for number in range(3):
        pictures = Photos(own.paths[4 * number : 4 * number + 4] if not is_series else own.paths)
        if is_series or rng.random() < 0.5:
            design = series if is_series else series + number
            cover = artwork.pack(pictures, design, number, flat=True).front
        else:
            cover = pictures.pick(rng)
        table = scenes.clutter(common, rng, 720, 540)
        sold = scenes.as_sold(cover, common, rng)
        snapshot = camera.photographed(
            scenes.lying_on(table, sold, rng, rng.uniform(0.22, 0.75)), rng
        )
        query, stored = (cover, snapshot) if rng.random() < 0.25 else (snapshot, cover)
        family.ask(query, [family.store(stored)])
    return family


def solids(own: Photos, common: Photos, rng: Generator) -> Family:
    """Several views of each of some objects, which all lie on one table."""
    family = Family()
    ground = scenes.surface(common, rng)
    for number in range(3):
        picture = _perhaps_smooth(own.at(number), rng)
        mask = artwork.blob(rng, picture.shape)
        views = [scenes.solid_on(ground, picture, mask, rng) for _ in range(rng.integers(2, 5))]
        _ask_among(family, views, rng)
    return family


def places(own: Photos, common: Photos, rng: Generator) -> Family:
    family = Family()
    for number in range(2):
        scene = _perhaps_smooth(own.at(number, 480), rng)
        _ask_among(
            family, [scenes.view_of_scene(scene, rng) for _ in range(rng.integers(2, 5))], rng
        )
    return family


def nights(own: Photos, common: Photos, rng: Generator) -> Family:
    """Scenes by day, sought in the dark, when little but their layout is left."""
    family = Family()
    for number in range(4):
        scene = own.at(number, 480)
        views = [scenes.view_of_scene(scene, rng) for _ in range(rng.integers(1, 3))]
        family.ask(
            scenes.by_night(scenes.view_of_scene(scene, rng), rng), [*map(family.store, views)]
        )
    return family


def labels(own: Photos, common: Photos, rng: Generator) -> Family:
    """Editions of one label, which differ in a number or a word."""
    family = Family()
    design = int(rng.integers(1 << 30))
    made = [artwork.label(own, design, variant) for variant in range(rng.integers(3, 7))]
    names = [family.store(label) for label in made]
    for label, name in zip(made[:3], names, strict=False):
        table = scenes.surface(common, rng)[:640, :520]
        curved = camera.bent(label, rng, log_uniform(rng, 0.0005, 0.004), cells=3)
        family.ask(camera.photographed(scenes.held_up(table, curved, rng), rng, 0.5), [name])
    return family


def backdrops(own: Photos, common: Photos, rng: Generator) -> Family:
    """A studio's products, all on one backdrop and with one watermark."""
    family = Family()
    backdrop = np.asarray(cv2.resize(scenes.surface(common, rng), (480, 480))[:360], np.uint8)
    if rng.random() < 0.6:
        backdrop = np.asarray(
            cv2.addWeighted(backdrop, 0.5, scenes.clutter(common, rng, 480, 360), 0.5, 0), np.uint8
        )
    watermark = cv2.resize(artwork.sticker(common, rng), (150, 50))
    share = rng.uniform(0.3, 0.6)

    def shot(picture: Pixels, mask: Pixels) -> Pixels:
        pixels = scenes.in_the_middle(backdrop, picture, mask, share, rng)
        pixels[-60:-10, -160:-10] = watermark
        return pixels

    for number in range(rng.integers(4, 8)):
        picture = _perhaps_smooth(own.at(number), rng)
        mask = artwork.blob(rng, picture.shape)
        name = family.store(shot(picture, mask))
        if number < 3:
            family.ask(shot(picture, mask), [name])
    return family


def reproductions(own: Photos, common: Photos, rng: Generator) -> Family:
    """A print sought by its negative, and a long strip sought by its panels."""
    family = Family()
    photo = own.at(0, 400)
    family.ask(scenes.negative_of(photo, rng), [family.store(photo)])
    panels = [
        cv2.resize(own.at(n), (300, 220)) for n in range(1, rng.integers(6, len(own.paths) + 1))
    ]
    strip = family.store(np.concatenate(panels, axis=rng.integers(2)))
    for panel in panels[:2]:
        family.ask(camera.resized(np.asarray(panel, np.uint8), rng.uniform(0.7, 1.3)), [strip])
    return family


def colourways(own: Photos, common: Photos, rng: Generator) -> Family:
    """One design in several colours: of the whole thing, or of the cloth around a print."""
    family = Family()
    picture = own.pick(rng)
    share = rng.uniform(0.35, 0.65)
    if rng.random() < 0.5:
        made = [scenes.printed_on(artwork.colour(rng), picture, share) for _ in range(3)]
    else:
        tinted = np.asarray(0.75 * picture + 0.25 * np.array(artwork.colour(rng)), np.uint8)
        garment = scenes.printed_on(artwork.colour(rng), tinted, 0.8)
        made = [scenes.recoloured(garment, 120 * turn + rng.uniform(0, 50)) for turn in range(3)]
    for garment in made:
        mask = (garment.min(axis=2) < 250).astype(np.uint8) * 255
        table = scenes.clutter(common, rng, 480, 480)
        snapshot = scenes.lying_on(table, camera.bent(garment, rng, 0.008), rng, 0.85, mask)
        family.ask(
            camera.photographed(snapshot, rng, 0.7),
            [family.store(garment)],
        )
    return family


def documents(own: Photos, common: Photos, rng: Generator) -> Family:
    """Pages of one template, sought by a scan or a snapshot."""
    family = Family()
    template = int(rng.integers(1 << 30))
    for variant in range(rng.integers(2, 4)):
        page = artwork.document(template, variant)
        names = [family.store(page)]
        if rng.random() < 0.4:
            table = scenes.clutter(common, rng, 720, 900)
            family.ask(
                camera.photographed(scenes.lying_on(table, page, rng, 1.05), rng, 0.5), names
            )
        else:
            family.ask(camera.resized(page, rng.choice([1, rng.uniform(0.6, 1.2)])), names)
    return family


def watermarked(own: Photos, common: Photos, rng: Generator) -> Family:
    """Different photos that carry one agency's banner."""
    family = Family()
    banner = np.hstack([cv2.resize(artwork.sticker(common, rng), (120, 60)) for _ in range(4)])
    height = int(rng.integers(30, 70))
    for number in range(rng.integers(2, 4)):
        photo = np.asarray(cv2.resize(own.at(number, 480), (480, 360)), np.uint8)
        photo[-height:] = cv2.resize(banner, (480, height))
        family.ask(camera.resized(photo, rng.uniform(0.6, 1)), [family.store(photo)])
    return family


def copies(own: Photos, common: Photos, rng: Generator) -> Family:
    """Edited and reproduced copies of a photo, which is stored beside other views of its scene."""
    family = Family()
    photo = _perhaps_smooth(own.pick(rng, 480), rng)
    grades = {family.store(photo): SAME_PHOTO}
    for _ in range(rng.integers(0, 3)):
        view = scenes.view_of_scene if rng.random() < 0.4 else scenes.closer_view
        grades[family.store(view(photo, rng))] = SAME_THING
    for edit in rng.integers(len(EDITS), size=2).tolist():
        family.queries.append(Query(grades, EDITS[edit].apply(Image.fromarray(photo), rng)))
    top, left = (rng.uniform(0, 0.22, 2) * photo.shape[:2]).astype(int).tolist()
    middle = photo[top : len(photo) - top, left : photo.shape[1] - left]
    if rng.random() < 0.6:  # framed much as the crop is, so the descriptor prefers it
        grades[family.store(scenes.slanted_view(middle, rng))] = SAME_THING
    family.queries.append(Query(grades, encoded(middle if rng.random() < 0.8 else photo)))
    return family


KINDS: tuple[Callable[[Photos, Photos, Generator], Family], ...] = (
    packs,
    solids,
    covers,
    places,
    nights,
    copies,
    labels,
    packs,
    colourways,
    backdrops,
    documents,
    covers,
    places,
    watermarked,
    packs,
    reproductions,
)


def family_of(own: Photos, common: Photos, seed: int, number: int) -> tuple[str, Family]:
    """The name of its kind, and a family. `own` are photos that no other family shows."""
    kind = KINDS[number % len(KINDS)]
    return kind.__name__, kind(own, common, default_rng([seed, number]))


def _ask_among(family: Family, views: list[Pixels], rng: Generator) -> None:
    """Search for one view, either from outside or as a stored image."""
    names = [family.store(view) for view in views[1:]]
    if rng.random() < 0.5:
        family.ask(views[0], names)
    else:
        grades = dict.fromkeys(names, SAME_THING)
        family.queries.append(Query(grades, stored_name=family.store(views[0])))


def _perhaps_smooth(picture: Pixels, rng: Generator) -> Pixels:
    """Some things have little texture."""
    if rng.random() < 0.7:
        return picture
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(2, 9)), np.uint8)
