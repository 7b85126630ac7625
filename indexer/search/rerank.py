"""Rerank: candidates from both indexes, verified, and ordered by the fitted score."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from indexer.search.candidates import Candidates
from indexer.search.detect.places import objects_among
from indexer.search.passes import DETECTION_PASS, FIRST_PASS, THOROUGH_PASS
from indexer.search.query import QueryPicture
from indexer.search.score import confidence, other_models
from indexer.search.score.evidence import Evidence, descriptor_evidence, gather
from indexer.search.types import POOL, Detection, Hit, Match, Query, Ranking, Scope
from indexer.search.verify.verification import Verification
from indexer.search.votes.index import LocalIndex
from indexer.store.keypoints import Keypoints
from model.descriptor import Descriptors
from model.runtime.blas import single_threaded

# A match this good ends the search after its first pass.
CLEAR_INLIERS = 20
CLEAR_AGREEMENT = 0.55

CERTAIN = 100.0  # the log odds of the query's own image
CENTRAL_CANDIDATES = 10
OTHER_CANDIDATES = 20  # from each other model of the collection
UNCHECKED = "It was not among the best candidates of either index."


class LocalReranker:
    def __init__(self, table: Keypoints, index: LocalIndex) -> None:
        self._table = table
        self._index = index

    def rerank(self, query: Query, pool: list[Hit], scope: Scope) -> list[Hit]:
        """`pool` is the descriptors' nearest, in order. The result may hold other images too."""
        if not pool:
            return pool
        central = None
        with single_threaded():
            picture = query.picture() if query.picture else None
            if picture is None:
                return _scored(query, {hit.image.id: hit for hit in pool}, {}, None)
            found = self._candidates(picture, pool, scope)
            rankings = scope.other_rankings()
            proposed = [scope.hits(ranking.nearest[:OTHER_CANDIDATES]) for ranking in rankings]
            found.add(_alternating(*proposed))
            found.check(pool, FIRST_PASS, proposed)
            others = (
                v for image_id, v in found.verifications.items() if image_id != query.image_id
            )
            if not any(map(_is_clear, others)):
                central = picture.central_descriptors
                nearer = scope.nearest(central, CENTRAL_CANDIDATES)
                found.add(nearer)
                found.check(_alternating(pool, nearer), THOROUGH_PASS, proposed)
            return _scored(query, found.hits, found.verifications, central, rankings)

    def detect(self, query: Query, pool: list[Hit], scope: Scope) -> list[Detection]:
        """Every match of each place in the picture, the surest place first."""
        if not pool or query.picture is None:
            return []
        with single_threaded():
            found = self._candidates(query.picture(), pool, scope)
            found.check(pool, FIRST_PASS)
            found.check(pool, DETECTION_PASS)
            hits = _scored(query, found.hits, found.verifications, None, anywhere=True)
            return objects_among(hits, found.verifications)

    def _candidates(self, picture: QueryPicture, pool: list[Hit], scope: Scope) -> Candidates:
        found = Candidates(self._table, self._index, picture, scope)
        found.add(pool)
        return found


def _is_clear(found: Verification) -> bool:
    return found.match.inliers >= CLEAR_INLIERS and found.appearance.agreement >= CLEAR_AGREEMENT


def _alternating(*lists: list[Hit]) -> list[Hit]:
    hits = [hit for rank in zip_longest(*lists) for hit in rank if hit is not None]
    return list({hit.image.id: hit for hit in hits}.values())


def _scored(
    query: Query,
    candidates: dict[int, Hit],
    verifications: dict[int, Verification],
    central: Descriptors | None,
    rankings: Sequence[Ranking] = (),
    *,
    anywhere: bool = False,
) -> list[Hit]:
    """With `anywhere`, an object in the background counts as much as the main one."""
    hits = list(candidates.values())
    descriptors = np.stack([hit.descriptor for hit in hits])
    # The query's own image is no rival of the others.
    rivals = {key: value for key, value in verifications.items() if key != query.image_id}
    leading = descriptor_evidence(query.descriptor, central, descriptors, min(POOL, len(hits)))
    evidence = gather(
        other_models.averaged(leading, rankings, list(candidates)),
        [rivals.get(image_id) or Verification() for image_id in candidates],
    )
    if anywhere:
        evidence = [replace(item, in_background=0) for item in evidence]
    scores = np.full(len(hits), CERTAIN)
    others = [row for row, image_id in enumerate(candidates) if image_id != query.image_id]
    if others:
        scores[others] = (
            confidence.shipped().log_odds([evidence[row] for row in others]).clip(max=CERTAIN - 1)
        )
    return [
        _result(hits[row], verifications, evidence[row], float(scores[row]), query.origin)
        for row in np.argsort(-scores, kind="stable").tolist()
    ]


def _result(
    hit: Hit,
    verifications: dict[int, Verification],
    evidence: Evidence,
    score: float,
    origin: tuple[float, float],
) -> Hit:
    found = verifications.get(hit.image.id)
    return replace(
        hit,
        match=_moved(found.match, origin) if found else None,
        unchecked=None if found else UNCHECKED,
        fused_score=score,
        confidence=confidence.probability(score),
        evidence=evidence,
    )


def _moved(match: Match, origin: tuple[float, float]) -> Match:
    """From a box's own pixels to those of the whole query."""
    if match.query_outline is None:
        return match
    outline = [(x + origin[0], y + origin[1]) for x, y in match.query_outline]
    return replace(match, query_outline=outline)
