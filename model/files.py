"""Finding and hashing files, and writing a file so that it is whole or absent."""

import hashlib
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Folders that operating systems, NAS boxes and archivers fill with previews and deleted files.
SYSTEM_FOLDERS = frozenset(
    {
        "@eadir",
        "@recycle",
        "@recently-snapshot",
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "__macosx",
        "lost+found",
        "recycler",
        "system volume information",
    }
)


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or one that a system made for itself."""
    return name.startswith(".") or name.lower() in SYSTEM_FOLDERS


def walk(
    root: Path,
    on_error: Callable[[Path, OSError], None],
    allowed: Callable[[Path], bool] = lambda _: True,
) -> Iterator[Path]:
    """Yield everything under `root` that is not a folder or litter, in a stable order.

    A link to a folder is followed unless the walk reaches that folder anyway. A link whose
    target is not `allowed` is reported to `on_error`, like a folder that cannot be listed.
    """
    real_root = root.resolve()
    entered: set[Path] = set()
    pending = [(root, real_root)]  # each folder as it was reached, and with its links resolved
    while pending:
        folder, real = pending.pop()
        links_into_root = folder != root and real.is_relative_to(real_root) and folder.is_symlink()
        if real in entered or links_into_root:
            continue
        entered.add(real)
        try:
            with os.scandir(folder) as entries:
                listing = sorted(
                    (entry.name, entry.is_symlink(), entry.is_dir(follow_symlinks=False))
                    for entry in entries
                    if not is_litter(entry.name)
                )
        except OSError as error:
            on_error(folder, error)
            continue
        folders = []
        for name, is_link, is_folder in listing:
            path = folder / name
            if is_link:
                target = Path(os.path.realpath(path))
                if not allowed(target):
                    on_error(path, PermissionError("it links outside the configured roots"))
                elif not os.path.isdir(target):
                    yield path
                elif not real.is_relative_to(target):  # a link to a parent would be a loop
                    folders.append((path, target))
            elif is_folder:
                folders.append((path, real / name))
            else:
                yield path
        pending.extend(reversed(folders))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` once it is written and flushed to disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def digest_of(file: bytes | Path) -> bytes:
    """The SHA-256 of these bytes, or of the file at this path."""
    if isinstance(file, bytes):
        return hashlib.sha256(file).digest()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
