"""Whether one picture was made by resizing another.

The resizing is repeated with each usual filter. Without compression, the right filter gives the
very same pixels. In a JPEG, each DCT coefficient was rounded to a multiple of a step, and the
prediction's distance from those multiples tells which file came first:

- If the JPEG was made from the other picture, the prediction is what the encoder saw. Its
  coefficients lie anywhere within half a step of the JPEG's.
- If the other picture was made from the JPEG, it has inherited the rounding. The prediction's
  coefficients then cluster at the JPEG's.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np
from PIL import Image

from indexer.duplicates.pixels.margins import Mask
from indexer.duplicates.pixels.overlay import Placement, drawn_on, eroded, grey, in_pixels
from indexer.sources.base import FileData
from model.imaging import Pixels

FINEST_STEP = 2.0
# A JPEG states its quantisation. These are the steps that other lossy formats are taken to have.
USUAL_STEPS = {"gif": 12.0, "webp": 6.0, "avif": 6.0, "heic": 6.0, "heif": 6.0, "jxl": 4.0}
LOW_FREQUENCIES = (0, 1, 2, 8, 9, 10, 16, 17, 18)  # places in a table

OPENCV_FILTERS = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)
FILTER_REACH = 3  # pixels of the coarser picture
EXACT = 0.15  # grey levels, root mean square
ROUNDING = 1.0  # what rounding pixels to whole levels can add to a coefficient
WITHIN_HALF_A_STEP = 0.97  # the share of a descendant's coefficients
LEAST_STEP = 3  # a finer step is lost in the rounding of pixels
LEAST_COEFFICIENTS = 100
CLUSTERED = 0.62  # the share within a quarter of a step. By chance it is 0.5

_DCT = cv2.dct(np.eye(8), flags=cv2.DCT_ROWS).T


@dataclass(frozen=True)
class Sample:
    """A region of a file, at its full resolution. It starts on JPEG's grid of 8 pixels."""

    pixels: Pixels
    media_type: str
    table: list[int] | None  # a JPEG's quantisation of luma

    @property
    def step(self) -> float:
        if self.table:
            return max(FINEST_STEP, float(np.take(self.table, LOW_FREQUENCIES).mean()))
        return USUAL_STEPS.get(self.media_type.removeprefix("image/"), FINEST_STEP)


class Sign(Enum):
    """What a prediction shows of the picture that it predicts."""

    EXACT = auto()  # it is the other picture, resized
    DESCENDANT = auto()  # it is the other picture, resized and saved as a JPEG
    ANCESTOR = auto()  # the other picture carries its JPEG artefacts
    NONE = auto()


@dataclass(frozen=True)
class Prediction:
    """One picture in grey, and the other resized onto it with the filter that fits best."""

    actual: Pixels
    predicted: Pixels
    inside: Mask  # where the prediction holds
    table: list[int] | None

    @classmethod
    def of(cls, target: Sample, source: Sample, placement: Placement) -> "Prediction":
        drawn, covered = drawn_on(target.pixels, source.pixels, placement)
        matrix = in_pixels(placement, target.pixels, source.pixels)
        reach = FILTER_REACH / min(1, *np.linalg.norm(matrix[:2, :2], axis=0))
        inside = eroded(np.pad(covered, 1), int(np.ceil(reach)))[1:-1, 1:-1]
        actual = grey(target.pixels)
        tried = map(grey, [drawn, *_resizings(source.pixels, matrix, actual.shape)])

        def misfit(predicted: Pixels) -> float:
            """Unless it is compressed too, the softest filter would fit any JPEG best."""
            saved = as_jpeg(predicted, target.table) if target.table else predicted
            return distance(actual, saved, inside)

        best = min(tried, key=misfit)
        return cls(actual, best, inside, target.table)

    def sign(self) -> Sign:
        if self.table is None:
            is_exact = distance(self.actual, self.predicted, self.inside) < EXACT
            return Sign.EXACT if is_exact else Sign.NONE
        steps = np.array(self.table, np.float64)
        # Where a pixel was clipped to black or white, the coefficients cannot be recovered.
        usable = _blocks(self.inside & (self.actual > 0) & (self.actual < 255)).all(axis=(1, 2))
        multiples = (_coefficients(self.actual)[usable] / steps).round()
        offsets = np.abs(_coefficients(self.predicted)[usable] / steps - multiples)
        # Coefficients near 0 are near 0 in any version of the picture, so they tell nothing. Nor
        # do the blocks' means, which all repeat one offset in a plain area.
        telling = offsets[(multiples != 0) & (steps >= LEAST_STEP) & (np.arange(64) > 0)]
        if len(telling) < LEAST_COEFFICIENTS:
            return Sign.NONE
        by_chance = 0.5 + 2 / np.sqrt(len(telling))  # four standard deviations
        if (telling < 0.25).mean() > max(CLUSTERED, by_chance):
            return Sign.ANCESTOR
        is_within = offsets <= 0.5 + ROUNDING / steps
        shares = is_within.mean(), is_within[multiples != 0].mean()
        return Sign.DESCENDANT if min(shares) >= WITHIN_HALF_A_STEP else Sign.NONE


