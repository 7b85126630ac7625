"""What a detection gives."""

from dataclasses import dataclass

from indexer.search.types import Hit
from ticnn.types.detections import Unit
from ticnn.types.results import Outline


@dataclass(frozen=True)
class Detection:
    """One object of the collection that a photo shows."""

    label: str
    hits: list[Hit]  # at its surest unit, best first
    units: list[Unit]  # the surest first

    @property
    def outline(self) -> Outline:
        return self.units[0].outline
