"""A picture as verification sees it: its pixels and its local features."""

from collections.abc import Callable

import cv2
import numpy as np

from indexer.records import Image
from indexer.search.verify.geometry import Array
from model.features.foreground import foreground
from model.features.local import LocalFeatures, Size, extract
from model.features.pyramid import Floats
from model.features.stored import Codes, points_of, stored_view
from model.imaging import Pixels
from model.lazy import lazy


class Bitmap:
    """Pixels that show a picture of `size`, perhaps reduced."""

    def __init__(self, pixels: Pixels, size: Size) -> None:
        self.pixels = pixels
        self.size = size
        self._reductions = {0: pixels}

    @lazy
    def foreground(self) -> Floats:
        """The outline of what is not a plain backdrop, in the picture's own pixels."""
        return foreground(self.pixels) * np.array(self.size, np.float32)

    @property
    def resolution(self) -> float:
        """Pixels held for each of the picture's own, along a side."""
        return float(np.sqrt(self.pixels.shape[0] * self.pixels.shape[1] / np.prod(self.size)))

    def warped(self, to_canvas: Array, canvas: Size, scale: float) -> Pixels:
        """Drawn through a homography from the picture's own pixels that scales by about `scale`."""
        source = self._reduced(max(0, round(2 * np.log2(self.resolution / scale) - 0.1)))
        across, down = np.array(self.size) / source.shape[1::-1]
        # OpenCV counts from the middle of the first pixel, and outlines from its corner.
        to_own = np.array([[across, 0, across / 2], [0, down, down / 2], [0, 0, 1]])
        to_middles = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        matrix = to_middles @ to_canvas @ to_own
        drawn = cv2.warpPerspective(source, matrix, canvas, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(drawn, np.uint8)

    def inverted(self) -> "Bitmap":
        """The print of a negative. It is grey, since the film's own tint is not known."""
        grey = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)
        dark, light = np.percentile(grey[::4, ::4], (0.5, 99.5))
        levels = np.interp(np.arange(256), (dark, light + 1), (255, 0)).astype(np.uint8)
        return Bitmap(np.dstack([np.asarray(cv2.LUT(grey, levels), np.uint8)] * 3), self.size)

    def _reduced(self, half_octaves: int) -> Pixels:
        if half_octaves not in self._reductions:
            shape = np.array(self.pixels.shape[1::-1]) * 0.5 ** (half_octaves / 2)
            width, height = np.maximum(shape.round(), 1).astype(int).tolist()
            # Averaging areas keeps fine print from aliasing. It is slow, so halve first.
            source = self._reduced(half_octaves - (1 if half_octaves % 2 else 2))
            reduced = cv2.resize(source, (width, height), interpolation=cv2.INTER_AREA)
            self._reductions[half_octaves] = np.asarray(reduced, np.uint8)
        return self._reductions[half_octaves]


class Described:
    """A picture's local features, and its pixels, which most candidates never need."""

    def __init__(
        self,
        features: LocalFeatures,
        load: Callable[[], Bitmap],
        *,
        is_mirrored: bool = False,
        is_inverted: bool = False,
    ) -> None:
        self.features = features
        self.is_mirrored = is_mirrored
        self.is_inverted = is_inverted
        self._load = load

    @classmethod
    def stored(cls, image: Image, row: bytes | None, thumbnail: bytes) -> "Described":
        """An image that has no stored features yet gets them from its thumbnail."""
        size = (image.width, image.height)
        points = points_of(row) if row else None
        if points is not None:
            return cls(
                Codes.from_points(points).features(size), lambda: decoded_thumbnail(thumbnail, size)
            )
        bitmap = decoded_thumbnail(thumbnail, size)
        return cls(extract(bitmap.pixels, size, stored_view(size)), lambda: bitmap)

    @lazy
    def bitmap(self) -> Bitmap:
        return self._load()

    @lazy
    def mirrored(self) -> "Described":
        def flipped() -> Bitmap:
            return Bitmap(np.asarray(cv2.flip(self.bitmap.pixels, 1), np.uint8), self.bitmap.size)

        return Described(
            self.features.mirrored(), flipped, is_mirrored=True, is_inverted=self.is_inverted
        )


def decoded_thumbnail(thumbnail: bytes, size: Size) -> Bitmap:
    """A thumbnail that is lost or damaged counts as blank, and so agrees with nothing."""
    pixels = cv2.imdecode(np.frombuffer(thumbnail or b"0", np.uint8), cv2.IMREAD_COLOR_RGB)
    return Bitmap(np.zeros((8, 8, 3), np.uint8) if pixels is None else np.asarray(pixels), size)
