"""Reading a stored image's own bytes again."""

import hashlib
import os
import threading
from contextlib import ExitStack
from pathlib import Path

from indexer.errors import NotFound, SourceError
from indexer.ingest.sources import Folder, Source, open_source
from indexer.records import Image, Origin
from indexer.store.sqlite import Store

OPEN_ARCHIVES = 16


class Originals:
    """Keeps archives open between reads: listing a large zip takes far longer than a read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._archives: dict[tuple[Path, int, int], Source] = {}
        self._closing, self._turn = ExitStack(), threading.Lock()

    def read(self, image: Image) -> bytes:
        if image.origin is None:
            data = self._store.images.blob("originals", image.id) or b""
        else:
            try:
                data = self._from_source(image.origin, image.size)
            except (SourceError, OSError) as error:
                raise NotFound(
                    f"The original of {image.name} is out of reach. Mount its source, or index "
                    "it at its new place with --source-name."
                ) from error
        # This also means that a link put in the file's place discloses nothing.
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise NotFound(f"The original of {image.name} has changed. Index it again.")
        return data

    def close(self) -> None:
        self._closing.close()
        self._archives.clear()

    def _from_source(self, origin: Origin, size: int) -> bytes:
        location = Path(os.fsdecode(self._store.sources.all()[origin.source_id].location))
        if location.is_dir():
            return _read(Folder(location), origin.path, size)
        status = location.stat()
        key = location, status.st_mtime_ns, status.st_size
        with self._turn:
            if key not in self._archives:
                if len(self._archives) >= OPEN_ARCHIVES:
                    self.close()
                self._archives[key] = self._closing.enter_context(open_source(location))
            return _read(self._archives[key], origin.path, size)


def _read(source: Source, path: bytes, size: int) -> bytes:
    entry = source.find(path, size)
    return entry.read() if entry.size == size else b""
