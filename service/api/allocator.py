"""Keeping a busy server's memory level."""

import ctypes
import os
import platform

M_ARENA_MAX = -8  # from glibc's malloc.h


def limit_arenas() -> None:
    """One of glibc's heaps for each core, instead of eight. Call it before threads start.

    Searches move among many threads, and each heap keeps most of the memory that they free.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, os.cpu_count() or 1)
