"""What the process behind forks.py imports. None of it may start a thread or read a setting."""

import gc
from importlib import import_module

MODULES = (
    "pytest",  # multiprocessing runs its parent's main script again in each fork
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

for name in MODULES:
    import_module(name)
gc.freeze()
