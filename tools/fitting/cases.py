"""Small made collections with queries whose right answers are known.

Each family is of one kind, and is made from a seed. Some of its queries show a thing that is
not stored, beside near twins that are.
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
from tools.fitting.camera import Pixels, encoded

OTHER = 0
IN_BACKGROUND = 1  # it is in the photo, but is not its subject
SAME_THING = 2
SAME_PHOTO = 3

# How often the thing in a query is stored. These set what a confidence means: a catalogue seldom
# lacks a product while it has its near twin.
STORED_SHARE = 0.8
STORED_BESIDE_TWINS = 0.97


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

    def maybe_store(self, pixels: Pixels, rng: Generator, *, has_twins: bool) -> list[str]:
        is_stored = rng.random() < (STORED_BESIDE_TWINS if has_twins else STORED_SHARE)
        return [self.store(pixels)] if is_stored else []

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
            names.append(family.maybe_store(shot, rng, has_twins=variants > 1))
    for subject in rng.integers(len(made), size=6).tolist():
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
            scenes.lying_on(table, sold, rng, rng.uniform(0.28, 0.75)), rng
        )
        query, stored = (cover, snapshot) if rng.random() < 0.25 else (snapshot, cover)
        family.ask(query, family.maybe_store(stored, rng, has_twins=is_series))
    return family


def solids(own: Photos, common: Photos, rng: Generator) -> Family:
    """Several views of each of some objects, which all lie on one table."""
    family = Family()
    ground = scenes.surface(common, rng)
    for number in range(3):
        picture = _perhaps_smooth(own.at(number), rng)
        mask = artwork.blob(rng, picture.shape)
        views = [scenes.solid_on(ground, picture, mask, rng) for _ in range(rng.integers(1, 5))]
        _ask_among(family, views, rng)
    return family


def places(own: Photos, common: Photos, rng: Generator) -> Family:
    family = Family()
    for number in range(2):
        scene = _perhaps_smooth(own.at(number, 480), rng)
        _ask_among(
            family, [scenes.view_of_scene(scene, rng) for _ in range(rng.integers(1, 5))], rng
        )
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
            family.maybe_store(garment, rng, has_twins=True),
        )
    return family


def documents(own: Photos, common: Photos, rng: Generator) -> Family:
    """Pages of one template, sought by a scan or a snapshot."""
    family = Family()
    template = int(rng.integers(1 << 30))
    for variant in range(4):
        page = artwork.document(template, variant)
        names = [family.store(page)] if variant < 2 else []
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
    for number in range(3):
        photo = np.asarray(cv2.resize(own.at(number, 480), (480, 360)), np.uint8)
        photo[-height:] = cv2.resize(banner, (480, height))
        family.ask(
            camera.resized(photo, rng.uniform(0.6, 1)), [family.store(photo)] if number else []
        )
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
    packs,
    copies,
    solids,
    colourways,
    places,
    documents,
    covers,
    watermarked,
    packs,
    copies,
    documents,
)


def family_of(own: Photos, common: Photos, seed: int, number: int) -> tuple[str, Family]:
    """A folder's name, and a family. `own` are photos that no other family shows."""
    kind = KINDS[number % len(KINDS)]
    return f"{kind.__name__}-{number}", kind(own, common, default_rng([seed, number]))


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
