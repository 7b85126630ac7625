"""Deciding which image, if any, a file that has been read is."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from indexer.ingest.moves import CHANGED
from indexer.ingest.pruning import EMPTIED_FOLDER, is_bare
from indexer.ingest.reading import Reading
from indexer.ingest.scopes import Scope
from indexer.ingest.writes import JobWrites
from indexer.records import Content, Image, RemovedImage, SourceRecord
from indexer.sources import Entry, printable
from indexer.sources.base import ending_of
from indexer.store.images import LAST_ID
from model.imaging.decoder import NOT_A_PICTURE
from ticnn.types.filters import Filter
from ticnn.types.job_options import Allowed


class Saver:
    def __init__(self, writes: JobWrites, allowed: Allowed) -> None:
        self._writes = writes
        self._store = writes.store
        self._survey = writes.survey
        self._allowed = allowed
        self._sources = self._store.sources.all()
        self._looks_unmounted = lru_cache(maxsize=256)(self._is_mount_point)

    def commit(self, readings: Sequence[tuple[Scope, Reading]]) -> None:
        result = self._writes.result
        with self._store.snapshot():  # it looks at files, which must not hold up other writers
            for _, reading in readings:
                if reading.content:
                    self._find_strays(reading.content.sha256)
        with self._writes.transaction():
            for scope, reading in readings:
                name = scope.name(reading.entry.path)
                if reading.error == NOT_A_PICTURE and scope.source.complete and not ending_of(name):
                    result.skip("")
                elif reading.content is None:
                    result.fail(name, str(reading.error))
                else:
                    self._save(scope, reading.entry, reading.content)
                if reading.warning:
                    result.warn(name, reading.warning)

    def _save(self, scope: Scope, entry: Entry, content: Content) -> None:
        writes = self._writes
        name = scope.name(entry.path)
        origin = scope.origin(entry.path, entry.mtime_ns)
        holder = writes.holder(name)
        image = holder
        if holder is None or holder.origin is None or holder.sha256 != content.sha256:
            refusal = self._refusal(name, holder, entry, content)
            if refusal:
                writes.result.fail(name, refusal)
                return
            stray = self._take_stray(content.sha256, name)
            if stray and holder:
                writes.displace(holder, by=stray)
            image = stray or holder
        if image and image.sha256 == content.sha256 and not isinstance(image, RemovedImage):
            writes.relocate(image, name, origin)
        else:
            writes.put(name, content, origin, image)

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
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() != image.sha256
        except FileNotFoundError:
            nearest = next(at for at in (path, *path.parents) if os.path.lexists(at))
            return nearest.is_dir() and not self._looks_unmounted(source, nearest)
        except OSError:
            return False

    def _is_mount_point(self, source: SourceRecord, folder: Path) -> bool:
        inside = folder.relative_to(os.fsdecode(source.location))
        if not is_bare(folder):
            return False
        prefix = f"{source.name}/{printable(os.fsencode(inside.as_posix()))}/"
        return not inside.parts or self._store.images.count(Filter(prefix=prefix)) >= EMPTIED_FOLDER
