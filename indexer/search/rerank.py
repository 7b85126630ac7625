"""From a query's findings to its results: choose candidates, verify them, and score them."""

from dataclasses import replace
from functools import cache

import numpy as np

from indexer.search.findings import NEAREST_BESIDE_LARGE, UNVERIFIED, Findings
from indexer.search.neighbours import Neighbours
from indexer.search.score import confidence
from indexer.search.score.closeness import Values
from indexer.search.score.evidence import Evidence
from indexer.search.selection import Shown
from indexer.search.types import Hit, Query
from indexer.search.verify.match import Match
from indexer.search.verify.verification import Verification

CERTAIN = 100.0  # the log odds of the query's own image
# A sure copy of the query goes ahead of other views of its subject, however sure those are.
SURE = 3.0
COPY_BONUS = 30.0
# The score is fitted on catalogue pictures. A shopper's photo that merely looks alike says less.
VIEW_DOUBT = 1.5


def rerank(
    query: Query, pool: list[Hit], findings: Findings, neighbours: Neighbours, shown: Shown
) -> list[Hit]:
    """The best images that the filter keeps, each verified. `pool` has its nearest by cosine."""
    ids = candidates(query, pool, findings, neighbours, shown)
    hits = neighbours.hits(query.descriptor, ids)
    found = findings.matching.found
    first_guess = scored(query, hits, dict.fromkeys(ids, UNVERIFIED) | found, findings)

    # Of those that the findings have not verified, the best are verified and scored again.
    pictures = (hit for hit in shown.with_items(first_guess) if not hit.is_view)
    best = [hit.image.id for hit in shown.first_of_groups(pictures, shown.wanted)]
    further = findings.matching.of({*best, *likely(ids, findings, shown)} - {*found})
    results = [hit for hit in first_guess if hit.image.id in found]
    results += scored(query, hits, further, findings)
    return sorted(results, key=lambda hit: (-(hit.fused_score or 0), -hit.score, hit.image.id))


def likely(ids: list[int], findings: Findings, shown: Shown) -> list[int]:
    """The candidates that are verified whatever they look like."""
    copies = shown.kept(findings.copies())[: shown.wanted]
    worth_it = {*findings.matching.found, *findings.matching.more, *copies}
    return [image_id for image_id in ids if image_id in worth_it]


def candidates(
    query: Query, pool: list[Hit], findings: Findings, neighbours: Neighbours, shown: Shown
) -> list[int]:
    """Those of the findings that the filter keeps, and further ones where they are too few."""

    @cache
    def group(image_id: int) -> object:
        if shown.options.group_by:
            hits = shown.with_items(neighbours.hits(query.descriptor, [image_id]))
            return shown.group_of(hits[0]) if hits else image_id
        items = shown.answering_items
        numbers = items.numbers([image_id])[image_id] if items else {}
        return tuple(numbers) or image_id

    findings.matching.check_more(shown.kept, shown.wanted, group)
    ids = {hit.image.id for hit in pool}
    ids.update(findings.matching.found, findings.matching.more)
    if findings.large:
        ids.update(findings.large.to_show())
    for ranking in findings.rankings:
        ids.update(ranking.nearest()[: NEAREST_BESIDE_LARGE if findings.large else None])
    return shown.kept(sorted(ids))


def scored(
    query: Query,
    hits: list[Hit],
    verifications: dict[int, Verification],
    findings: Findings,
    *,
    apart: bool = False,
) -> list[Hit]:
    """Those of `hits` that are in `verifications`, with their confidences, the surest first."""
    hits = [hit for hit in hits if hit.image.id in verifications]
    if not hits:
        return []
    evidence = findings.evidence(
        {hit.image.id: verifications[hit.image.id] for hit in hits}, apart=apart
    )
    scores = log_odds(evidence, findings)
    if findings.items:
        links = findings.items.numbers(evidence)
        is_view = np.array([any(links[image_id].values()) for image_id in evidence])
        is_verified = np.array([verifications[image_id].match.verified for image_id in evidence])
        scores = scores - VIEW_DOUBT * (is_view & ~is_verified)
    is_copy = np.array([verifications[hit.image.id].is_copy for hit in hits], bool)
    return ordered(query, hits, verifications, scores + COPY_BONUS * (is_copy & (scores > SURE)))


def ordered(
    query: Query, hits: list[Hit], verifications: dict[int, Verification], scores: Values
) -> list[Hit]:
    results = []
    for hit, score in zip(hits, scores.clip(max=CERTAIN - 1).tolist(), strict=True):
        score = CERTAIN if hit.image.id == query.image_id else round(score, 6)
        match = _moved(verifications[hit.image.id].match, query.origin)
        sure = confidence.probability(score)
        results.append(replace(hit, match=match, fused_score=score, confidence=sure))
    return sorted(results, key=lambda hit: -(hit.fused_score or 0))


def log_odds(evidence: dict[int, Evidence], findings: Findings) -> Values:
    """By the full score where the large model has its say, and else by the light one."""
    rows = confidence.as_rows(list(evidence.values()))
    light = confidence.shipped(light=True)(rows)
    if findings.large is None:
        return light
    full = confidence.shipped(light=False)(rows)
    # An image that the model has not reached must not fall behind mere look-alikes.
    ceiling = findings.best_without_look
    if ceiling is not None:
        full = np.where(full > 0, full, ceiling - np.logaddexp(0, ceiling - full))
    looks = findings.large.looks(evidence)
    return np.where([image_id in looks for image_id in evidence], full, light)


def _moved(match: Match, origin: tuple[float, float]) -> Match:
    """From a box's own pixels to those of the whole query."""
    if match.query_outline is None:
        return match
    outline = [(x + origin[0], y + origin[1]) for x, y in match.query_outline]
    return replace(match, query_outline=outline)
