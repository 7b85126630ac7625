"""What a result says of its verification. It loads no OpenCV."""

from dataclasses import dataclass

Outline = list[tuple[float, float]]


@dataclass(frozen=True)
class Match:
    """The outcome of comparing two pictures' local features."""

    verified: bool
    inliers: int
    outline: Outline | None = None  # the shared region, in the candidate's upright pixels
    query_outline: Outline | None = None
