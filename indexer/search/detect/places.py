"""Every object that one picture shows: its matches, grouped by where in it they lie."""

from dataclasses import replace

from indexer.search.detect.types import Detection
from indexer.search.findings import Findings
from indexer.search.neighbours import Neighbours
from indexer.search.rerank import ordered
from indexer.search.score import confidence
from indexer.search.score.evidence import SAME_PLACE, Evidence
from indexer.search.selection import Shown
from indexer.search.types import Hit, Query
from indexer.search.verify import outlines
from model.features.pyramid import Floats

SUBJECT_SHARE = 0.3  # of a snapshot, that its subject usually takes


def detect(
    query: Query, findings: Findings, neighbours: Neighbours, shown: Shown
) -> list[Detection]:
    """Each object once, the surest first, with the outline of its best match."""
    matches = {key: found for key, found in findings.matching.found.items() if found.match.verified}
    hits = neighbours.hits(query.descriptor, shown.kept(matches))
    evidence = findings.evidence({hit.image.id: matches[hit.image.id] for hit in hits})
    rows = confidence.as_rows(list(map(_as_subject, evidence.values())))

    places: list[tuple[Floats, list[Hit]]] = []
    for hit in ordered(query, hits, matches, confidence.shipped(light=True)(rows)):
        place = matches[hit.image.id].place
        assert place is not None
        for outline, members in places:
            if outlines.overlap(outline, place) >= SAME_PLACE:
                members.append(hit)
                break
        else:
            places.append((place, [hit]))

    objects: dict[str | int, Detection] = {}
    for outline, members in places:
        if best := shown.select(members):
            objects.setdefault(
                shown.group(best[0].image), Detection(outlines.rounded(outline), best)
            )
    return list(objects.values())


def _as_subject(evidence: Evidence) -> Evidence:
    """An object counts as much at the edge of the picture as in its middle."""
    share = max(evidence.share_of_query, SUBJECT_SHARE**0.5)
    return replace(evidence, in_background=0, off_centre=0, share_of_query=share)