def which_came_first(first: Sign, second: Sign) -> int:
    """1 for the first picture, -1 for the second, and 0 if the signs do not say.

    Two exact predictions are possible: enlarging by repeating pixels can be undone.
    """
    for sign, lead in (Sign.EXACT, -1), (Sign.ANCESTOR, 1), (Sign.DESCENDANT, -1):
        if (first is sign) != (second is sign):
            return lead if first is sign else -lead
    return 0


def quantisation_table(data: FileData, media_type: str) -> list[int] | None:
    if media_type != "image/jpeg" or not isinstance(data, bytes):
        return None
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as file:
        tables: dict[int, list[int]] = getattr(file, "quantization", {})
    return tables.get(0)


def as_jpeg(picture: Pixels, table: list[int]) -> Pixels:
    """A grey picture, after it has been saved with this quantisation."""
    out = io.BytesIO()
    Image.fromarray(picture).save(out, "JPEG", qtables=[table])
    return np.asarray(Image.open(out))


def distance(first: Pixels, second: Pixels, inside: Mask) -> float:
    """The root mean square of their difference."""
    total = cv2.norm(first, second, cv2.NORM_L2, inside.astype(np.uint8))
    return float(total / np.sqrt(max(1, inside.sum())))


def _resizings(source: Pixels, matrix: Placement, shape: tuple[int, ...]) -> Iterator[Pixels]:
    """`matrix` leads from the result's pixels to the source's."""
    height, width = shape
    for flag in OPENCV_FILTERS:  # these do not smooth a picture before they reduce it
        flags = flag | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(source, matrix[:2], (width, height), None, flags)
        yield np.asarray(warped, np.uint8)
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):  # a quarter turn
        source = source.swapaxes(0, 1)
        matrix = matrix[[1, 0, 2]]
    corners = matrix[:2] @ [[-0.5, width - 0.5], [-0.5, height - 0.5], [1, 1]] + 0.5
    (left, right), (top, bottom) = np.sort(corners).round(6).tolist()
    # Pillow takes no box that reaches outside the picture.
    pad = int(np.ceil(max(0, -left, -top, right - source.shape[1], bottom - source.shape[0])))
    padded = Image.fromarray(np.pad(source, [(pad, pad), (pad, pad), (0, 0)], "edge"))
    box = left + pad, top + pad, right + pad, bottom + pad
    across, down = (1 if start < end else -1 for start, end in corners)
    for resampling in Image.Resampling:
        yield np.asarray(padded.resize((width, height), resampling, box))[::down, ::across]


def _blocks(values: np.ndarray) -> np.ndarray:
    """JPEG's whole blocks (N, 8, 8)."""
    rows, columns = (side // 8 for side in values.shape)
    cut = values[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8)
    return cut.swapaxes(1, 2).reshape(-1, 8, 8)


def _coefficients(picture: Pixels) -> np.ndarray:
    """Of each block (N, 64), in the order of a quantisation table."""
    return np.asarray(_DCT @ (_blocks(picture) - 128.0) @ _DCT.T).reshape(-1, 64)
