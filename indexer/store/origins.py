"""Which source each of many images came from, without loading their records."""

from array import array
from collections import defaultdict

import numpy as np

from indexer.records import Ids
from indexer.store.backend import Backend
from indexer.store.images import id_list

PAGE = 20_000


def ids_by_source(database: Backend, ids: Ids) -> dict[int | None, Ids]:
    """Those of `ids` that exist, by the id of their source. That is None for uploads."""
    groups: dict[int | None, array[int]] = defaultdict(lambda: array("q"))
    for start in range(0, len(ids), PAGE):
        clause, value = database.among("id", id_list(ids[start : start + PAGE]))
        with database.read() as db:
            query = f"SELECT source_id, id FROM images WHERE {clause} ORDER BY id"
            for source_id, image_id in db.execute(query, [value]):
                groups[source_id].append(image_id)
    return {source_id: np.array(group, np.int64) for source_id, group in groups.items()}
