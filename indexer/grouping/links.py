"""One stored image's links: how likely each of its neighbours is to show the same thing."""

from dataclasses import replace

import numpy as np

from indexer.grouping.clusters import COPY, SURE, UNRELATED
from indexer.grouping.inventory import Inventory
from indexer.records import Image
from indexer.search.loaded_models import ModelParts
from indexer.search.rankings import LOOK_ALIKE
from indexer.search.score import confidence
from indexer.search.verify import outlines
from indexer.search.verify.passes import FIRST_PASS
from indexer.search.verify.verification import Verification
from ticnn.types.search_options import SearchOptions

# Naming a group makes an item, which must not change how later images are grouped.
OPTIONS = SearchOptions(by_item=False)
# Few candidates will do, since the neighbours have their turn too.
SEARCH = (replace(FIRST_PASS[0], voted=3, nearest=3), *FIRST_PASS[1:])
MATCHES = 10
LOOK_ALIKES = 6  # the large model's nearest that are verified too
LARGEST_COPY = 1.3  # times the query's area


def links_of(inventory: Inventory, parts: ModelParts, content: str) -> dict[str, float]:
    """Log odds by content, from the first pass of a search.

    With the large model, they are the mean of the full and the light score. The full one alone
    joins any two things of a kind that the collection has no more of, such as its only two cats.
    """
    image = inventory.store.images.get(inventory.images[content][0])
    query = parts.queries.of_image(image, bulk=True)
    shown = parts.searcher.shown(OPTIONS, inventory.among)
    findings = parts.searcher.examiner(query, shown).examine_quickly(query, SEARCH, MATCHES)
    large = findings.large
    ids = {*findings.matching.found}
    if large:
        looks = large.looks(large.nearest(findings.copies())[:LOOK_ALIKES])
        ids.update(key for key, look in looks.items() if look.cosine >= LOOK_ALIKE)
    verifications = findings.matching.of(sorted(ids - {*inventory.images[content]}))
    evidence = findings.evidence(verifications)

    rows = confidence.as_rows(list(evidence.values()))
    odds = confidence.shipped(light=True)(rows)
    if large:
        has_look = np.isin(list(evidence), list(large.looks(evidence)))
        odds = np.where(has_look, (odds + confidence.shipped(light=False)(rows)) / 2, odds)
    is_copy = np.array([_is_whole_copy(verifications[key], image) for key in evidence], bool)
    odds = np.where(is_copy & (odds > SURE), COPY, odds.clip(max=SURE))
    links = inventory.by_content(zip(evidence, odds.round(2).tolist(), strict=True))
    return {other: value for other, value in links.items() if value > UNRELATED}


def _is_whole_copy(found: Verification, query: Image) -> bool:
    """A picture that holds the query among other things, such as a collage, is none."""
    return (
        found.is_copy
        and outlines.area(found.footprint) <= LARGEST_COPY * query.width * query.height
    )
