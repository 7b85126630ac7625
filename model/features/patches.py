"""SigLIP 2's token for each patch of a picture, as compact codes, and how alike two sets are.

A descriptor says what a picture shows as a whole. Patches also say which parts two pictures
share, even in other light or from another side.
"""

import math
from dataclasses import dataclass

import numpy as np

from model.descriptor import Descriptors
from model.features.siglip_statistics import shipped

BITS = 320  # of each patch. A picture takes 7,840 bytes, so two fit one of SQLite's pages
BEST = 30  # patches: about as many as a small object covers
SUBJECT = 80  # patches: about as many as the subject of a catalogue shot covers
# Two views of a place have many patches that are each other's nearest. An object in other
# surroundings has few, and below this mean of their cosines they say nothing.
CHANCE_MUTUAL = 0.08


@dataclass(frozen=True)
class PatchSimilarity:
    """Each is a mean of cosines between patches."""

    best: float  # of the query's patches that match best
    shared: float  # the same of the candidate's, and more where many are mutually nearest


def encode(tokens: Descriptors) -> bytes:
    """A picture's tokens (patches, D) as the signs of their whitened values."""
    statistics = shipped()
    return np.packbits((tokens - statistics.patch_mean) @ statistics.patch_axes > 0).tobytes()


def decode(codes: bytes) -> Descriptors:
    """(patches, BITS), each row of unit length."""
    bits = np.unpackbits(np.frombuffer(codes, np.uint8)).reshape(-1, BITS)
    return (bits - np.float32(0.5)) * np.float32(2 / math.sqrt(BITS))


def compare(query: Descriptors, candidate: Descriptors) -> PatchSimilarity:
    """Of two decoded sets."""
    cosines = query @ candidate.T
    partners = cosines.argmax(axis=1)
    nearest = cosines[np.arange(len(query)), partners]
    nearest_to_theirs = cosines.max(axis=0)
    mutual = float(nearest[nearest >= nearest_to_theirs[partners]].sum()) / len(query)
    return PatchSimilarity(
        best=float(np.sort(nearest)[-BEST:].mean()),
        shared=float(np.sort(nearest_to_theirs)[-SUBJECT:].mean()) + max(mutual - CHANCE_MUTUAL, 0),
    )
