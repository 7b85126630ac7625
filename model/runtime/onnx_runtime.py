"""ONNX Runtime on the CPU: int8 when the checkpoint has ranges, else float32."""

from collections.abc import Sequence

import numpy as np

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.imaging import Pixels
from model.runtime.onnx_graph import BODIES, build_graph
from model.runtime.onnx_session import Sessions
from model.runtime.separate import call_with_torch

BATCH = 2  # small enough for a layer's maps to stay in the cache


class OnnxRuntime:
    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.architecture in BODIES:
            self._graph = build_graph(checkpoint)
            self.label = "onnx int8" if checkpoint.ranges else "onnx float32"
        else:
            self._graph = call_with_torch("model.runtime.onnx_export:export_graph", checkpoint)
            self.label = "onnx float32"
        self._square_root = checkpoint.encoder.pooling.square_root
        self._sessions = Sessions(self._graph)

    def embed(self, pixels: Pixels | Sequence[Pixels], *, bulk: bool = False) -> Descriptors:
        session = self._sessions.get(bulk=bulk)
        pooled = [
            session.run(None, {"pixels": np.asarray(pixels[start : start + BATCH])})[0]
            for start in range(0, len(pixels), BATCH)
        ]
        return describe(np.concatenate(pooled), root=self._square_root)
