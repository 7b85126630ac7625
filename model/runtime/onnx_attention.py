"""The attention layer as ONNX nodes. It is small, and so stays in float32."""

import numpy as np

from model.layers.constants import ATTENTION_DILATIONS, ATTENTION_GRID
from model.runtime.onnx_writer import OnnxWriter


def attention_weights(graph: OnnxWriter, maps: str, side: int) -> str:
    """As `SpatialAttention` and `attention_weights` give them, on the grid. `side` is the maps'."""
    cells = graph.node("Relu", _convolution(graph, maps, "reduce"))
    cells = resized(graph, cells, side, ATTENTION_GRID)
    context = _convolution(graph, graph.node("GlobalAveragePool", cells), "context")
    cells = graph.node("Add", cells, context)
    for number, dilation in enumerate(ATTENTION_DILATIONS):
        change = graph.node("Relu", _convolution(graph, cells, f"body.{number}", dilation))
        cells = graph.node("Add", cells, change)
    shares = graph.node("Sigmoid", _convolution(graph, cells, "score"))
    shares = graph.node("Add", shares, graph.constant(np.float32(1e-6)))
    return graph.node("Div", shares, graph.node("GlobalMaxPool", shares))


def resized(graph: OnnxWriter, maps: str, side: int, new_side: int) -> str:
    """Bilinear interpolation, as a matrix product along each axis."""
    places = (np.arange(new_side) + 0.5) * side / new_side - 0.5
    matrix = np.array([np.interp(places, np.arange(side), row) for row in np.eye(side)], np.float32)
    across = graph.node("MatMul", maps, graph.constant(matrix))
    return graph.node("MatMul", graph.constant(matrix.T), across)


def _convolution(graph: OnnxWriter, maps: str, name: str, dilation: int = 1) -> str:
    kernel = graph.weights[f"attention.{name}.weight"].astype(np.float32)
    bias = graph.weights[f"attention.{name}.bias"].astype(np.float32)
    pads = [kernel.shape[-1] // 2 * dilation] * 4
    operands = graph.constant(kernel), graph.constant(bias)
    return graph.node("Conv", maps, *operands, dilations=[dilation] * 2, pads=pads)
