"""Small models of the kinds that users bring."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}


class MeanColour:
    """An encoder object that also knows three words."""

    name = "mean-colour"

    def encode(self, images):
        return [np.asarray(image).mean(axis=(0, 1)) + 1 for image in images]

    def encode_text(self, texts):
        return [COLOURS.get(text, (1, 1, 1)) for text in texts]


def write_onnx(path, cell=8, **preprocessing):
    """A graph for one picture of 32 px, which averages cells and puts them out in a row."""
    nodes = [
        helper.make_node(
            "AveragePool", ["in"], ["cells"], kernel_shape=[cell] * 2, strides=[cell] * 2
        ),
        helper.make_node("Flatten", ["cells"], ["out"]),
    ]
    graph = helper.make_graph(
        nodes,
        "cells",
        [helper.make_tensor_value_info("in", TensorProto.FLOAT, (1, 3, 32, 32))],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
    )
    onnx.save(
        helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path
    )
    stated = {"size": 32, "mean": [0.5] * 3, "std": [0.5] * 3} | preprocessing
    path.with_suffix(".json").write_text(json.dumps(stated))
    return path
