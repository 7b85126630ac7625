import os
import platform
import subprocess
import sys

import pytest

MANY_THREADS = """
import ctypes, os, threading
from concurrent.futures import ThreadPoolExecutor
from service.api.allocator import limit_arenas

limit_arenas()
count = 4 * os.cpu_count()
together = threading.Barrier(count)
with ThreadPoolExecutor(count) as pool:
    list(pool.map(lambda _: (bytearray(10_000), together.wait()), range(count)))
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize("chosen", [None, 3])
def test_threads_share_an_arena_for_each_core_unless_the_user_chooses(chosen, monkeypatch):
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    if chosen:
        monkeypatch.setenv("MALLOC_ARENA_MAX", str(chosen))
    command = [sys.executable, "-c", MANY_THREADS]
    statistics = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert statistics.count("Arena ") == (chosen or os.cpu_count())
