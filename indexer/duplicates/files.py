"""The files behind images: their several names, and the files that belong with them."""

import filecmp
import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from indexer.duplicates.verdicts import is_video
from indexer.records import Image
from model.lazy import lazy

# A Live Photo is a picture and a short video, whose names differ only in the ending.
LIVE_PICTURE_ENDINGS = (".heic", ".heif", ".jpg", ".jpeg")
LIVE_VIDEO_ENDINGS = (".mov", ".mp4")
LIVE_VIDEO_BYTES = 50 << 20  # at most


@dataclass(frozen=True)
class File:
    image: Image  # under its own name, where the collection has that
    links: list[Image] = field(default_factory=list)  # its other names in the collection
    is_missing: bool = False
    frees: int = 0  # the bytes that go with it; none if a name outside the collection holds it

    @property
    def names(self) -> list[Image]:
        return [self.image, *self.links]

    @lazy
    def companion(self) -> Path | None:
        """The other half, if it is half of a Live Photo."""
        path = path_of(self.image)
        if path is None:
            return None
        if is_video(self.image):
            is_short = self.image.size <= LIVE_VIDEO_BYTES
            return next(iter(_beside(path, LIVE_PICTURE_ENDINGS)), None) if is_short else None
        if path.suffix.lower() not in LIVE_PICTURE_ENDINGS:
            return None
        videos = _beside(path, LIVE_VIDEO_ENDINGS)
        return next((video for video, size in videos.items() if size <= LIVE_VIDEO_BYTES), None)

    def has_companion_of(self, copy: "File") -> bool:
        """Whether the copy can go without breaking up a Live Photo that only it is part of.

        A video never leaves its picture. Otherwise the picture might be kept in one folder and the
        video in another.
        """
        if copy.companion is None:
            return True
        if self.companion is None or is_video(copy.image):
            return False
        try:
            return filecmp.cmp(self.companion, copy.companion, shallow=False)
        except OSError:
            return False


def path_of(image: Image) -> Path | None:
    """None for an upload, an object in S3, and a member of an archive."""
    location = image.source_location
    if image.origin is None or location is None or b"://" in location:
        return None
    source = Path(os.fsdecode(location))
    return None if source.is_file() else source / os.fsdecode(image.origin.path)


def is_through_link(image: Image) -> bool:
    """Whether it, or a folder between it and its source, is a symbolic link."""
    path = path_of(image)
    if path is None or image.origin is None:
        return False
    steps = [path, *path.parents][: image.origin.path.count(b"/") + 1]
    return any(map(os.path.islink, steps))


def files_of(images: Iterable[Image]) -> list[File]:
    """In the order of their ids."""
    files = []
    by_inode: dict[tuple[int, int, str], list[Image]] = defaultdict(list)
    link_counts = {}
    for image in images:
        path = path_of(image)
        status = _status(path) if path else None
        if status is None:
            is_missing = path is not None
            files.append(File(image, is_missing=is_missing, frees=0 if is_missing else image.size))
        else:
            # Some network file systems give every file the inode 0.
            key = (status.st_dev, status.st_ino or -image.id, image.sha256)
            by_inode[key].append(image)
            link_counts[key] = status.st_nlink
    for key, names in by_inode.items():
        if len(names) > 1:
            names.sort(key=lambda image: (is_through_link(image), image.id))
        own = sum(not os.path.islink(path_of(image) or "") for image in names)
        frees = names[0].size if own >= link_counts[key] else 0
        files.append(File(names[0], names[1:], frees=frees))
    return sorted(files, key=lambda file: file.image.id)


def _beside(path: Path, endings: Iterable[str]) -> dict[Path, int]:
    """The files that are named as `path` is but for the ending, and their sizes."""
    others = (path.with_suffix(each) for ending in endings for each in (ending, ending.upper()))
    return {other: status.st_size for other in others if (status := _status(other))}


def _status(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None
