"""Each descriptor's nearest among another picture's.

This product of two matrices is most of verification's arithmetic. In 8-bit integers, ONNX Runtime
does it several times as fast as NumPy does in floats.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from model.features.pyramid import Floats
from model.runtime.onnx_session import Session, open_session

Bytes = NDArray[np.int8]

# Seven bits keep sums of two products within 16 bits, which CPUs without VNNI need.
LARGEST = 63
STEPS = 90  # for a value of 1; a descriptor's entries stay below 0.7
ROWS = 512  # at a time, so that the products stay in the processor's cache


def quantised(descriptors: Floats) -> Bytes:
    return np.asarray(np.rint(descriptors * STEPS).clip(-LARGEST, LARGEST), np.int8)


def nearest(ours: Bytes, theirs: Bytes) -> tuple[NDArray[np.intp], Floats]:
    """For each row of `ours` (N, D), the nearest row of `theirs` (M, D), and their cosine."""
    transposed = np.ascontiguousarray(theirs.T)
    unsigned = ours.view(np.uint8) ^ np.uint8(128)  # the quick kernels take the left side unsigned
    rows = np.empty(len(ours), np.intp)
    cosines = np.empty(len(ours), np.float32)
    for start in range(0, len(ours), ROWS):
        part = slice(start, start + ROWS)
        (products,) = _session().run(None, {"ours": unsigned[part], "theirs": transposed})
        rows[part] = products.argmax(axis=1)
        cosines[part] = products[np.arange(len(products)), rows[part]]
    return rows, cosines / np.float32(STEPS**2)


@cache
def _session() -> Session:
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["ours", "theirs", "zero"], ["products"])],
        "products",
        [
            helper.make_tensor_value_info("ours", TensorProto.UINT8, ["N", "D"]),
            helper.make_tensor_value_info("theirs", TensorProto.INT8, ["D", "M"]),
        ],
        [helper.make_tensor_value_info("products", TensorProto.INT32, ["N", "M"])],
        [helper.make_tensor("zero", TensorProto.UINT8, [], [128])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return open_session(model.SerializeToString(), threads=1)
