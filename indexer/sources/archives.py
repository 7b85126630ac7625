"""What zip and tar archives have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from indexer.sources.base import Source, printable
from model.files import is_litter
from ticnn.types.errors import SourceError, TicnnError


class Archive(Source):
    stands_alone = True  # scans do not open the archives in a folder

    def version(self) -> object:
        """Differs once the archive has been replaced."""
        status = os.stat(self.path)
        return status.st_mtime_ns, status.st_size

    def _open(self) -> IO[bytes]:
        return open(self.path, "rb")

    @contextmanager
    def _opening_errors(self) -> Iterator[None]:
        try:
            yield
        except TicnnError:
            raise
        except Exception as error:  # zlib, bz2, lzma, zipfile and tarfile each have their own
            raise SourceError(
                f"{self.path} is not a whole archive, or cannot be read. Copy it again."
            ) from error


def member_path(name: str) -> bytes | None:
    """The path under which a member is indexed, or None if it is hidden.

    It is only ever a label: nothing is written under it.
    """
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    if not parts or any(map(is_litter, parts)):
        return None
    return "/".join(parts).encode("utf-8", "surrogateescape")


def member_gone(path: bytes) -> SourceError:
    return SourceError(f"{printable(path)} is no longer in its archive.")


def damage_message(cause: object) -> str:
    return f"It cannot be read to its end: {str(cause).rstrip('.')}. Copy the archive again."
