"""Exports a checkpoint's torch network to ONNX, for a model without a graph in `onnx_graph`."""

import io
import threading
import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from model.checkpoint import Checkpoint
from model.network import Network
from model.runtime.onnx_session import open_session
from ticnn.types.errors import ExportFailed

TOLERANCE = 1e-3  # of the largest output

_exporting = threading.Lock()  # the exporter keeps its state in globals


class _FromPixels(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        pooled: Tensor = self.network(pixels.permute(0, 3, 1, 2).float() / 255)
        return pooled


@torch.no_grad()
def export_graph(checkpoint: Checkpoint) -> bytes:
    """A serialised float32 model from `pixels`, uint8 (N, S, S, 3), to pooled features (N, D).

    Raises `ExportFailed` unless ONNX Runtime runs it and agrees with torch.
    """
    network = _FromPixels(Network(checkpoint)).eval()
    side = checkpoint.input_size
    pixels = np.random.default_rng(0).integers(0, 256, (3, side, side, 3), dtype=np.uint8)
    # Tracing records one run, and may freeze its batch size or a branch without an error.
    # So the check takes other pictures than the trace, and another number of them.
    traced = torch.from_numpy(pixels[:1])
    checked = pixels[1:]
    expected = network(torch.from_numpy(checked)).numpy()
    try:
        graph = _trace(network, traced)
        actual = open_session(graph, threads=1).run(None, {"pixels": checked})[0]
    except Exception as error:  # the exporter and ONNX Runtime share no base class
        raise _failed(checkpoint, str(error).strip().partition("\n")[0]) from error
    if not _agree(actual, expected):
        raise _failed(checkpoint, "its export gives other values than torch")
    return graph


def _failed(checkpoint: Checkpoint, cause: str) -> ExportFailed:
    return ExportFailed(
        f"{checkpoint.architecture} cannot run in ONNX Runtime ({cause}). Use --runtime torch."
    )


def _trace(network: nn.Module, pixels: Tensor) -> bytes:
    file = io.BytesIO()
    with _exporting, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about what tracing might freeze, which is checked
        torch.onnx.export(
            network,
            (pixels,),
            file,  # type: ignore[arg-type]
            input_names=["pixels"],
            dynamic_axes={"pixels": {0: "N"}},
            # This runs at every start. The newer exporter takes several times as long, and
            # needs the package onnxscript.
            dynamo=False,
        )
    return file.getvalue()


def _agree(actual: NDArray[np.float32], expected: NDArray[np.float32]) -> bool:
    if actual.shape != expected.shape:
        return False
    return bool(np.abs(actual - expected).max() <= TOLERANCE * np.abs(expected).max())
