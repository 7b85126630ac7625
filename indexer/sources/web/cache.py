"""Downloaded files on this machine's disk, so that no later stage or preview fetches them again."""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from ticnn.types.errors import SourceError

SPARE_BYTES = 256 << 20  # of the disk are left to the store
WRITE_SECONDS = 3600  # after which a file that was never finished is deleted


class DownloadCache:
    """Each file is named after its SHA-256. Any may be deleted at any time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, sha256: str) -> bytes | None:
        try:
            data = (self._folder / sha256).read_bytes()
        except OSError:
            return None
        return data if hashlib.sha256(data).hexdigest() == sha256 else None

    def put(self, sha256: str, data: bytes) -> None:
        scratch = self._folder / f"{uuid.uuid4().hex}.part"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self._folder).free < SPARE_BYTES + len(data):
                raise SourceError("The disk is nearly full. Free some space.")
            scratch.write_bytes(data)
            scratch.replace(self._folder / sha256)
        except OSError as error:
            raise SourceError(f"It cannot be kept in the cache: {error.strerror}.") from error

    def trim(self, wanted: Container[str], most_bytes: int) -> None:
        """Delete the files that are not `wanted`, and the oldest of those past `most_bytes`."""
        with suppress(OSError):  # another job may be deleting too
            files = sorted(os.scandir(self._folder), key=lambda file: -file.stat().st_mtime)
            kept = 0
            for file in files:
                if (
                    file.name.endswith(".part")
                    and time.time() - file.stat().st_mtime < WRITE_SECONDS
                ):
                    continue
                kept += file.stat().st_size if file.name in wanted else 0
                if file.name not in wanted or kept > most_bytes:
                    os.unlink(file)
