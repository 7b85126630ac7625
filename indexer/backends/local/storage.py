"""What kind of storage a collection's folder lies on."""

import os
import re
import subprocess
import sys
from pathlib import Path

# SQLite's write-ahead log needs memory that all its users share, which these cannot give.
_NETWORK = re.compile(
    r"nfs|cifs|smb|afp|afs|webdav|davfs|9p|v9fs|ceph|lustre|gpfs|beegfs|gfs|ocfs|vboxsf|drvfs"
    r"|fuse$|fuse\.(?!fuse-overlayfs|gocryptfs|encfs|mergerfs|shfs)|macfuse|osxfuse"
)
_REMOTE_DRIVE = 4  # Windows' DRIVE_REMOTE


def is_read_only(database: Path) -> bool:
    """Writing needs the folder too, for the journal."""
    return database.exists() and not all(os.access(p, os.W_OK) for p in (database, database.parent))


def uses_wal(database: Path) -> bool:
    """By the version of the file format in its header."""
    with database.open("rb") as file:
        return file.read(20)[18:] == b"\2\2"


def is_on_network(folder: Path) -> bool:
    real = Path(os.path.realpath(folder))
    if sys.platform == "win32":
        import ctypes

        return bool(ctypes.windll.kernel32.GetDriveTypeW(real.anchor) == _REMOTE_DRIVE)
    kinds = _mounts()
    kind = next((kinds[each] for each in (real, *real.parents) if each in kinds), "")
    return bool(_NETWORK.match(kind))


def _mounts() -> dict[Path, str]:
    """The kind of file system at each mount point. Of several at one point, the last counts."""
    if sys.platform != "linux":
        listing = subprocess.run(["/sbin/mount"], capture_output=True, text=True, errors="replace")
        found = re.findall(r" on (.+) \((\w+)", listing.stdout)
        return {Path(point): kind for point, kind in found}
    table = Path("/proc/self/mounts")
    lines = table.read_bytes().splitlines() if table.exists() else []
    return {_unescaped(line.split()[1]): line.split()[2].decode() for line in lines}


def _unescaped(point: bytes) -> Path:
    """Linux writes a space as a backslash and three octal digits."""
    plain = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), point)
    return Path(os.fsdecode(plain))
