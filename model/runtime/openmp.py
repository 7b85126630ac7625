"""On macOS, PyPI's torch and FAISS each bring a copy of LLVM's OpenMP runtime.

A process that loads both aborts or crashes. The switch that silences the abort is, in the
runtime's own words, unsafe and unsupported. So whichever is not in a process yet is kept out.
"""

import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def runtimes_clash() -> bool:
    """False on other systems, and for conda's packages, which share one runtime."""
    spec = find_spec("faiss")
    if spec is None or spec.origin is None:
        return False
    return Path(spec.origin).with_name(".dylibs").joinpath("libomp.dylib").exists()


def must_avoid_torch() -> bool:
    """Whether this process keeps itself free for FAISS."""
    return runtimes_clash() and "torch" not in sys.modules


def must_avoid_faiss() -> bool:
    """Whether torch came first, as in training or in a program that imports it."""
    return runtimes_clash() and "torch" in sys.modules and "faiss" not in sys.modules
