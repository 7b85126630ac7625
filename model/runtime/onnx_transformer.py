"""Writes ONNX nodes for the layers of a vision or text transformer, with int8 products.

A few tokens and a few channels hold values far above the others'. ONNX Runtime's quantiser, with
one scale for a whole tensor, therefore leaves SigLIP's descriptors at a cosine of 0.8. Here a
Hadamard matrix spreads each channel over a block of them, and most layers scale each token by its
own largest value before it is rounded. Neither needs pictures to calibrate on.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from model.runtime.onnx_writer import WEIGHT_LIMIT, NodeWriter

Floats = NDArray[np.float32]
MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's fused operators
HEAD_WIDTH = 64
EPSILON = np.float32(1e-6)
ZERO = np.uint8(128)  # the quick kernels take the tokens unsigned
BLOCK = 32  # channels that are rotated together


class TransformerWriter(NodeWriter):
    """Methods take and return the names of tensors (1, tokens, width)."""

    def __init__(self, weight: Callable[[str], Floats]) -> None:
        super().__init__()
        self.weight = weight

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self.weight(f"{name}.weight"), self.weight(f"{name}.bias")

    def norm(self, tokens: str, name: str) -> str:
        operands = map(self.constant, self.parameters(name))
        return self.node("LayerNormalization", tokens, *operands, epsilon=float(EPSILON))

    def linear(self, tokens: str, weight: Floats, bias: Floats) -> str:
        """In float32. `weight` is (outputs, inputs)."""
        product = self.node("MatMul", tokens, self.constant(weight.T))
        return self.node("Add", product, self.constant(bias))

    def integer_linears(self, tokens: str, *layers: tuple[Floats, Floats]) -> list[str]:
        """Several linear layers of the same tokens, each given as its weight and bias."""
        rotated = self._rotated(tokens, layers[0][0].shape[1])
        highest = self.node("ReduceMax", rotated, axes=[0, 2], keepdims=0)
        lowest = self.node("ReduceMin", rotated, axes=[0, 2], keepdims=0)
        largest = self.node("Max", highest, self.node("Neg", lowest), self.constant(EPSILON))
        steps = self.node("Mul", largest, self.constant(np.float32(1 / 127)))
        zeros = self.node("Expand", self.constant(ZERO), self.node("Shape", steps))
        integers = self.node("QuantizeLinear", rotated, steps, zeros, axis=1)
        column = self.node("Unsqueeze", steps, self.constant(np.array([1])))
        results = []
        for weight, bias in layers:
            weights, weight_steps = self._integers(weight)
            operands = weights, self.constant(np.float32(1)), weight_steps, self.constant(ZERO)
            product = self.node("MatMulIntegerToFloat", integers, *operands, domain=MICROSOFT)
            results.append(self.node("Add", self.node("Mul", product, column), self.constant(bias)))
        return results

    def coarse_linear(self, tokens: str, weight: Floats, bias: Floats) -> str:
        """With one scale for all tokens. It is quicker, and as exact for a perceptron's input."""
        rotated = self._rotated(tokens, weight.shape[1])
        integers, steps = self._integers(weight)
        operands = integers, steps, "", self.constant(bias)
        return self.node("DynamicQuantizeMatMul", rotated, *operands, domain=MICROSOFT)

    def _integers(self, weight: Floats) -> tuple[str, str]:
        """A weight (outputs, inputs), rotated and rounded to (inputs, outputs), and its steps."""
        rotated = (weight.reshape(-1, BLOCK) @ _hadamard(BLOCK)).reshape(weight.shape)
        steps = np.abs(rotated).max(axis=1) / WEIGHT_LIMIT + np.float32(1e-12)
        integers = np.rint(rotated / steps[:, None]).astype(np.int8)
        return self.constant(integers.T), self.constant(steps)

    def _rotated(self, tokens: str, width: int) -> str:
        blocks = self.node("Reshape", tokens, self.constant(np.array([-1, BLOCK])))
        blocks = self.node("MatMul", blocks, self.constant(_hadamard(BLOCK)))
        return self.node("Reshape", blocks, self.constant(np.array([1, -1, width])))

    def attention(self, query: str, key: str, value: str, width: int) -> str:
        heads = width // HEAD_WIDTH
        return self.node("MultiHeadAttention", query, key, value, domain=MICROSOFT, num_heads=heads)

    def gelu(self, tokens: str) -> str:
        """The approximation by tanh."""
        return self.node("FastGelu", tokens, domain=MICROSOFT)

    def layer(self, tokens: str, name: str) -> str:
        """Self-attention and a perceptron, each after a norm, under transformers' key names."""
        query, key, value, output = (
            self.parameters(f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")
        )
        normed = self.norm(tokens, f"{name}.layer_norm1")
        queries, keys, values = self.integer_linears(normed, query, key, value)
        mixed = self.attention(queries, keys, values, width=len(query[0]))
        tokens = self.node("Add", tokens, *self.integer_linears(mixed, output))

        normed = self.norm(tokens, f"{name}.layer_norm2")
        hidden = self.coarse_linear(normed, *self.parameters(f"{name}.mlp.fc1"))
        (change,) = self.integer_linears(self.gelu(hidden), self.parameters(f"{name}.mlp.fc2"))
        return self.node("Add", tokens, change)

    def serialised(self, source: str, shape: Sequence[int], result: str) -> bytes:
        """The graph from the float32 tensor `source` to `result`."""
        graph = helper.make_graph(
            self.nodes,
            "transformer",
            [helper.make_tensor_value_info(source, TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(result, TensorProto.FLOAT, None)],
            self.constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(graph, ir_version=9, opset_imports=versions)
        return bytes(model.SerializeToString())


def _hadamard(size: int) -> Floats:
    """An orthogonal matrix whose entries all have one magnitude. `size` is a power of two."""
    numbers = np.arange(size)
    signs = (-1.0) ** np.bitwise_count(numbers[:, None] & numbers)
    return np.asarray(signs / np.sqrt(size), np.float32)
