"""The one place that imports ONNX Runtime and sets its options."""

import os
from typing import TypeAlias

# It would report to Microsoft from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession


def open_session(graph: bytes, threads: int) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Workers that spin on after a run would take the cores that the search needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return Session(graph, options, providers=["CPUExecutionProvider"])
