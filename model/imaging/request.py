"""What a caller wants of a file, and the limits on the size of a picture."""

import math
from dataclasses import dataclass

from model.imaging.picture import Box
from model.imaging.resizing import STRIP_LENGTH
from ticnn.types.errors import TooLarge
from ticnn.types.limits import MAX_PIXELS

MAX_SIDE = 1_000_000


@dataclass(frozen=True)
class Request:
    side: int | None = None  # the picture may be reduced to no fewer pixels a side
    box: Box | None = None
    part: str = ""  # a later page or frame, such as "page=3" or "t=12.5"
    max_pixels: int = MAX_PIXELS

    def whole_side(self, width: int, height: int) -> int | None:
        """The side that the whole picture must keep, so that the box keeps `side`."""
        if self.side and self.box:
            return math.ceil(self.side * min(width, height) / min(self.box.width, self.box.height))
        return self.side

    def scale(self, width: int, height: int) -> float:
        """For a reader that can draw at any size: twice the side, for a later, finer resize."""
        side = self.whole_side(width, height)
        return min(1, 2 * side / min(width, height)) if side else 1

    def strip_length(self, width: int, height: int) -> int:
        """The pixels that a strip must keep along its length."""
        length = max(STRIP_LENGTH, 2 * (self.side or 0))
        if self.box is None:
            return length
        share = self.box.width / width if width > height else self.box.height / height
        return math.ceil(length / share)

    def check_size(self, width: int, height: int) -> None:
        subject = f"The picture, at {width} x {height},"
        if width * height > self.max_pixels:
            raise self.too_many_pixels(subject)
        if max(width, height) > MAX_SIDE:
            raise TooLarge(
                f"{subject} is over the limit of {MAX_SIDE:,} pixels a side. "
                "Scale it down or cut it into parts."
            )

    def too_many_pixels(self, subject: str) -> TooLarge:
        return TooLarge(
            f"{subject} is over the limit of {self.max_pixels:,} pixels. "
            "Scale it down or raise TICNN_MAX_PIXELS."
        )
