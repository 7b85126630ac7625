"""Moving one file without overwriting another, and without a moment in which it is nowhere."""

import hashlib
import os
import shutil
from pathlib import Path

from ticnn.types.errors import Conflict


def has_bytes(path: Path, sha256: str) -> bool:
    """Whether it is a file, not a link, with this hash."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def move(source: Path, target: Path, sha256: str) -> None:
    """Raises `Conflict` or `OSError`, and then the source is as it was."""
    if not has_bytes(source, sha256):
        raise Conflict(f"{source} is gone, or has changed.")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _duplicate(source, target, sha256)
    except FileExistsError:
        raise Conflict(f"{target} exists already.") from None
    try:
        source.unlink()
    except OSError:
        if source.exists():
            target.unlink()
        raise


def _duplicate(source: Path, target: Path, sha256: str) -> None:
    """A rename would replace the target in silence. Making a link or a new file refuses to."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:  # another disk, or one without hard links
        _copy(source, target, sha256)


def _copy(source: Path, target: Path, sha256: str) -> None:
    with source.open("rb") as old:
        new = target.open("xb")
        try:
            with new:
                shutil.copyfileobj(old, new)
                new.flush()
                os.fsync(new.fileno())
            shutil.copystat(source, target)
            if not has_bytes(target, sha256):
                raise Conflict(f"{source} did not arrive whole in {target.parent}.")
        except BaseException:
            target.unlink()
            raise
