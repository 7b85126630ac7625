"""SigLIP's two towers in ONNX Runtime, written from the published weights without torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from model.imaging import Pixels
from model.runtime.onnx_session import Sessions
from model.runtime.onnx_transformer import HEAD_WIDTH, Floats, TransformerWriter

DEPTH = 12
WIDTH = 768
PATCH = 16
INPUT = "tokens"


class ImageTower:
    def __init__(self, weights: Path) -> None:
        writer = _writer(weights, "vision_model")
        kernel, bias = writer.parameters("embeddings.patch_embedding")
        positions = writer.weight("embeddings.position_embedding.weight")
        tokens = writer.linear(INPUT, kernel.reshape(WIDTH, -1), bias + positions)
        tokens = writer.norm(_layers(writer, tokens), "post_layernorm")
        shape = (1, len(positions), 3 * PATCH * PATCH)
        result = writer.node("Concat", _pooled(writer, tokens), tokens, axis=1)
        self._sessions = Sessions(writer.serialised(INPUT, shape, result))

    def run(self, pixels: Pixels, *, bulk: bool) -> Floats:
        """One picture (S, S, 3) to (1 + patches, WIDTH): the pooled vector, then each patch's.

        A batch would be no quicker.
        """
        grid = len(pixels) // PATCH
        patches = pixels.reshape(grid, PATCH, grid, PATCH, 3).transpose(0, 2, 4, 1, 3)
        values = patches.reshape(1, grid * grid, -1).astype(np.float32) / 127.5 - 1
        return np.asarray(self._sessions.get(bulk=bulk).run(None, {INPUT: values})[0][0])


class TextTower:
    def __init__(self, weights: Path) -> None:
        self._weights = weights
        writer = _writer(weights, "text_model")
        positions = writer.weight("embeddings.position_embedding.weight")
        tokens = _layers(writer, writer.node("Add", INPUT, writer.constant(positions)))
        last = writer.node("Gather", tokens, writer.constant(np.array([-1])), axis=1)
        result = writer.linear(writer.norm(last, "final_layer_norm"), *writer.parameters("head"))
        self._sessions = Sessions(writer.serialised(INPUT, (1, *positions.shape), result))

    def run(self, tokens: Sequence[int]) -> Floats:
        """Padded token ids to (WIDTH,). Their rows are read from the file: all take 786 MB."""
        table = _open(self._weights).get_slice("text_model.embeddings.token_embedding.weight")
        rows = {token: table[token : token + 1] for token in set(tokens)}
        values = np.concatenate([rows[token] for token in tokens])[None]
        return np.ravel(self._sessions.get(bulk=False).run(None, {INPUT: values})[0])


def _open(weights: Path) -> Any:
    return safe_open(weights, "np")


def _writer(weights: Path, tower: str) -> TransformerWriter:
    file = _open(weights)
    return TransformerWriter(lambda key: file.get_tensor(f"{tower}.{key}"))


def _layers(writer: TransformerWriter, tokens: str) -> str:
    for number in range(DEPTH):
        tokens = writer.layer(tokens, f"encoder.layers.{number}")
    return tokens


def _pooled(writer: TransformerWriter, tokens: str) -> str:
    """One learned query attends to all tokens, and a perceptron follows."""
    weights = np.split(writer.weight("head.attention.in_proj_weight"), 3)
    biases = np.split(writer.weight("head.attention.in_proj_bias"), 3)
    probe = weights[0] @ writer.weight("head.probe").ravel() + biases[0]
    keys, values = (each.reshape(-1, HEAD_WIDTH, WIDTH) for each in weights[1:])
    # The query is fixed, so it is projected back once, in place of projecting every token.
    askers = probe.reshape(-1, 1, HEAD_WIDTH) @ keys / np.float32(HEAD_WIDTH**0.5)
    scores = writer.node("MatMul", tokens, writer.constant(askers[:, 0].T))
    shares = writer.node("Transpose", writer.node("Softmax", scores, axis=1), perm=[2, 0, 1])
    means = writer.node("MatMul", shares, tokens)  # (heads, 1, WIDTH)
    mixed = writer.node("MatMul", means, writer.constant(values.transpose(0, 2, 1)))
    mixed = writer.node("Reshape", mixed, writer.constant(np.array([1, 1, WIDTH])))
    mixed = writer.node("Add", mixed, writer.constant(biases[2]))
    pooled = writer.linear(mixed, *writer.parameters("head.attention.out_proj"))
    hidden = writer.linear(
        writer.norm(pooled, "head.layernorm"), *writer.parameters("head.mlp.fc1")
    )
    change = writer.linear(writer.gelu(hidden), *writer.parameters("head.mlp.fc2"))
    return writer.node("Add", pooled, change)
