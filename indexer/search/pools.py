"""Each query's nearest images that the filter keeps: enough of them to select from."""

from collections.abc import Sequence

import numpy as np

from indexer.records import Ids
from indexer.search.neighbours import Neighbours
from indexer.search.selection import Shown
from indexer.search.types import Hit, Query
from indexer.store.store import Store
from ticnn.types.filters import FIRST_IS, Condition, Filter

PER_GROUP = 4  # images that are fetched at first for each group or item that is wanted
MOST_FETCHED = 1000  # up to here, fetching more is quicker than leaving out the items found


def pools(
    store: Store, neighbours: Neighbours, queries: Sequence[Query], shown: Shown
) -> list[list[Hit]]:
    options = shown.options
    in_groups = bool(options.group_by or shown.items)
    count = options.k * (PER_GROUP if in_groups else 1) + options.exclude_self
    descriptors = np.stack([query.descriptor for query in queries])
    nearest = neighbours.nearest(descriptors, count, shown.among, options.exact, options.filter)
    found = []
    for query, pool in zip(queries, nearest, strict=True):
        if in_groups:
            pool = _with_more_groups(store, neighbours, query, pool, count, shown)
        found.append(_itself_first(neighbours, query, pool, shown))
    return found


def _itself_first(neighbours: Neighbours, query: Query, pool: list[Hit], shown: Shown) -> list[Hit]:
    """A stored image goes ahead of its identical copies, which may have crowded it out."""
    itself = query.image_id
    if itself is None or not pool or pool[0].image.id == itself:
        return pool
    if all(hit.image.id != itself for hit in pool):
        own = neighbours.hits(query.descriptor, shown.kept([itself]))
        pool = pool + [hit for hit in own if hit.score >= pool[-1].score]
    return sorted(pool, key=lambda hit: (-hit.score, hit.image.id != itself))


def _with_more_groups(
    store: Store, neighbours: Neighbours, query: Query, pool: list[Hit], count: int, shown: Shown
) -> list[Hit]:
    """Search on among the other groups until k are found, however large the first ones are."""
    options = shown.options
    among = shown.among
    latest = pool
    earlier: list[Hit] = []
    while len(latest) == count and not shown.are_enough(earlier + latest, query.image_id):
        if not options.group_by and count < MOST_FETCHED:
            count *= PER_GROUP
        else:
            earlier += latest
            among = shown.matching(Filter()) if among is None else among
            among = np.setdiff1d(among, _spent(store, latest, shown), assume_unique=True)
        (latest,) = neighbours.nearest(
            query.descriptor[None], count, among, options.exact, options.filter
        )
    return earlier + latest


def _spent(store: Store, hits: list[Hit], shown: Shown) -> Ids:
    """Those images, and the others that can only repeat one of their groups."""
    options = shown.options
    groups = {shown.group_of(hit) for hit in shown.with_items(hits) if not hit.is_view}
    others: list[int] = []
    if values := tuple(group for group in groups if isinstance(group, str)):
        grouped = Condition(str(options.group_by), FIRST_IS, values)
        others += store.images.ids(Filter((grouped,), public=options.filter.public)).tolist()
    if shown.items:
        numbers = [-group for group in groups if isinstance(group, int) and group < 0]
        for own, views in shown.items.pictures(numbers).values():
            others += own + views
        # A picture of several items may still stand for another.
        others = [each for each, items in shown.items.numbers(others).items() if len(items) < 2]
    return np.unique([*others, *(hit.image.id for hit in hits)])
