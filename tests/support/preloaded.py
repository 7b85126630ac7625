"""What the process behind forks.py imports. None of it may start a thread or read a setting."""

import gc
from importlib import import_module

import pytest

from tests.support import caches

MODULES = (
    "service.cli.main",
    "service.api.server",
    "indexer.backends.local.driver",
    "indexer.backends.local.index",
    "indexer.search.rerank",
    "model.runtime.onnx_runtime",
    "rich.progress",
    "tests.support.forks",
    "indexer.backends.postgres.driver",
)

caches.install(pytest.MonkeyPatch())  # first, so that the routes' imports fill them
for name in MODULES:
    import_module(name)
gc.freeze()
