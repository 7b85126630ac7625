"""ONNX Runtime on the CPU: int8 when the checkpoint has ranges, else float32."""

import os
import threading

import numpy as np

# It would report to Microsoft from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.imaging import Pixels
from model.runtime import cores
from model.runtime.onnx_graph import build_graph

BATCH = 2  # small enough for a layer's maps to stay in the cache


class OnnxRuntime:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.label = "onnx int8" if checkpoint.ranges else "onnx float32"
        self._graph = build_graph(checkpoint)
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._opening = threading.Lock()

    def embed(self, pixels: Pixels, *, bulk: bool = False) -> Descriptors:
        session = self._session(1 if bulk else min(cores(), 8))
        averages = [
            session.run(None, {"pixels": pixels[start : start + BATCH]})[0]
            for start in range(0, len(pixels), BATCH)
        ]
        return describe(np.concatenate(averages))

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        with self._opening:
            if threads not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = threads
                # Workers that spin on after a run would take the cores that the search needs.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                self._sessions[threads] = onnxruntime.InferenceSession(
                    self._graph, options, providers=["CPUExecutionProvider"]
                )
            return self._sessions[threads]
