"""Grouping a picture's matches by where in it they lie."""

from collections.abc import Mapping

from indexer.search.score.evidence import SAME_PLACE
from indexer.search.types import Detection, Hit
from indexer.search.verify import outlines
from indexer.search.verify.verification import Verification
from model.features.pyramid import Floats


def objects_among(hits: list[Hit], verifications: Mapping[int, Verification]) -> list[Detection]:
    """`hits` are best first. Each place gets the outline of its best match."""
    places: list[tuple[Floats, list[Hit]]] = []
    for hit in hits:
        found = verifications.get(hit.image.id)
        if found is None or found.place is None or not found.match.verified:
            continue
        for outline, members in places:
            if outlines.overlap(outline, found.place) >= SAME_PLACE:
                members.append(hit)
                break
        else:
            places.append((found.place, [hit]))
    return [Detection(outlines.rounded(outline), members) for outline, members in places]
