"""What a detection gives."""

from dataclasses import dataclass

from indexer.search.types import Hit
from indexer.search.verify.match import Outline


@dataclass(frozen=True)
class Detection:
    """One object of the collection that a photo shows."""

    outline: Outline  # in the photo's upright pixels
    hits: list[Hit]  # best first
