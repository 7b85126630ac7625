"""A decoded picture, and the regions, sizes and thumbnails that are made from it."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from model.budget import MemoryBudget
from model.imaging.facts.values import Facts
from model.imaging.resizing import resize, resize_memory
from ticnn.types.errors import BadImage, InvalidInput, TicnnError, TooLarge

Pixels = NDArray[np.uint8]

THUMBNAIL_SIDE = 256


@dataclass(frozen=True)
class Box:
    """A region, in the pixels of the upright picture at full size."""

    x0: float
    y0: float
    x1: float
    y1: float

    def __post_init__(self) -> None:
        if not (0 <= self.x0 <= self.x1 - 1 < 1e9 and 0 <= self.y0 <= self.y1 - 1 < 1e9):
            raise InvalidInput("A box needs 0 <= x0 < x1 and 0 <= y0 < y1, in pixels.")

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    def within(self, width: float, height: float) -> "Box":
        """The part that lies in a picture of this size."""
        if self.x0 > width - 1 or self.y0 > height - 1:
            raise InvalidInput(f"The box lies outside the picture, which is {width} x {height}.")
        return Box(self.x0, self.y0, min(self.x1, width), min(self.y1, height))

    @classmethod
    def parse(cls, text: str) -> "Box":
        try:
            x0, y0, x1, y1 = map(float, text.split(","))
        except ValueError as error:
            raise InvalidInput(f"The box {text!r} is not four numbers x0,y0,x1,y1.") from error
        return cls(x0, y0, x1, y1)


@dataclass(frozen=True)
class Picture:
    """Resize it with its own methods, which stay within the budget of its decoder."""

    # Upright RGB, perhaps reduced. A strip is reduced more along its length, so take the
    # picture's shape from `width` and `height`.
    image: Image.Image
    width: int  # upright, at full size
    height: int
    media_type: str
    warning: str | None = None
    budget: MemoryBudget | None = field(default=None, repr=False, compare=False)
    facts: Facts = field(default_factory=dict, compare=False)  # what its file says of itself
    has_parts: bool = False  # whether its file may have later pages or frames

    def resized(
        self, size: tuple[int, int], resample: Image.Resampling = Image.Resampling.BILINEAR
    ) -> Image.Image:
        """The whole picture at `size`, which is (width, height)."""
        with self._working(resize_memory(self.image, size)):
            return resize(self.image, size, resample)

    def pixels(self, side: int) -> Pixels:
        """The whole picture as a (side, side, 3) array."""
        return np.asarray(self.resized((side, side)))

    def thumbnail(self, side: int = THUMBNAIL_SIDE) -> bytes:
        """A JPEG of at most `side` pixels a side."""
        out = io.BytesIO()
        self._within(side).save(out, "JPEG", quality=80)
        return out.getvalue()

    def png(self, side: int) -> bytes:
        """The same without loss."""
        out = io.BytesIO()
        self._within(side).save(out, "PNG", compress_level=1)
        return out.getvalue()

    def _within(self, side: int) -> Image.Image:
        scale = min(1, side / max(self.width, self.height))
        width = max(1, round(self.width * scale))
        height = max(1, round(self.height * scale))
        return self.resized((width, height), Image.Resampling.HAMMING)

    def crop(self, box: Box) -> "Picture":
        if box.x1 > self.width or box.y1 > self.height:
            raise InvalidInput(
                f"The box reaches outside the picture, "
                f"which is {self.width} x {self.height} upright."
            )
        x_scale = self.image.width / self.width
        y_scale = self.image.height / self.height
        left = int(box.x0 * x_scale)
        top = int(box.y0 * y_scale)
        right = math.ceil(box.x1 * x_scale)
        bottom = math.ceil(box.y1 * y_scale)
        with self._working(4 * (right - left) * (bottom - top)):
            region = self.image.crop((left, top, right, bottom))
        return replace(self, image=region, width=round(box.width), height=round(box.height))

    @contextmanager
    def _working(self, memory: int) -> Iterator[None]:
        with named_errors(), self.budget.claim(memory) if self.budget else nullcontext():
            yield


@contextmanager
def named_errors() -> Iterator[None]:
    """Turn whatever work on one picture raises into an error about that picture."""
    try:
        yield
    except TicnnError:
        raise
    except MemoryError as error:
        raise TooLarge("There is not enough memory for this picture. Scale it down.") from error
    except Exception as error:  # the many codecs raise nearly every built-in type
        raise BadImage(f"The image is damaged ({error}). Restore it from a copy.") from error
