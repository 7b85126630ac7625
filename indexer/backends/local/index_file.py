"""The index on disk: a line of JSON, the ids, FAISS's own bytes, and a CRC-32 of all three.

FAISS reads and writes through Python's file, since it cannot open every path on Windows.
"""

import json
import logging
import os
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

import faiss
import numpy as np

from indexer.backends.local.vectors import Profile, Vectors
from indexer.store.descriptors import DescriptorTable
from model.files import replacing

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 20


def save(vectors: Vectors, table: DescriptorTable, path: Path) -> None:
    header = {
        "profile": asdict(vectors.profile),
        "history": _history(table, vectors.profile),
        "rows": len(vectors.ids),
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        checksum = 0

        def write(data: bytes) -> int:
            nonlocal checksum
            checksum = zlib.crc32(data, checksum)
            return file.write(data)

        write(json.dumps(header).encode() + b"\n")
        write(vectors.ids.astype("<i8").tobytes())
        faiss.write_index(vectors.cpu_index(), faiss.PyCallbackIOWriter(write))
        file.write(checksum.to_bytes(4, "little"))


def load(table: DescriptorTable, path: Path) -> Vectors | None:
    """The saved index, unless it is missing, damaged or from another history of the store."""
    try:
        with path.open("rb") as file:
            _verify(file)  # first, because FAISS trusts every length that it reads
            header = json.loads(file.readline())
            profile = Profile(**header["profile"])
            if header["history"] != _history(table, profile):
                raise ValueError("it belongs to another state of the collection")
            ids = np.frombuffer(file.read(8 * header["rows"]), "<i8").astype(np.int64)
            return Vectors(faiss.read_index(faiss.PyCallbackIOReader(file.read)), profile, ids)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        log.warning("Rebuilding the search index, because %s cannot be used: %s", path, error)
        return None


def _history(table: DescriptorTable, profile: Profile) -> list[object]:
    return [table.model.fingerprint, table.stamp(profile.sequence)]


def _verify(file: BinaryIO) -> None:
    length = file.seek(0, os.SEEK_END) - 4
    file.seek(0)
    checksum = 0
    for start in range(0, length, BLOCK_BYTES):
        checksum = zlib.crc32(file.read(min(BLOCK_BYTES, length - start)), checksum)
    if file.read() != checksum.to_bytes(4, "little"):
        raise ValueError("its checksum is wrong")
    file.seek(0)
