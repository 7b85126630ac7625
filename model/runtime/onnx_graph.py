"""Writes a checkpoint as an ONNX graph straight from its weights, so torch is not needed.

A tensor is named after the torch module that puts it out, and `Checkpoint.ranges` uses the
same names. A tensor with a range is rounded to 8 bits; ONNX Runtime fuses those
quantise and dequantise pairs into integer kernels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from model.checkpoint import Checkpoint
from model.errors import ModelError

BATCH_NORM_EPSILON = 1e-5
POOL_EPSILON = 1e-4
# Without VNNI, the CPU adds pairs of products in 16 bits. Seven-bit weights cannot overflow
# them, and using those everywhere gives the same descriptors on every machine.
WEIGHT_LIMIT = 63


class Graph:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.weights, self.ranges = checkpoint.weights, checkpoint.ranges
        self.input_size = checkpoint.input_size
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.steps: dict[str, np.float32] = {}  # of each rounded tensor

    def constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def rounded(self, tensor: str, name: str) -> str:
        if not self.ranges:
            return tensor
        low, high = self.ranges[name]
        step = np.float32(max(high - low, 1e-6) / 255)
        scale = self.constant(step), self.constant(np.uint8(round(-low / step)))
        tensor = self.node("DequantizeLinear", self.node("QuantizeLinear", tensor, *scale), *scale)
        self.steps[tensor] = step
        return tensor

    def convolution(
        self,
        tensor: str,
        name: str,
        norm: str | None = None,
        *,
        stride: int = 1,
        pad: int = -1,
        groups: int = 1,
    ) -> str:
        """The convolution `name` with the batch norm `norm` folded in."""
        kernel = self.weights[f"{name}.weight"].astype(np.float32)
        if norm is None:
            bias = self.weights[f"{name}.bias"].astype(np.float32)
        else:
            gain, shift, mean, variance = (
                self.weights[f"{norm}.{part}"].astype(np.float32)
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain /= np.sqrt(variance + BATCH_NORM_EPSILON)
            kernel *= gain[:, None, None, None]
            bias = shift - mean * gain
        operands = (
            self._integer_operands(kernel, bias, self.steps[tensor])
            if self.ranges
            else (self.constant(kernel), self.constant(bias))
        )
        pad = kernel.shape[-1] // 2 if pad < 0 else pad
        return self.node(
            "Conv", tensor, *operands, strides=[stride] * 2, pads=[pad] * 4, group=groups
        )

    def _integer_operands(
        self, kernel: NDArray[np.float32], bias: NDArray[np.float32], input_step: np.float32
    ) -> tuple[str, str]:
        steps = np.abs(kernel).max(axis=(1, 2, 3)) / WEIGHT_LIMIT
        # A dead filter's step must stay large enough for its bias to fit 32 bits.
        steps = np.maximum(steps, np.abs(bias) / input_step / 2**30 + 1e-12)
        return (
            self._integers(kernel / steps[:, None, None, None], steps, np.int8),
            self._integers(bias / (steps * input_step), steps * input_step, np.int32),
        )

    def _integers(self, values: NDArray[Any], steps: NDArray[Any], dtype: type) -> str:
        parts: tuple[NDArray[Any], ...]
        parts = np.rint(values).astype(dtype), steps, np.zeros(len(steps), dtype)
        return self.node("DequantizeLinear", *map(self.constant, parts), axis=0)

    def relu(self, tensor: str, name: str) -> str:
        return self.rounded(self.node("Relu", tensor), name)

    def max_pool(self, tensor: str, name: str, pad: int) -> str:
        pooled = self.node("MaxPool", tensor, kernel_shape=[3, 3], strides=[2, 2], pads=[pad] * 4)
        return self.rounded(pooled, name)


def _alexnet(graph: Graph, maps: str) -> str:
    for index in (0, 3, 6, 8, 10):
        name = f"features.{index}"
        geometry = {"stride": 4, "pad": 2} if index == 0 else {}
        maps = graph.convolution(maps, name, None, **geometry)
        maps = graph.relu(maps, f"{name}+")
        if index in (0, 3, 10):
            maps = graph.max_pool(maps, f"{name}+", pad=0)
    return maps


def _alexnet_caffe(graph: Graph, maps: str) -> str:
    for index, groups in (0, 1), (4, 2), (8, 1), (10, 2), (12, 2):
        name = f"features.{index}"
        geometry = {"stride": 4, "pad": 2} if index == 0 else {"groups": groups}
        maps = graph.node("Relu", graph.convolution(maps, name, None, **geometry))
        if index in (0, 4):
            maps = graph.node("LRN", maps, size=5)
        if index in (0, 4, 12):
            maps = graph.max_pool(maps, name, pad=0)
    return maps


def _tiled(graph: Graph, maps: str) -> str:
    side = graph.input_size
    for stage, shrink in ("first", 1), ("second", 4):
        maps = graph.node("AveragePool", maps, kernel_shape=[shrink] * 2, strides=[shrink] * 2)
        maps = graph.convolution(maps, f"{stage}.whiten", pad=0)
        filters = graph.weights[f"{stage}.filters.weight"].astype(np.float32)
        tile, _, count, channels, size, _ = filters.shape
        side = side // shrink - graph.weights[f"{stage}.whiten.weight"].shape[-1] - size + 2
        # As in TiledConv2d: each filter at its own offset in a kernel that spans the tile.
        wide = np.zeros((count, tile, tile, channels, *[size + tile - 1] * 2), np.float32)
        for y, x in np.ndindex(tile, tile):
            wide[:, y, x, :, y : y + size, x : x + size] = filters[y, x]
        kernel, pads = graph.constant(wide.reshape(-1, *wide.shape[3:])), [-side % tile] * 2
        maps = graph.node("Conv", maps, kernel, strides=[tile] * 2, pads=[0, 0, *pads])
        maps = graph.node("DepthToSpace", maps, blocksize=tile, mode="CRD")
        bounds = (graph.constant(np.array(pair)) for pair in ([0, 0], [side, side], [2, 3]))
        maps = graph.node("Slice", maps, *bounds)
        ones = graph.constant(np.ones((count, 1, 3, 3), np.float32))
        epsilon = graph.constant(np.full(count, POOL_EPSILON, np.float32))
        squares = graph.node("Mul", maps, maps)
        sums = graph.node("Conv", squares, ones, epsilon, pads=[1] * 4, group=count)
        maps = graph.node("Sqrt", sums)
    return maps


def _resnet(graph: Graph, maps: str) -> str:
    maps = graph.relu(graph.convolution(maps, "conv1", "bn1", stride=2), "bn1+")
    maps = graph.max_pool(maps, "bn1+", pad=1)
    for stage in (1, 2, 3, 4):
        index = 0
        while f"layer{stage}.{index}.conv1.weight" in graph.weights:
            stride = 2 if stage > 1 and index == 0 else 1
            maps = _block(graph, maps, f"layer{stage}.{index}", stride)
            index += 1
    return maps


def _block(graph: Graph, maps: str, block: str, stride: int) -> str:
    shortcut = maps
    if f"{block}.downsample.0.weight" in graph.weights:
        norm = f"{block}.downsample.1"
        shortcut = graph.convolution(maps, f"{block}.downsample.0", norm, stride=stride)
        shortcut = graph.rounded(shortcut, norm)
    depth = 3 if f"{block}.conv3.weight" in graph.weights else 2
    for number in range(1, depth + 1):
        norm = f"{block}.bn{number}"
        step = stride if number == depth - 1 else 1
        maps = graph.convolution(maps, f"{block}.conv{number}", norm, stride=step)
        maps = graph.rounded(maps, norm) if number == depth else graph.relu(maps, f"{norm}+")
    return graph.relu(graph.node("Add", maps, shortcut), block)


BODIES: dict[str, Callable[[Graph, str], str]] = {
    "alexnet": _alexnet,
    "alexnet-caffe": _alexnet_caffe,
    "tiled": _tiled,
    "resnet18": _resnet,
    "resnet50": _resnet,
}


def build_graph(checkpoint: Checkpoint) -> bytes:
    """A serialised model from `pixels`, uint8 (N, S, S, 3), to channel averages (N, D)."""
    graph = Graph(checkpoint)
    side = checkpoint.input_size
    # A whole row of each: broadcasting over just three channels takes a tenth of the run.
    mean, std = (
        np.tile(np.float32(255) * np.array(values, np.float32), (side, 1))
        for values in (checkpoint.mean, checkpoint.std)
    )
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
