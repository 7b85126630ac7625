"""Packages that an installation may lack. Under `./run` they are installed at their first need."""

import os
import subprocess
import threading
from importlib import invalidate_caches
from importlib.util import find_spec

from ticnn.types.errors import ModelError

# By module, the extra that brings it.
EXTRAS = {
    "matplotlib": "experiments",
    "psycopg": "postgresql",
    "pyarrow": "ray",
    "ray": "ray",
    "s3fs": "s3",
    "torch": "train",
    "transformers": "transformers",
}
INSTALLER = "TICNN_INSTALLER"  # `./run` sets this variable to its own path

_locks = {extra: threading.Lock() for extra in EXTRAS.values()}


def ensure_installed(module: str) -> bool:
    """Whether `module` can be imported, after an attempt to install it if it could not."""
    extra = EXTRAS[module]
    installer = os.environ.get(INSTALLER)
    with _locks[extra]:  # no thread may find a package that is half installed
        if installer and not find_spec(module):
            subprocess.run([installer, "install", extra], stdin=subprocess.DEVNULL, check=False)
            invalidate_caches()
        return find_spec(module) is not None


def remedy(module: str) -> str:
    """The sentence that tells a user how to get `module`."""
    extra = EXTRAS[module]
    if os.environ.get(INSTALLER):
        return f"Its installation failed. Try again with `./run install {extra}`."
    return f'Install it with `pip install ".[{extra}]"`.'


def require_torch() -> None:
    if not ensure_installed("torch"):
        raise ModelError(f"This needs PyTorch. {remedy('torch')}")
