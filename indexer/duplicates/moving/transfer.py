"""The two halves of moving a file. Each may be killed at any point, and then be run again.

First the file gets its new name, and then it loses the old one, so it is never nowhere. No other
file is overwritten, and a file under its real name is always whole.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ticnn.types.errors import Conflict

PARTIAL = ".ticnn-partial"  # the name of a copy until it is whole


def hash_of(path: Path) -> str | None:
    """None if there is no file. A link to one is no file."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def place(source: Path, target: Path, sha256: str) -> None:
    """See that `target` has these bytes. Raises `Conflict` or `OSError`."""
    discard_partial(target)
    if os.path.lexists(target):
        if hash_of(target) != sha256:
            raise Conflict(f"{target} exists already.")
        return
    if hash_of(source) != sha256:
        raise Conflict(f"{source} is gone, or has changed.")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)  # unlike a rename, it refuses to replace a file
    except FileExistsError:
        raise Conflict(f"{target} exists already.") from None
    except OSError:  # another disk, or one without hard links
        _copy(source, target, sha256)
    sync_folder(target.parent)


def release(source: Path, target: Path) -> bool:
    """Remove `source` if `target` is a second file with its bytes. Returns whether it did."""
    if not (source.is_file() and target.is_file()) or source.resolve() == target.resolve():
        return False
    if not source.samefile(target) and hash_of(source) != hash_of(target):
        return False
    source.unlink()
    return True


def discard_partial(target: Path) -> None:
    """Remove what a killed copy to `target` has left."""
    partial = target.with_name(PARTIAL)
    if os.path.lexists(partial):
        partial.unlink()


def sync_folder(folder: Path) -> None:
    """Make its new names outlast a power cut. Windows and some network disks cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy(source: Path, target: Path, sha256: str) -> None:
    partial = target.with_name(PARTIAL)
    try:
        with source.open("rb") as old, partial.open("xb") as new:
            shutil.copyfileobj(old, new)
            new.flush()
            os.fsync(new.fileno())
        shutil.copystat(source, partial)
        if hash_of(partial) != sha256:
            raise Conflict(f"{source} did not arrive whole in {target.parent}.")
        try:
            os.link(partial, target)
        except OSError:
            if os.path.lexists(target):
                raise Conflict(f"{target} exists already.") from None
            partial.rename(target)
    finally:
        discard_partial(target)
