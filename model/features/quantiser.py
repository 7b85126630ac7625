"""From descriptors to compact codes and back.

Each half of a descriptor goes to the nearest of 1,024 centroids, and the pair names one of a
million cells: an inverted multi-index (Babenko and Lempitsky, 2012). What is left over keeps one
bit a dimension, its signature: Hamming embedding (Jégou, Douze and Schmid, 2008).
"""

import hashlib
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from model.compiled import compiled
from model.features.projection import DIMENSIONS, Projection
from model.features.pyramid import Floats

Cells = NDArray[np.uint32]
Signatures = NDArray[np.uint64]

FILE = Path(__file__).with_name("quantiser.safetensors")
HALF = DIMENSIONS // 2
HALF_BITS = 10
CENTROIDS = 1 << HALF_BITS
CELLS = CENTROIDS**2


@dataclass(frozen=True)
class Quantiser:
    projection: Projection
    rotation: Floats  # (DIMENSIONS, DIMENSIONS): makes the halves independent, so cells are even
    centroids: Floats  # (2, CENTROIDS, HALF)
    planes: Floats  # (DIMENSIONS, DIMENSIONS): a bit is the side of a plane that a residual is on
    decoder: Floats  # (DIMENSIONS, DIMENSIONS): from bits, as -1 and 1, to a residual

    def encode(self, descriptors: Floats) -> tuple[Cells, Signatures]:
        cells = self.nearest_cells(descriptors, 1)[0][:, 0]
        return cells, self.signatures(descriptors, np.arange(len(cells)), cells)

    def decode(self, cells: Cells, signatures: Signatures) -> Floats:
        """The descriptors (N, DIMENSIONS) that the codes stand for."""
        descriptors = np.zeros((len(cells), DIMENSIONS), np.float32)
        octets = signatures.astype("<u8").view(np.uint8).reshape(-1, 8)
        _decode(self._centres, self._residuals_by_byte, cells, octets, descriptors)
        return descriptors

    def residuals(self, descriptors: Floats, cells: Cells) -> Floats:
        first, second = self._centres
        return np.asarray(descriptors - first[cells >> HALF_BITS] - second[cells % CENTROIDS])

    def signatures(self, descriptors: Floats, rows: NDArray[np.intp], cells: Cells) -> Signatures:
        """That of each `descriptors[rows]`, in the cell beside it."""
        signatures = np.empty(len(cells), np.uint64)
        _sign(descriptors @ self.planes, self._offsets, rows, cells, signatures)
        return signatures

    def nearest_cells(self, descriptors: Floats, each: int) -> tuple[Cells, Floats]:
        """All pairs of each half's `each` nearest centroids, as (N, each * each).

        The second array says how much farther each cell is than the nearest, as a squared distance.
        """
        first, first_excess = self._nearest_centroids(descriptors, 0, each)
        second, second_excess = self._nearest_centroids(descriptors, 1, each)
        shape = (len(descriptors), each * each)
        cells = first[:, :, None] << HALF_BITS | second[:, None, :]
        excess = first_excess[:, :, None] + second_excess[:, None, :]
        return np.asarray(cells, np.uint32).reshape(shape), np.asarray(excess).reshape(shape)

    def _nearest_centroids(self, descriptors: Floats, half: int, each: int) -> tuple[Cells, Floats]:
        # With a column of ones, one product gives x.c - |c|^2 / 2, whose peak is the nearest c.
        turned = np.ones((len(descriptors), HALF + 1), np.float32)
        turned[:, :HALF] = descriptors @ self.rotation[:, half * HALF : (half + 1) * HALF]
        nearest = np.empty((len(descriptors), each), np.uint32)
        closeness = np.empty(nearest.shape, np.float32)
        for start in range(0, len(descriptors), 128):  # few enough to stay in the cache
            scores = turned[start : start + 128] @ self._scorers[half]
            rows = np.arange(len(scores))
            for rank in range(each):
                best = scores.argmax(axis=1)
                nearest[start : start + 128, rank] = best
                closeness[start : start + 128, rank] = scores[rows, best]
                scores[rows, best] = -np.inf
        return nearest, 2 * (closeness[:, :1] - closeness)

    @cached_property
    def _scorers(self) -> Floats:
        """(2, HALF + 1, CENTROIDS)"""
        lengths = (self.centroids**2).sum(axis=2, keepdims=True)
        return np.concatenate([self.centroids, -lengths / 2], axis=2).transpose(0, 2, 1).copy()

    @cached_property
    def _centres(self) -> Floats:
        """(2, CENTROIDS, DIMENSIONS): the centroids in the descriptors' own space."""
        return np.asarray(self.centroids @ self.rotation.T.reshape(2, HALF, DIMENSIONS))

    @cached_property
    def _offsets(self) -> Floats:
        return self._centres @ self.planes

    @cached_property
    def _residuals_by_byte(self) -> Floats:
        """(8, 256, DIMENSIONS): what each value of each byte of a signature adds."""
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
        return np.asarray((2 * bits.astype(np.float32) - 1) @ self.decoder.reshape(8, 8, -1))

    @cached_property
    def fingerprint(self) -> bytes:
        """Four bytes that stored codes carry, since they mean nothing to another quantiser."""
        arrays = sorted(self._arrays().items())
        return hashlib.sha256(b"".join(array.tobytes() for _, array in arrays)).digest()[:4]

    def save(self, path: Path) -> None:
        safetensors.numpy.save_file(self._arrays(), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = safetensors.numpy.load_file(path)
        arrays = {name: array.astype(np.float32) for name, array in stored.items()}
        projection = Projection(*(arrays.pop(field.name) for field in fields(Projection)))
        return cls(projection, **arrays)

    def _arrays(self) -> dict[str, NDArray[np.float16]]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays |= vars(arrays.pop("projection"))
        return {name: np.ascontiguousarray(array, "<f2") for name, array in arrays.items()}


@cache
def shipped() -> Quantiser:
    return Quantiser.load(FILE)


@compiled
def _decode(
    centres: Floats, by_byte: Floats, cells: Cells, octets: NDArray[np.uint8], out: Floats
) -> None:
    """Each row of `out` becomes its cell's centre plus its residual, at unit length."""
    size = out.shape[1]
    for row in range(len(cells)):
        first, second = cells[row] >> HALF_BITS, cells[row] % CENTROIDS
        for at in range(size):
            out[row, at] = centres[0, first, at] + centres[1, second, at]
        for byte in range(8):
            value = octets[row, byte]
            for at in range(size):
                out[row, at] += by_byte[byte, value, at]
        squares = np.float32(1e-12)
        for at in range(size):
            squares += out[row, at] ** 2
        length = np.sqrt(squares)
        for at in range(size):
            out[row, at] /= length


@compiled
def _sign(
    heights: Floats, offsets: Floats, rows: NDArray[np.intp], cells: Cells, out: Signatures
) -> None:
    """Set a bit where a descriptor lies higher over a plane than its cell's centre does."""
    for pair in range(len(cells)):
        row = rows[pair]
        first, second = cells[pair] >> HALF_BITS, cells[pair] % CENTROIDS
        signature = np.uint64(0)
        for plane in range(heights.shape[1]):
            is_above = heights[row, plane] > offsets[0, first, plane] + offsets[1, second, plane]
            # Within each byte, the first plane has the highest bit.
            signature |= np.uint64(is_above) << np.uint64(plane ^ 7)
        out[pair] = signature
