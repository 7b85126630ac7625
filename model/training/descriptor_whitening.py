"""Fitting the whitening layer on pairs of views."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from model.checkpoint import Checkpoint, Weights
from model.encoders.resnet import ATTENTIVE, WHITENED
from model.runtime import Compute
from model.training.augmentation import as_pixels
from model.training.batches import Steps
from model.training.calibration import calibrate, has_onnx
from model.training.data import Photos
from model.training.loading import loaded
from model.training.recipe import Recipe
from ticnn.types.errors import InvalidInput

# Added to every direction's variance, in units of the mean variance. Without it, whitening would
# amplify the weakest directions, which are mostly noise.
SHRINKAGE = 1.0
# Added to every whitened value to make it positive, in standard deviations. Under 1% of the values
# stay negative, and two unrelated pictures get a cosine of about 0.86.
OFFSET = 2.5


def check_whitenable(model: Checkpoint) -> None:
    if model.architecture not in (ATTENTIVE.name, WHITENED.name):
        raise InvalidInput(
            f"--whitening-steps needs the default model, or a ResNet-18 and --add-attention. "
            f"{model.name} is a {model.architecture}."
        )


def whitened(model: Checkpoint, photos: Photos, recipe: Recipe, device: str) -> Checkpoint:
    """`model` with a new whitening layer, in place of any that it has."""
    weights = {key: value for key, value in model.weights.items() if "whitening" not in key}
    plain = calibrate(replace(model, architecture=ATTENTIVE.name, weights=weights), photos)
    runtime = Compute("auto" if has_onnx() else "torch", device).open(plain)
    pairs = replace(recipe, objective="contrastive", view_size=model.input_size)
    steps = Steps(photos, pairs)
    descriptors = []
    for batch in loaded(steps, range(recipe.steps, recipe.steps + recipe.whitening_steps), device):
        descriptors.append(runtime.embed(as_pixels(batch.views)))
    layer = fit_whitening(np.concatenate(descriptors).astype(np.float64))
    return replace(model, architecture=WHITENED.name, weights=weights | layer)


def fit_whitening(descriptors: NDArray[np.float64]) -> Weights:
    """From (2 N, D), each two rows being views of one thing.

    A direction shrinks if all pictures vary along it, and if two views of one thing do.
    """
    dimensions = descriptors.shape[1]
    identity = np.eye(dimensions)
    spreads = np.cov(descriptors.T), np.cov((descriptors[0::2] - descriptors[1::2]).T)
    covariance = sum(spread * dimensions / (np.trace(spread) + 1e-12) for spread in spreads) / 2
    strengths, axes = np.linalg.eigh(covariance + SHRINKAGE * identity)
    # Whitened values sum to zero, so that the offset adds the same to every product of two.
    matrix = (axes / np.sqrt(strengths)) @ axes.T @ (identity - 1 / dimensions)
    return {
        "whitening.mean": descriptors.mean(axis=0).astype(np.float32),
        "whitening.matrix": matrix.astype(np.float16),
        "whitening.offset": np.full(dimensions, OFFSET / dimensions**0.5, np.float32),
    }
