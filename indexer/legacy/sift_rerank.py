"""Reordering the best candidates by geometry, colour and the company they keep."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from indexer.execution.threads import in_parallel
from indexer.legacy.sift_cache import FeatureCache
from indexer.legacy.sift_fusion import fuse
from indexer.search.types import Hit, Match, Query, Scope
from model.descriptor import Descriptors

if TYPE_CHECKING:
    from indexer.legacy.sift_features import Features

POOL = 40  # candidates that are reordered, whatever k is
DEPTH = 20  # of those, how many are verified
MIRRORED_DEPTH = 6
TOO_DEEP = f"Only the {DEPTH} nearest candidates are checked."


@dataclass(frozen=True, init=False)
class Probe(Query):
    """A query with the features that this reranker compares."""

    features: "Callable[[], Features | str]" = str  # or why there are none
    matches: dict[int, Match | str] = field(default_factory=dict)  # by image id: work already done

    def __init__(
        self,
        descriptor: Descriptors,
        features: "Callable[[], Features | str]",
        origin: tuple[float, float] = (0, 0),
        warning: str | None = None,
        matches: dict[int, Match | str] | None = None,
        **rest: Any,
    ) -> None:
        super().__init__(descriptor, origin, warning, **rest)
        vars(self).update(features=features, matches={} if matches is None else matches)


class Reranker:
    def __init__(self, cache: FeatureCache) -> None:
        self._cache = cache

    def rerank(self, probe: Query, pool: list[Hit], scope: Scope | None = None) -> list[Hit]:
        """`pool` is in the order of the cosines. Nothing is added to it, so `scope` is unused."""
        if not isinstance(probe, Probe):
            raise TypeError("This reranker needs a Probe, such as Engine.probe gives.")
        if not pool:
            return pool
        self._check(probe, pool[:DEPTH])
        outcomes = [probe.matches[hit.image.id] for hit in pool[:DEPTH]]
        outcomes += [TOO_DEEP] * (len(pool) - len(outcomes))
        hits = [
            replace(hit, match=outcome)
            if isinstance(outcome, Match)
            else replace(hit, unchecked=outcome)
            for hit, outcome in zip(pool, outcomes, strict=True)
        ]
        fused = zip(hits, fuse(probe.descriptor, hits[:POOL]).tolist(), strict=False)
        ordered = sorted(fused, key=lambda pair: -pair[1])
        return [
            replace(
                hit, fused_score=score, confidence=float(bool(hit.match and hit.match.verified))
            )
            for hit, score in ordered
        ] + hits[POOL:]

    def _check(self, probe: Probe, candidates: list[Hit]) -> None:
        query = probe.features()
        todo = [item for item in enumerate(candidates) if item[1].image.id not in probe.matches]

        def check(item: tuple[int, Hit]) -> Match | str:
            if isinstance(query, str):
                return query
            theirs = self._cache.of(item[1].image)
            if isinstance(theirs, str):
                return theirs
            return _moved(_compare(query, theirs, mirrored=item[0] < MIRRORED_DEPTH), probe.origin)

        for (_, hit), outcome in zip(todo, in_parallel(check, todo), strict=True):
            probe.matches[hit.image.id] = outcome


def _compare(query: "Features", candidate: "Features", *, mirrored: bool) -> Match:
    from indexer.legacy.sift_verify import verify

    match = verify(query, candidate)
    # A symmetric object matches its mirror image a little, so only many points settle it.
    if mirrored and match.inliers < len(query.points) / 5:
        return max(match, verify(query.mirrored, candidate), key=lambda found: found.inliers)
    return match


def _moved(match: Match, origin: tuple[float, float]) -> Match:
    """From a box's own pixels to those of the whole query."""
    if match.query_outline is None:
        return match
    return replace(
        match, query_outline=[(x + origin[0], y + origin[1]) for x, y in match.query_outline]
    )
