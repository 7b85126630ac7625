"""Writes ONNX nodes for a checkpoint's layers, in float32 or quantised to int8.

A tensor is named after the torch module that puts it out, with a trailing + after a ReLU.
`Checkpoint.ranges` uses the same names. A tensor with a range is quantised and dequantised
again; ONNX Runtime fuses each such pair with its neighbours into an integer kernel.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from model.checkpoint import Checkpoint

BATCH_NORM_EPSILON = 1e-5
# Without VNNI, the CPU adds pairs of products in 16 bits. Seven-bit weights cannot overflow
# them, and using those everywhere gives the same descriptors on every machine.
WEIGHT_LIMIT = 63


class NodeWriter:
    """Collects a graph's nodes and constants, and names their tensors."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: NDArray[Any] | np.generic) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


class OnnxWriter(NodeWriter):
    """Each method takes the names of tensors, adds nodes, and returns the name of the result."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.weights = checkpoint.weights
        self.ranges = checkpoint.ranges
        self.input_size = checkpoint.input_size
        self.steps: dict[str, np.float32] = {}  # the quantisation scale of each tensor

    def rounded(self, tensor: str, name: str) -> str:
        """`tensor` quantised to 8 bits over the range `name`; unchanged in a float32 graph."""
        if not self.ranges:
            return tensor
        low, high = self.ranges[name]
        step = np.float32(max(high - low, 1e-6) / 255)
        scale = self.constant(step)
        zero_point = self.constant(np.uint8(round(-low / step)))
        quantised = self.node("QuantizeLinear", tensor, scale, zero_point)
        tensor = self.node("DequantizeLinear", quantised, scale, zero_point)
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
        """The convolution `name` with the batch norm `norm` folded in.

        Without `pad`, the padding is half the kernel.
        """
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
        integers = self.constant(np.rint(values).astype(dtype))
        scales = self.constant(steps)
        zero_points = self.constant(np.zeros(len(steps), dtype))
        return self.node("DequantizeLinear", integers, scales, zero_points, axis=0)

    def relu(self, tensor: str, name: str) -> str:
        return self.rounded(self.node("Relu", tensor), name)

    def max_pool(self, tensor: str, name: str, pad: int) -> str:
        pooled = self.node("MaxPool", tensor, kernel_shape=[3, 3], strides=[2, 2], pads=[pad] * 4)
        return self.rounded(pooled, name)
