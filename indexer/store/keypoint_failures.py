"""Which images a job could not give local features, so that later jobs need not dwell on them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from indexer.store.backend import Backend

_PREFERENCE = "local_feature_failures"


@dataclass(frozen=True)
class SourceFailures:
    """What went wrong in one source."""

    tried_at: float
    is_lost: bool  # the whole source was out of reach
    image_ids: list[int]  # the images that failed by themselves
    version: str | None  # of an archive


class KeypointFailures:
    """By the id of the source, which is None for uploads."""

    def __init__(self, database: Backend) -> None:
        self._database = database

    def load(self) -> dict[int | None, SourceFailures]:
        with self._database.read() as db:
            query = "SELECT value FROM preferences WHERE name = ?"
            row = db.execute(query, [_PREFERENCE]).fetchone()
        pairs = json.loads(row[0]) if row else []
        return {source_id: SourceFailures(**fields) for source_id, fields in pairs}

    def save(self, failures: Mapping[int | None, SourceFailures]) -> None:
        pairs = [(source_id, asdict(record)) for source_id, record in failures.items()]
        with self._database.write() as db:
            db.execute(
                "INSERT INTO preferences VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                [_PREFERENCE, json.dumps(pairs)],
            )
