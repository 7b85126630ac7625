"""ONNX graphs of the shipped and the original architectures, written straight from the weights.

They let those checkpoints start without importing torch, and run in int8. A new architecture
needs nothing here: `onnx_export` exports its torch network.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from model.checkpoint import Checkpoint
from model.layers.constants import ATTENTION_GRID, WHITENING_EPSILON
from model.runtime.onnx_attention import attention_weights, resized
from model.runtime.onnx_writer import OnnxWriter
from ticnn.types.errors import ModelError

POOL_EPSILON = 1e-4  # as in SqrtPool


def _alexnet(graph: OnnxWriter, maps: str) -> str:
    for index in (0, 3, 6, 8, 10):
        name = f"features.{index}"
        geometry = {"stride": 4, "pad": 2} if index == 0 else {}
        maps = graph.convolution(maps, name, None, **geometry)
        maps = graph.relu(maps, f"{name}+")
        if index in (0, 3, 10):
            maps = graph.max_pool(maps, f"{name}+", pad=0)
    return maps


def _alexnet_caffe(graph: OnnxWriter, maps: str) -> str:
    for index, groups in (0, 1), (4, 2), (8, 1), (10, 2), (12, 2):
        name = f"features.{index}"
        geometry = {"stride": 4, "pad": 2} if index == 0 else {"groups": groups}
        maps = graph.node("Relu", graph.convolution(maps, name, None, **geometry))
        if index in (0, 4):
            maps = graph.node("LRN", maps, size=5)
        if index in (0, 4, 12):
            maps = graph.max_pool(maps, name, pad=0)
    return maps


def _tiled(graph: OnnxWriter, maps: str) -> str:
    side = graph.input_size
    for stage, shrink in ("first", 1), ("second", 4):
        maps = graph.node("AveragePool", maps, kernel_shape=[shrink] * 2, strides=[shrink] * 2)
        maps = graph.convolution(maps, f"{stage}.whiten", pad=0)
        filters = graph.weights[f"{stage}.filters.weight"].astype(np.float32)
        whitening_size = graph.weights[f"{stage}.whiten.weight"].shape[-1]
        side = side // shrink - (whitening_size - 1) - (filters.shape[-1] - 1)
        maps = _tiled_convolution(graph, maps, filters, side)
        maps = _sqrt_pool(graph, maps, channels=filters.shape[2])
    return maps


def _tiled_convolution(
    graph: OnnxWriter, maps: str, filters: NDArray[np.float32], side: int
) -> str:
    """As TiledConv2d does with wide kernels. `side` is that of the output."""
    tile, _, count, channels, size, _ = filters.shape
    wide_size = size + tile - 1
    wide = np.zeros((count, tile, tile, channels, wide_size, wide_size), np.float32)
    for y, x in np.ndindex(tile, tile):
        wide[:, y, x, :, y : y + size, x : x + size] = filters[y, x]
    kernel = graph.constant(wide.reshape(-1, channels, wide_size, wide_size))
    pad = -side % tile
    maps = graph.node("Conv", maps, kernel, strides=[tile] * 2, pads=[0, 0, pad, pad])
    maps = graph.node("DepthToSpace", maps, blocksize=tile, mode="CRD")
    starts = graph.constant(np.array([0, 0]))
    ends = graph.constant(np.array([side, side]))
    axes = graph.constant(np.array([2, 3]))
    return graph.node("Slice", maps, starts, ends, axes)


def _sqrt_pool(graph: OnnxWriter, maps: str, channels: int) -> str:
    ones = graph.constant(np.ones((channels, 1, 3, 3), np.float32))
    epsilon = graph.constant(np.full(channels, POOL_EPSILON, np.float32))
    squares = graph.node("Mul", maps, maps)
    sums = graph.node("Conv", squares, ones, epsilon, pads=[1] * 4, group=channels)
    return graph.node("Sqrt", sums)


def _resnet(graph: OnnxWriter, maps: str) -> str:
    return _stage(graph, _three_stages(graph, maps), 4)


def _attentive_resnet(graph: OnnxWriter, maps: str) -> str:
    maps = _three_stages(graph, maps)
    side = math.ceil(graph.input_size / 16)
    weights = attention_weights(graph, maps, side)
    half = graph.constant(np.float32(0.5))
    softened = graph.node("Add", graph.node("Mul", weights, half), half)
    maps = graph.node("Mul", maps, resized(graph, softened, ATTENTION_GRID, side))
    maps = _stage(graph, graph.rounded(maps, "layer3"), 4)
    return graph.node("Mul", maps, resized(graph, weights, ATTENTION_GRID, math.ceil(side / 2)))


def _whitened_resnet(graph: OnnxWriter, maps: str) -> str:
    mean, matrix, offset = (
        graph.constant(graph.weights[f"whitening.{part}"].astype(np.float32))
        for part in ("mean", "matrix", "offset")
    )
    averages = graph.node("ReduceMean", _attentive_resnet(graph, maps), axes=[2, 3], keepdims=0)
    epsilon = graph.constant(np.float32(WHITENING_EPSILON))
    roots = graph.node("Sqrt", graph.node("Add", averages, epsilon))
    centred = graph.node("Sub", graph.node("LpNormalization", roots), mean)
    whitened = graph.node("LpNormalization", graph.node("MatMul", centred, matrix))
    values = graph.node("Relu", graph.node("Add", whitened, offset))
    squares = graph.node("Mul", values, values)
    return graph.node("Unsqueeze", squares, graph.constant(np.array([2, 3])))


def _three_stages(graph: OnnxWriter, maps: str) -> str:
    maps = graph.relu(graph.convolution(maps, "conv1", "bn1", stride=2), "bn1+")
    maps = graph.max_pool(maps, "bn1+", pad=1)
    for stage in (1, 2, 3):
        maps = _stage(graph, maps, stage)
    return maps


def _stage(graph: OnnxWriter, maps: str, stage: int) -> str:
    index = 0
    while f"layer{stage}.{index}.conv1.weight" in graph.weights:
        stride = 2 if stage > 1 and index == 0 else 1
        maps = _block(graph, maps, f"layer{stage}.{index}", stride)
        index += 1
    return maps


def _block(graph: OnnxWriter, maps: str, block: str, stride: int) -> str:
    shortcut = maps
    if f"{block}.downsample.0.weight" in graph.weights:
        norm = f"{block}.downsample.1"
        shortcut = graph.convolution(maps, f"{block}.downsample.0", norm, stride=stride)
        shortcut = graph.rounded(shortcut, norm)
    depth = 3 if f"{block}.conv3.weight" in graph.weights else 2
    for number in range(1, depth + 1):
        norm = f"{block}.bn{number}"
        own_stride = stride if number == depth - 1 else 1
        maps = graph.convolution(maps, f"{block}.conv{number}", norm, stride=own_stride)
        maps = graph.rounded(maps, norm) if number == depth else graph.relu(maps, f"{norm}+")
    return graph.relu(graph.node("Add", maps, shortcut), block)


BODIES: dict[str, Callable[[OnnxWriter, str], str]] = {
    "alexnet": _alexnet,
    "alexnet-caffe": _alexnet_caffe,
    "tiled": _tiled,
    "resnet18": _resnet,
    "resnet50": _resnet,
    "resnet18-attention": _attentive_resnet,
    "resnet18-attention-whitened": _whitened_resnet,
}


def build_graph(checkpoint: Checkpoint) -> bytes:
    """A serialised model from `pixels`, uint8 (N, S, S, 3), to channel averages (N, D)."""
    graph = OnnxWriter(checkpoint)
    side = checkpoint.input_size
    # Repeated for a whole row of pixels: ONNX Runtime broadcasts three values so slowly that
    # it would take a tenth of the model's time.
    mean = np.tile(255 * np.array(checkpoint.mean, np.float32), (side, 1))
    std = np.tile(255 * np.array(checkpoint.std, np.float32), (side, 1))
    maps = graph.node("Cast", "pixels", to=TensorProto.FLOAT)
    maps = graph.node("Sub", maps, graph.constant(mean))
    maps = graph.node("Mul", maps, graph.constant(1 / std))
    maps = graph.node("Transpose", maps, perm=[0, 3, 1, 2])
    try:
        maps = BODIES[checkpoint.architecture](graph, graph.rounded(maps, "input"))
    except KeyError as error:
        raise ModelError(f"The checkpoint {checkpoint.name!r} lacks {error}.") from error
    averages = graph.node("ReduceMean", maps, axes=[2, 3], keepdims=0)
    body = helper.make_graph(
        graph.nodes,
        checkpoint.architecture,
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["N", side, side, 3])],
        [helper.make_tensor_value_info(averages, TensorProto.FLOAT, ["N", checkpoint.dimensions])],
        graph.constants,
    )
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
