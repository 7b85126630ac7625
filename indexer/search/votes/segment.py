"""Inverted lists of the local features of some consecutive batches. They never change.

A file holds a line of JSON, the arrays, and a CRC-32 of both. It is mapped into memory, so the
lists stay on disk.
"""

import json
import mmap
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from indexer.records import Ids
from model.compiled import compiled
from model.features.quantiser import Cells, Signatures, shipped
from model.features.stored import POINT_BYTES, Codes, points_of
from model.files import replacing

FARTHEST = 20  # the bits of 64 in which two near signatures may differ
STRIDE = 16  # cells that are passed over at once

# The widest come first, so that each array in a file is aligned.
_ARRAYS = {"ids": "<i8", "signatures": "<u8", "tags": "<u4", "cells": "<u4", "starts": "<u4"}
_ROW_SHIFT = 14
_SCALE_SHIFT = 7
_FIELD_MASK = 127


@dataclass(frozen=True)
class Span:
    """The batches in (after, until], of the history in which the last one has this stamp."""

    after: int
    until: int
    stamp: int


@dataclass(frozen=True)
class Segment:
    span: Span
    ids: Ids  # (images,)
    signatures: Signatures  # (points,), in the order of their cells
    tags: NDArray[np.uint32]  # (points,): the row in `ids`, the scale and the angle
    cells: Cells  # those that hold any point, ascending
    starts: NDArray[np.uint32]  # (len(cells) + 1,): where each one's points begin
    path: Path | None = None  # None while it is only in memory

    @classmethod
    def build(cls, span: Span, rows: Iterable[tuple[int, bytes]]) -> Self:
        """From images' ids and stored features."""
        points = {image_id: points_of(row) or b"" for image_id, row in rows}
        counts = [len(data) // POINT_BYTES for data in points.values()]
        codes = Codes.from_points(b"".join(points.values()))
        tags = np.repeat(np.arange(len(points), dtype=np.uint32) << _ROW_SHIFT, counts)
        tags |= codes.field("scale") << _SCALE_SHIFT | codes.field("angle")

        # Sorting cell and position as one number is several times quicker than argsort.
        keys = codes.field("cell").astype(np.int64) << 32 | np.arange(len(tags))
        keys.sort()
        order = keys & 0xFFFFFFFF
        cells = (keys >> 32).astype(np.int32)
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        return cls(
            span,
            ids=np.fromiter(points, np.int64),
            signatures=codes.signatures.take(order),
            tags=tags.take(order),
            cells=cells[starts].astype(np.uint32),
            starts=np.append(starts, len(tags)).astype(np.uint32),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Raises ValueError for a damaged file."""
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if zlib.crc32(memoryview(content)[:-4]).to_bytes(4, "little") != content[-4:]:
            raise ValueError("its checksum is wrong")
        header = json.loads(content.readline())
        if header["quantiser"] != shipped().fingerprint.hex():
            raise ValueError("it belongs to another quantiser")
        arrays = {}
        offset = content.tell()
        for name, dtype in _ARRAYS.items():
            arrays[name] = np.frombuffer(content, dtype, header["lengths"][name], offset)
            offset += arrays[name].nbytes
        return cls(Span(**header["span"]), **arrays, path=path)

    def save(self, path: Path) -> Self:
        """Write the file, and give the segment that is mapped from it."""
        header = {
            "span": vars(self.span),
            "quantiser": shipped().fingerprint.hex(),
            "lengths": {name: len(getattr(self, name)) for name in _ARRAYS},
        }
        line = json.dumps(header).ljust(511).encode() + b"\n"
        arrays = [np.asarray(getattr(self, name), dtype).data for name, dtype in _ARRAYS.items()]
        checksum = 0
        with replacing(path) as scratch, scratch.open("wb") as file:
            for part in (memoryview(line), *arrays):
                checksum = zlib.crc32(part, checksum)
                file.write(part)
            file.write(checksum.to_bytes(4, "little"))
        return self.load(path)

    def near(self, cells: Cells, signatures: Signatures, compared: int) -> NDArray[np.intp]:
        """The points near each probe, which is a signature in a cell. The cells must ascend.

        It gives (3, N): the probe, the point and the bits that differ. `compared` is at least
        the sum of the lengths of those cells' lists.
        """
        pairs = np.empty((2, compared), np.uint32)
        probes, points = pairs[:, : _pair_up(self.cells, self.starts, cells, pairs)]
        # In one step for all, the reads from memory overlap. They are most of a large vote's time.
        bits = np.bitwise_count(self.signatures.take(points) ^ signatures.take(probes))
        near = np.flatnonzero(bits <= FARTHEST)
        return np.array([probes[near], points[near], bits[near]], np.intp)

    def describe(self, points: NDArray[np.intp]) -> tuple[Ids, Cells, Cells]:
        """The image, the scale and the angle of some points, the last two as `Codes` has them."""
        tags = self.tags[points]
        scales = np.asarray(tags >> _SCALE_SHIFT & _FIELD_MASK, np.uint32)
        return self.ids[tags >> _ROW_SHIFT], scales, np.asarray(tags & _FIELD_MASK, np.uint32)


@compiled
def _pair_up(filled: Cells, starts: NDArray[np.uint32], cells: Cells, pairs: Cells) -> int:
    """Write a column of `pairs` for each probe and point of one cell, and give their count."""
    count = 0
    at = 0
    for probe in range(len(cells)):
        while at + STRIDE < len(filled) and filled[at + STRIDE] <= cells[probe]:
            at += STRIDE
        while at < len(filled) and filled[at] < cells[probe]:
            at += 1
        if at < len(filled) and filled[at] == cells[probe]:
            for point in range(starts[at], starts[at + 1]):
                if count < pairs.shape[1]:
                    pairs[0, count] = probe
                    pairs[1, count] = point
                    count += 1
    return count
