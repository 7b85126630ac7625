"""Edits that leave a picture the same picture, and changes that make it another."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

FILTERS = [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR]
TURNS = [Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270]
WORDS = [
    "order",
    "total",
    "paid",
    "item",
    "due",
    "net",
    "tax",
    "date",
    "account",
    "supply",
    "office",
]


def saved(image, kind="JPEG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def _jpeg(image, rng):
    return saved(image, quality=int(rng.integers(70, 96)))


def _pick(options, rng):
    return options[rng.integers(len(options))]


def _scaled(image, rng):
    scale = _pick([0.35, 0.5, 0.6, 0.75, 0.9, 1.5, 2], rng)
    return image.resize([round(side * scale) for side in image.size], _pick(FILTERS, rng))


def _trimmed(image, rng):
    left, top, right, bottom = (rng.uniform(0, 0.12, 4) * (image.size * 2)).astype(int)
    return image.crop((left, top, image.width - right, image.height - bottom))


def _framed(image, rng):
    colour = _pick(["white", "black", "#d8c8a0"], rng)
    if rng.random() < 0.5:
        return ImageOps.expand(image, round(rng.uniform(0.02, 0.1) * max(image.size)), colour)
    side = max(image.size)
    return ImageOps.pad(
        image, (side, side) if min(image.size) < side else (side * 4 // 3, side), color=colour
    )


def _other_format(image, rng):
    kind = _pick(["PNG", "WEBP", "AVIF", "GIF", "TIFF"], rng)
    return saved(image, kind, **({"speed": 10} if kind == "AVIF" else {}))


PIXEL_EDITS = {
    "resized": _scaled,
    "turned": lambda image, rng: image.transpose(_pick(TURNS, rng)),
    "mirrored": lambda image, _: ImageOps.mirror(image),
    "trimmed": _trimmed,
    "framed": _framed,
    "grey": lambda image, _: image.convert("L").convert("RGB"),
    "brightened": lambda image, rng: ImageEnhance.Brightness(image).enhance(rng.uniform(0.8, 1.2)),
}
EDITS = (*PIXEL_EDITS, "recompressed", "other format", "two edits")


def copy_of(image, edit, rng):
    """A file that is a copy of `image` by one of `EDITS`."""
    if edit == "recompressed":
        return saved(image, quality=int(rng.integers(20, 70)))
    if edit == "other format":
        return _other_format(image, rng)
    for name in rng.choice(list(PIXEL_EDITS), 2, replace=False) if edit == "two edits" else [edit]:
        image = PIXEL_EDITS[name](image, rng)
    return _jpeg(image, rng)


def with_moved_part(image, rng):
    """A twelfth of each side comes from elsewhere, as when someone walks through a scene."""
    side = max(8, min(image.size) // 12)
    pixels = np.array(image)
    for _ in range(50):
        x, other_x = rng.integers(0, image.width - side, 2)
        y, other_y = rng.integers(0, image.height - side, 2)
        part = pixels[other_y : other_y + side, other_x : other_x + side].copy()
        if np.abs(part.astype(int) - pixels[y : y + side, x : x + side]).mean() > 25:
            break
    else:
        part = 255 - pixels[y : y + side, x : x + side]
    pixels[y : y + side, x : x + side] = part
    return Image.fromarray(pixels)


def letter(seed, amount, dpi=100):
    """A page of 10-point text that names an amount."""
    rng = np.random.default_rng(seed)
    page = Image.new("RGB", (round(8.27 * dpi), round(11.69 * dpi)), "white")
    font = ImageFont.load_default(10 * dpi / 72)
    lines = [" ".join(rng.choice(WORDS, 14)) for _ in range(rng.integers(8, 40))]
    lines[rng.integers(len(lines))] = f"{' '.join(rng.choice(WORDS, 5))} {amount} in all"
    ImageDraw.Draw(page).multiline_text(
        (dpi, dpi), "\n".join(lines), "black", font, spacing=dpi // 12
    )
    return page
