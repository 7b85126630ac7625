"""ONNX Runtime on the CPU: int8 when the checkpoint has ranges, else float32."""

import threading

import numpy as np

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.imaging import Pixels
from model.runtime import cores
from model.runtime.onnx_graph import BODIES, build_graph
from model.runtime.onnx_session import Session, open_session

BATCH = 2  # small enough for a layer's maps to stay in the cache
MAX_QUERY_THREADS = 8


class OnnxRuntime:
    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.architecture in BODIES:
            self._graph = build_graph(checkpoint)
            self.label = "onnx int8" if checkpoint.ranges else "onnx float32"
        else:
            from model.runtime.onnx_export import export_graph  # imports torch

            self._graph = export_graph(checkpoint)
            self.label = "onnx float32"
        self._square_root = checkpoint.encoder.pooling.square_root
        self._sessions: dict[int, Session] = {}  # by their number of threads
        self._sessions_lock = threading.Lock()

    def embed(self, pixels: Pixels, *, bulk: bool = False) -> Descriptors:
        session = self._session(1 if bulk else min(cores(), MAX_QUERY_THREADS))
        pooled = [
            session.run(None, {"pixels": pixels[start : start + BATCH]})[0]
            for start in range(0, len(pixels), BATCH)
        ]
        return describe(np.concatenate(pooled), root=self._square_root)

    def _session(self, threads: int) -> Session:
        with self._sessions_lock:
            if threads not in self._sessions:
                self._sessions[threads] = open_session(self._graph, threads)
            return self._sessions[threads]
