"""Unpacking a member of a zip, in no more memory than the size that it declares."""

import bz2
import copy
import io
import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from indexer.sources.base import read_errors
from ticnn.types.errors import SourceError

_ENCRYPTED = 1  # a bit of the member's flags
_LZMA_HEADER = struct.Struct("<4xBI")  # the packed lc, lp and pb, and the dictionary's size
_SMALLEST_DICTIONARY = 4096


def member_blocks(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, block_bytes: int
) -> Iterator[bytes]:
    """It raises after the last block if the size or the checksum is wrong."""
    if member.flag_bits & _ENCRYPTED:
        raise SourceError("The archive is encrypted. Unpack it and index the folder.")
    left = member.file_size
    checksum = 0
    with read_errors(), _unpacked(archive, member) as file:
        while left:
            block = file.read(min(block_bytes, left))
            if not block:
                break
            left -= len(block)
            checksum = zlib.crc32(block, checksum)
            yield block
    if left or checksum != member.CRC:
        raise SourceError(
            "It is damaged: it does not have the size and checksum that the archive lists. "
            "Copy the archive again."
        )


@contextmanager
def _unpacked(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo
) -> Iterator[IO[bytes] | io.BufferedIOBase]:
    """zipfile limits the output of deflate only: a few bytes of bzip2 can give it a gigabyte."""
    unchecked = copy.copy(member)
    del unchecked.CRC  # the caller compares it
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(unchecked) as file:
            yield file
        return
    unchecked.compress_type = zipfile.ZIP_STORED
    unchecked.file_size = member.compress_size
    with archive.open(unchecked) as packed, _decompressing(packed, member) as file:
        yield file


def _decompressing(packed: IO[bytes], member: zipfile.ZipInfo) -> io.BufferedIOBase:
    if member.compress_type == zipfile.ZIP_BZIP2:
        return bz2.BZ2File(packed)
    if member.compress_type == zipfile.ZIP_LZMA:
        properties, dictionary_bytes = _LZMA_HEADER.unpack(packed.read(_LZMA_HEADER.size))
        settings = {
            "id": lzma.FILTER_LZMA1,
            "lc": properties % 9,
            "lp": properties // 9 % 5,
            "pb": properties // 45,
            "dict_size": max(min(dictionary_bytes, member.file_size), _SMALLEST_DICTIONARY),
        }
        return lzma.LZMAFile(packed, format=lzma.FORMAT_RAW, filters=[settings])
    raise SourceError(
        f"It is packed by method {member.compress_type}, which cannot be read here. "
        "Unpack the archive and index the folder."
    )
