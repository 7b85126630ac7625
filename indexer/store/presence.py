"""How processes know that the owner of a task is still alive."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout


class Presence(Protocol):
    """A lock in one owner's name, which is freed however its process ends."""

    def hold(self) -> None: ...
    def release(self) -> None: ...
    def is_gone(self, owner: str) -> bool: ...


class FilePresence:
    def __init__(self, folder: Path, owner: str) -> None:
        self._folder = folder
        self._owner = owner
        self._own = self._lock_of(owner)

    def hold(self) -> None:
        self._own.acquire()

    def release(self) -> None:
        if self._own.is_locked:
            self._own.release(force=True)
            self._remove(self._owner)

    def is_gone(self, owner: str) -> bool:
        try:
            with self._lock_of(owner):
                pass
        except Timeout:
            return False
        except OSError:  # read-only storage, where nothing can be recorded either
            return True
        self._remove(owner)
        return True

    def _lock_of(self, owner: str) -> FileLock:
        return FileLock(self._folder / f"{owner}.lock", timeout=0, thread_local=False)

    def _remove(self, owner: str) -> None:
        with suppress(OSError):
            (self._folder / f"{owner}.lock").unlink()
