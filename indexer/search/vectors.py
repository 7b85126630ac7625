"""Checking the vectors that users bring."""

import numpy as np
from numpy.typing import ArrayLike

from indexer.records import ModelInfo
from model.descriptor import Descriptors
from ticnn.types.errors import InvalidInput


def unit_vectors(vectors: ArrayLike, model: ModelInfo | None = None) -> Descriptors:
    """One vector or several, of any length, as descriptors (N, D) that fit `model`."""
    try:
        rows = np.atleast_2d(np.asarray(vectors, np.float64))
    except (TypeError, ValueError) as error:
        raise InvalidInput("Vectors must be lists of numbers, all of one length.") from error
    if rows.ndim != 2:
        raise InvalidInput(f"Vectors must have the shape (N, D), not {rows.shape}.")
    if model is not None and rows.shape[1] != model.dimensions:
        raise InvalidInput(
            f"The model {model.name} has vectors of {model.dimensions} values, not {rows.shape[1]}."
        )
    largest = np.abs(rows).max(axis=1, keepdims=True, initial=0)
    if not (np.isfinite(largest) & (largest > 0)).all():
        raise InvalidInput("A vector must hold only finite numbers, and not only zeros.")
    rows = rows / largest  # so that no square overflows
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)
