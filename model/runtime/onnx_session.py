"""The one place that imports ONNX Runtime and sets its options."""

import os
from functools import partial
from typing import TypeAlias

from model.once import Once
from model.runtime import cores

# It would report to Microsoft from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession

MAX_QUERY_THREADS = 8


def open_session(graph: bytes, threads: int) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Workers that spin on after a run would take the cores that the search needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return Session(graph, options, providers=["CPUExecutionProvider"])


class Sessions:
    """One graph's sessions, each opened at its first use."""

    def __init__(self, graph: bytes) -> None:
        self._bulk = Once(partial(open_session, graph, 1))
        threads = min(cores(), MAX_QUERY_THREADS)
        self._query = Once(partial(open_session, graph, threads)) if threads > 1 else self._bulk

    def get(self, *, bulk: bool) -> Session:
        """With `bulk` it uses one thread: the caller has a worker on each core."""
        return self._bulk() if bulk else self._query()
