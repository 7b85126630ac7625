"""Snapshots against one catalogue shot for each product, all made from Caltech-101 photos.

A product is a cut-out by itself, a cut-out in three hues, or a print on shirts of three colours.
The catalogue shows it on white; the snapshot is tilted, on another photo, and in another light.
"""

import io
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image, ImageDraw

from benchmarks.common import arguments, row
from indexer.collection import Collection
from indexer.search.options import SearchOptions

SIDE, PRODUCTS = 448, 80  # of each kind
SHIRTS = "#b02a2a", "#2a4fa8", "#3c8a45", "#d0752a", "#808080", "#202020", "#e6d44a"


def cut_out(photo, rng):
    angles, radii = np.linspace(0, 2 * np.pi, 12, endpoint=False), rng.uniform(0.3, 0.48, 12)
    corners = SIDE * (0.5 + radii * [np.cos(angles), np.sin(angles)])
    shape = Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(shape).polygon(corners.T.ravel().tolist(), 255)
    return [Image.merge("RGBA", [*photo.resize(shape.size).split(), shape])]


def in_three_hues(photo, rng):
    *colours, shape = cut_out(photo, rng)[0].split()
    return [Image.merge("RGBA", [*colours[n:], *colours[:n], shape]) for n in range(3)]


def on_shirts(photo, rng):
    shirts = [Image.new("RGBA", (SIDE, SIDE)) for _ in range(3)]
    for shirt, colour in zip(shirts, rng.permutation(SHIRTS), strict=False):
        ImageDraw.Draw(shirt).rounded_rectangle((40, 30, SIDE - 40, SIDE - 30), 40, str(colour))
        shirt.paste(photo.resize((SIDE // 2, SIDE // 2)), (SIDE // 4, SIDE // 4))
    return shirts


def snapshot(product, room, rng):
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * SIDE
    turn = cv2.getRotationMatrix2D((SIDE / 2,) * 2, rng.uniform(-45, 45), rng.uniform(0.75, 1))
    moved = cv2.transform(corners[None], turn)[0] + rng.normal(0, 0.05 * SIDE, (4, 2))
    warp = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))
    tilted = Image.fromarray(cv2.warpPerspective(np.asarray(product), warp, product.size))
    corner = room.crop((0, 0, room.width // 4, room.height // 4)).resize(product.size)
    light = np.exp(rng.normal(-0.1, 0.2) + rng.normal(0, 0.07, 3))
    return encode(np.asarray(laid_on(corner, tilted)) * light)


def laid_on(background, product):
    return Image.alpha_composite(background.convert("RGBA"), product).convert("RGB")


def encode(pixels):
    out = io.BytesIO()
    Image.fromarray(np.asarray(pixels).clip(0, 255).astype(np.uint8)).save(out, "JPEG", quality=85)
    return out.getvalue()


def colourful_photos(folder, rng):
    for path in rng.permutation(sorted(folder.rglob("*.jpg"))):
        photo = Image.open(path).convert("RGB")
        if np.ptp(np.asarray(photo), axis=2).mean() > 30:
            yield photo


def stock(collection, folder):
    """Fills the catalogue, and gives (product, snapshot) pairs by kind. Colour 0 is right."""
    rng, white = np.random.default_rng(0), Image.new("RGB", (SIDE, SIDE), "white")
    photos, queries = colourful_photos(folder, rng), {}
    for kind in cut_out, in_three_hues, on_shirts:
        for number in range(PRODUCTS):
            name, variants = f"{kind.__name__}-{number}", kind(next(photos), rng)
            for colour in rng.permutation(len(variants)):
                collection.add(encode(laid_on(white, variants[colour])), f"{name}/{colour}")
            queries.setdefault(kind.__name__, []).append(
                (name, snapshot(variants[0], next(photos), rng))
            )
    return queries


def main():
    folder = arguments(__doc__).data / "caltech101"
    row("Kind", "Rerank", "The very product first", "It, in any colour")
    with TemporaryDirectory() as scratch, Collection(scratch) as collection:
        for kind, queries in stock(collection, folder).items():
            for rerank in False, True:
                options = SearchOptions(1, rerank=rerank)
                found = [(own, collection.search(q, options)[0].image.name) for own, q in queries]
                exact = np.mean([first == f"{own}/0" for own, first in found])
                near = np.mean([first.startswith(f"{own}/") for own, first in found])
                row(kind, "yes" if rerank else "no", f"{exact:.0%}", f"{near:.0%}")


if __name__ == "__main__":
    main()
