"""Helper processes for large native libraries, so that a crash or an endless loop fails one file.

A kind of file has a module in `model.imaging` with a class `Reader`, which is a `Document`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from model.imaging.picture import Picture
from model.imaging.request import Request
from ticnn.types.errors import TooLarge

MAX_PAGES = 10_000


@dataclass(frozen=True)
class DiskFile:
    """A file that a helper opens itself. After an edit or a replacement, it compares unequal."""

    path: Path
    version: tuple[int, ...]

    @classmethod
    def at(cls, path: Path) -> "DiskFile":
        stat = path.stat()
        return cls(path.absolute(), (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


class Document(Protocol):
    """Made from a binary stream. It stays open for as long as requests are about that file."""

    def picture(self, request: Request) -> Picture: ...

    def parts_after(self, part: str) -> list[str]:
        """The next few pages or frames, or none at the end. The first part is ""."""


def page_index(part: str) -> int:
    return int(part.removeprefix("page=")) - 1 if part else 0


def pages_after(part: str, count: int) -> list[str]:
    if count > MAX_PAGES:
        raise TooLarge(f"The file is over the limit of {MAX_PAGES:,} pages. Split it.")
    return [f"page={index + 1}" for index in range(page_index(part) + 1, count)]
