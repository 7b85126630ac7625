"""Telling whether a file is still being copied."""

import os
import signal
import sys
import time
from pathlib import Path

QUIET_SECONDS = 2.0


def is_being_written(path: Path) -> bool:
    """It was changed a moment ago, or a program on this machine has it open for writing."""
    try:
        return abs(time.time() - path.stat().st_mtime) < QUIET_SECONDS or _has_writer(path)
    except OSError:
        return False


def _has_writer(path: Path) -> bool:
    """Linux refuses a read lease on such a file. It tells only the file's owner, and root."""
    if sys.platform != "linux":
        return False
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # A writer that comes during the lease signals its holder, and the default signal kills.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return _is_on_a_disk(descriptor)
    finally:
        os.close(descriptor)
    return False


def _is_on_a_disk(descriptor: int) -> bool:
    """A network share refuses any lease that its server has not delegated."""
    if sys.platform != "linux":
        return True
    device = os.fstat(descriptor).st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    for mount in Path("/proc/self/mountinfo").read_bytes().splitlines():
        if mount.split()[2] == number.encode():
            return not mount.partition(b" - ")[2].startswith((b"nfs", b"cifs", b"smb"))
    return True
