"""Deciding which image, if any, a file that has been read is."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from indexer.ingest.likeness import is_same_picture, pair_up
from indexer.ingest.reader import Reading
from indexer.ingest.scan.lost_files import EMPTIED_FOLDER, is_bare
from indexer.ingest.scan.moves import CHANGED
from indexer.ingest.scan.sections import Section
from indexer.ingest.scan.writes import Writes
from indexer.records import Content, Image, RemovedImage, SourceRecord
from indexer.sources import Entry, printable
from indexer.sources.base import ending_of, sha256_of
from indexer.store.images import LAST_ID
from model.imaging.decoder import NOT_A_PICTURE
from ticnn.types.errors import SourceError
from ticnn.types.filters import Filter
from ticnn.types.job_options import Allowed

# A file with no ending, or with that of both TypeScript and videos, need not be a picture.
AMBIGUOUS_ENDINGS = ("", ".ts")


class Saver:
    def __init__(self, writes: Writes, allowed: Allowed) -> None:
        self._writes = writes
        self._store = writes.store
        self._survey = writes.survey
        self._allowed = allowed
        self._sources = self._store.sources.all()
        self._looks_unmounted = lru_cache(maxsize=256)(self._is_mount_point)
        self._successors: dict[tuple[int, str, str], Image | None] = {}

    def commit(self, readings: Sequence[tuple[Section, Reading]]) -> None:
        result = self._writes.result
        with self._store.snapshot():  # it looks at files, which must not hold up other writers
            self._successors.clear()
            for section, reading in readings:
                if reading.content:
                    self._find_strays(reading.content.sha256)
                    holder = self._writes.holder(section.name(reading.entry.path))
                    self._edited(holder, reading.content)
        with self._writes.transaction():
            for section, reading in readings:
                name = section.name(reading.entry.path)
                if (
                    reading.error == NOT_A_PICTURE
                    and section.source.complete
                    and not section.source.is_feed
                    and ending_of(name) in AMBIGUOUS_ENDINGS
                ):
                    result.skip(ending_of(name))
                elif reading.content is None:
                    result.fail(name, str(reading.error))
                else:
                    self._save(section, reading.entry, reading.content, reading.parts)
                if reading.warning:
                    result.warn(name, reading.warning)

    def _save(self, section: Section, entry: Entry, content: Content, parts: Sequence[str]) -> None:
        writes = self._writes
        name = section.name(entry.path)
        origin = section.origin(entry.path, entry.mtime_ns)
        holder = writes.holder(name)
        image = holder
        if holder is None or holder.origin is None or holder.sha256 != content.sha256:
            refusal = self._refusal(name, holder, entry, content)
            if refusal:
                writes.result.fail(name, refusal)
                return
            stray = self._take_stray(content.sha256, name)
            image = stray or self._edited(holder, content)
            if holder and (image is None or image.id != holder.id):
                writes.displace(holder, by=image)
            elif not stray:
                image = holder
        if image and image.sha256 == content.sha256 and not isinstance(image, RemovedImage):
            writes.relocate(image, name, origin)
        else:
            writes.put(name, content, origin, image, parts)

    def _edited(self, holder: Image | None, content: Content) -> Image | None:
        """The image that this content is an edit of: the holder of its name, or a page of that.

        None if it is another picture.
        """
        if holder is None or holder.sha256 == content.sha256:
            return holder
        key = holder.id, holder.sha256, content.sha256
        if key not in self._successors:
            self._successors[key] = self._compare(holder, content.thumbnail)
        return self._successors[key]

    def _compare(self, holder: Image, thumbnail: bytes) -> Image | None:
        own = self._thumbnail(holder)
        if own in (None, thumbnail):  # format 2 kept none for an excluded image
            return holder
        pages = {self._thumbnail(page) or b"": page for page in self._store.parts.of(holder.id)}
        pages = {
            known: page for known, page in pages.items() if known and page.sha256 == holder.sha256
        }
        if not pages:
            return holder if own and is_same_picture(own, thumbnail) else None
        pages[own or b""] = holder
        known = [thumbnail] if thumbnail in pages else list(pages)
        found = pair_up([thumbnail], known)
        page = pages[known[found[0]]] if found else None
        if page is None or page is holder:
            return page
        if isinstance(holder, RemovedImage) and holder.excluded:
            return holder
        if isinstance(page, RemovedImage):
            return None if page.excluded else page
        return RemovedImage(**vars(page), excluded=False, pruned_at=None)  # once its file is pruned

    def _thumbnail(self, image: Image) -> bytes | None:
        if isinstance(image, RemovedImage):
            return self._store.removals.thumbnail(image.id)
        return self._store.images.blob("thumbnails", image.id)

    def _refusal(
        self, name: str, holder: Image | None, entry: Entry, content: Content
    ) -> str | None:
        """Why storing these bytes under this name could mix up two images, if it could."""
        doubt = self._survey.doubt_about(content.sha256)
        if holder:
            if holder.origin is None:
                return "An upload has this name. Delete it, or use another --source-name."
            unmatched = self._survey.unmatched(holder.id)
            if unmatched is None or not unmatched.is_still(holder):
                return "Another job has just changed the image of this name. Index it again."
            file = self._survey.file(name)
            if file is None or not file.is_as_scanned(entry, content):
                return CHANGED
            doubt = unmatched.doubt or doubt
        if doubt:
            return f"It may be part of a move, and {doubt}. Mend that, and index it again."
        return None

    def _take_stray(self, sha256: str, name: str) -> Image | None:
        while True:
            stray = self._survey.take_stray(sha256, name)
            if stray is None:
                return None
            removed = self._store.removals.get(stray.id)
            if removed and removed.pruned_at is not None and removed.sha256 == sha256:
                return removed
            current = self._writes.holder(stray.name)
            if current and replace(current, metadata={}) == stray:
                return current

    def _find_strays(self, sha256: str) -> None:
        """Note the images with these bytes that were pruned, or whose files no longer have them."""
        if self._survey.has_searched(sha256):
            return
        images = self._store.images.with_content(sha256, LAST_ID)
        images += self._store.removals.with_content(sha256)
        if images:
            self._survey.add_strays(sha256, filter(self._has_lost_its_file, images))

    def _has_lost_its_file(self, image: Image) -> bool:
        """Only a folder on this machine can be asked cheaply. In doubt, the file is there."""
        if image.origin is None:
            return False
        if isinstance(image, RemovedImage) and image.pruned_at is not None:
            return True
        source = self._sources.get(image.origin.source_id)
        if source is None or not os.path.isdir(source.location):
            return False
        path = Path(os.fsdecode(source.location), os.fsdecode(image.origin.path))
        if not self._allowed(Path(os.path.realpath(path))):
            return False
        try:
            status = path.stat()
            if status.st_size != image.size or status.st_mtime_ns == image.origin.mtime_ns:
                return status.st_size != image.size
            return sha256_of(path) != image.sha256
        except FileNotFoundError:
            nearest = next(at for at in (path, *path.parents) if os.path.lexists(at))
            return nearest.is_dir() and not self._looks_unmounted(source, nearest)
        except (OSError, SourceError):
            return False

    def _is_mount_point(self, source: SourceRecord, folder: Path) -> bool:
        inside = folder.relative_to(os.fsdecode(source.location))
        if not is_bare(folder):
            return False
        prefix = f"{source.name}/{printable(os.fsencode(inside.as_posix()))}/"
        return not inside.parts or self._store.images.count(Filter(prefix=prefix)) >= EMPTIED_FOLDER
