"""A rerank whose answers are items. All of an item's pictures count towards its confidence.

Which pictures are weighed and verified depends only on the query and the item. So here too, a
filter chooses the picture that is shown, and has no bearing on the confidence.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np

from indexer.search.findings import UNVERIFIED, Findings
from indexer.search.item_lookup import ItemLookup
from indexer.search.neighbours import Neighbours
from indexer.search.rankings import RESAVED
from indexer.search.rerank import CERTAIN, candidates, likely, scored
from indexer.search.score import confidence
from indexer.search.selection import Shown, within
from indexer.search.types import Hit, Query
from model.descriptor import Descriptors

Value = TypeVar("Value")

SPARE = 3  # items beyond those wanted, which their further pictures may bring ahead
MOST_WEIGHED = 12  # of an item's pictures, besides those that the findings have verified
MOST_VERIFIED = 2  # of those


def rerank_items(
    query: Query,
    pool: list[Hit],
    findings: Findings,
    neighbours: Neighbours,
    shown: Shown,
    items: ItemLookup,
) -> list[Hit]:
    """The best items that the filter keeps, each with its verified pictures, the best first."""
    ids = candidates(query, pool, findings, neighbours, shown)
    hits = neighbours.hits(query.descriptor, ids)
    known = findings.matching.of(likely(ids, findings, shown))
    first_guess = scored(query, hits, dict.fromkeys(ids, UNVERIFIED) | known, findings)
    answers = shown.answers(first_guess, query.image_id)
    matches = [hit for hit in answers if hit.match and hit.match.verified]
    count = shown.options.k + SPARE
    chosen = shown.first_of_groups(answers, count) + shown.first_of_groups(matches, count)

    numbers = {hit.item.number for hit in chosen if hit.item}
    pictures = {
        number: within(shown.among, [*own, *views])
        for number, (own, views) in items.pictures(numbers).items()
    }
    item_scores, verified = _item_scores(query, pictures, findings, neighbours)

    to_show = {hit.image.id for hit in chosen + matches}.union(shown.kept(verified))
    hits += neighbours.hits(query.descriptor, to_show.difference(ids))
    best_first = scored(query, hits, findings.matching.of(to_show), findings, apart=True)
    results = []
    for hit in shown.with_items(best_first):
        if hit.item is None:
            results.append(hit)
        elif (score := item_scores.get(hit.item.number)) is not None:
            sure = confidence.probability(score)
            results.append(replace(hit, fused_score=score, confidence=sure))
    return sorted(results, key=lambda hit: -(hit.fused_score or 0))


def _item_scores(
    query: Query, pictures: dict[int, list[int]], findings: Findings, neighbours: Neighbours
) -> tuple[dict[int, float], set[int]]:
    """The log odds of each item, from its pictures' ids, and the pictures that were verified."""
    found = findings.matching.found
    voted = findings.matching.voted()
    weighed = _weighed(query, pictures, findings, neighbours)
    hits = neighbours.hits(query.descriptor, {each for ids in weighed.values() for each in ids})
    verifications = {hit.image.id: found.get(hit.image.id, UNVERIFIED) for hit in hits}
    first_guess = {hit.image.id: hit for hit in scored(query, hits, verifications, findings)}

    to_verify = {}
    for number, ids in weighed.items():
        rest = [first_guess[each] for each in ids if each in first_guess and each not in found]
        rest.sort(key=lambda hit: (hit.image.id not in voted, -(hit.fused_score or 0)))
        to_verify[number] = {hit.image.id for hit in rest[:MOST_VERIFIED]}
    checked = findings.matching.of(set().union(*to_verify.values()))
    rescored = {hit.image.id: hit for hit in scored(query, hits, checked, findings)}

    scores = {}
    for number, ids in weighed.items():
        own = ((rescored if each in to_verify[number] else first_guess).get(each) for each in ids)
        if present := list(filter(None, own)):
            scores[number] = _score(present)
    return scores, {*checked, *first_guess.keys() & found.keys()}


def _weighed(
    query: Query, pictures: dict[int, list[int]], findings: Findings, neighbours: Neighbours
) -> dict[int, list[int]]:
    """Of each item's pictures, the verified ones, and the likeliest of the rest without copies."""
    ids, descriptors = neighbours.table.fetch({each for ids in pictures.values() for each in ids})
    by_id = dict(zip(ids.tolist(), descriptors, strict=True))
    found = findings.matching.found
    proposed = findings.matching.voted().union(findings.nearest()[-1])

    def rank(image_id: int) -> tuple[bool, bool, float, int]:
        cosine = float(by_id[image_id] @ query.descriptor)
        return image_id not in found, image_id not in proposed, -cosine, image_id

    weighed = {}
    for number, own in pictures.items():
        ranked = sorted(by_id.keys() & own, key=rank)
        distinct = _without_copies((each, by_id[each]) for each in ranked)
        rest = (each for each in distinct if each not in found)
        weighed[number] = [*filter(found.__contains__, ranked), *islice(rest, MOST_WEIGHED)]
    return weighed


def _score(hits: list[Hit]) -> float:
    """The odds of an item's pictures add up. A copy of a better one is no further evidence."""
    hits = sorted(hits, key=lambda hit: -(hit.fused_score or 0))
    scores = np.array([*_without_copies((hit.fused_score or 0, hit.descriptor) for hit in hits)])
    together = min(float(np.logaddexp.reduce(scores)), CERTAIN - 1)
    return CERTAIN if scores[0] == CERTAIN else round(together, 6)


def _without_copies(described: Iterable[tuple[Value, Descriptors]]) -> Iterator[Value]:
    """The values whose descriptors repeat no earlier one."""
    earlier: list[Descriptors] = []
    for value, descriptor in described:
        if all(descriptor @ other < RESAVED for other in earlier):
            earlier.append(descriptor)
            yield value
