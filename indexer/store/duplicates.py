"""What the search for duplicates has found, and what users have decided about it.

A comparison is kept under the hashes of its two files, so it holds whatever they are named. A
decision names images by id and hash, so it follows a moved file and ends when its bytes change.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Literal, NamedTuple

import numpy as np

from indexer.records import Ids, Image
from indexer.store.backend import Backend
from indexer.store.images import FIRST_PARTS, id_list
from ticnn.types.metadata import Metadata

_HAS_RETURNED = "EXISTS (SELECT 1 FROM images WHERE id = copy_id)"


class Role(StrEnum):
    """What a decision says of an image."""

    CHOSEN = "chosen"  # as its group's keeper
    KEPT = "kept"
    REMOVED = "removed"  # in favour of the one that the decision kept
    APART = "apart"  # it is no duplicate of any other image of the decision
    REST = "rest"  # those are no duplicates of it


class Compared(NamedTuple):
    first_sha256: str  # the lower of the two
    second_sha256: str
    verdict: str
    leads: str  # JSON


class Decided(NamedTuple):
    decision: int
    image_id: int
    sha256: str
    role: Role


class Gains(NamedTuple):
    """The fields of a keeper that its copies have changed."""

    had: Metadata  # None for one that it lacked
    got: Metadata


class DuplicateTables:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def unchecked(self) -> Ids:
        """The files whose copies have not been sought, or only before they had local features."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT id FROM images LEFT JOIN duplicate_checks AS checks ON image_id = id "
                f"WHERE {FIRST_PARTS} AND (checks.sha256 IS NULL OR checks.sha256 != images.sha256 "
                "OR (had_features = 0 "
                "AND EXISTS (SELECT 1 FROM keypoints WHERE keypoints.image_id = id))) ORDER BY id"
            )
            return np.fromiter((row[0] for row in rows), np.int64)

    def record(
        self, checked: Sequence[tuple[Image, bool]], comparisons: Sequence[Compared]
    ) -> None:
        """Each checked image comes with whether it had local features."""
        with self._database.write() as db:
            db.executemany(
                "INSERT INTO comparisons VALUES (?, ?, ?, ?) "
                "ON CONFLICT (first_sha256, second_sha256) "
                "DO UPDATE SET verdict = excluded.verdict, leads = excluded.leads",
                comparisons,
            )
            db.executemany(
                "INSERT INTO duplicate_checks SELECT id, sha256, ? FROM images "
                "WHERE id = ? AND sha256 = ? ON CONFLICT (image_id) "
                "DO UPDATE SET sha256 = excluded.sha256, had_features = excluded.had_features",
                [(int(had_features), image.id, image.sha256) for image, had_features in checked],
            )

    def comparison_count(self) -> int:
        with self._database.read() as db:
            return int(db.execute("SELECT count(*) FROM comparisons").fetchone()[0])

    def comparisons(self) -> list[Compared]:
        with self._database.read() as db:
            query = "SELECT first_sha256, second_sha256, verdict, leads FROM comparisons"
            return [Compared(*row) for row in db.execute(query)]

    def possible_members(self, also: Iterable[str]) -> Ids:
        """The files that have another's bytes, a copy, or one of these hashes."""
        copies = "FROM comparisons WHERE verdict = 'copy'"
        with self._database.read() as db:
            rows = db.execute(
                f"SELECT id FROM images WHERE {FIRST_PARTS} AND sha256 IN ("
                f"SELECT sha256 FROM images WHERE {FIRST_PARTS} "
                "GROUP BY sha256 HAVING count(*) > 1 "
                f"UNION SELECT first_sha256 {copies} UNION SELECT second_sha256 {copies})",
            ).fetchall()
            for sha256 in also:
                query = f"SELECT id FROM images WHERE {FIRST_PARTS} AND sha256 = ?"
                rows += db.execute(query, [sha256]).fetchall()
        return np.unique(np.fromiter((row[0] for row in rows), np.int64))

    def decide(self, roles: Mapping[Role, Iterable[Image]]) -> None:
        with self._database.write() as db:
            query = "SELECT coalesce(max(decision), 0) + 1 FROM duplicate_decisions"
            (decision,) = db.execute(query).fetchone()
            db.executemany(
                "INSERT INTO duplicate_decisions VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [
                    (decision, image.id, image.sha256, role.value)
                    for role, images in roles.items()
                    for image in images
                ],
            )

    def decisions(self) -> list[Decided]:
        """Oldest first."""
        with self._database.read() as db:
            query = "SELECT decision, image_id, sha256, role FROM duplicate_decisions"
            rows = db.execute(f"{query} ORDER BY decision, image_id").fetchall()
        return [Decided(number, image, sha256, Role(role)) for number, image, sha256, role in rows]

    def forget_apart(self, by: Literal["image_id", "decision"], ids: Iterable[int] | None) -> int:
        """Drop the "not duplicates" decisions with these ids, or all. Returns how many."""
        query = "SELECT DISTINCT decision FROM duplicate_decisions WHERE role IN (?, ?)"
        values = [Role.APART.value, Role.REST.value]
        if ids is not None:
            clause, value = self._database.among(by, id_list(ids))
            query += f" AND {clause}"
            values.append(value)
        with self._database.write() as db:
            decisions = db.execute(query, values).fetchall()
            db.executemany("DELETE FROM duplicate_decisions WHERE decision = ?", decisions)
        return len(decisions)

    def gains(self, keeper_id: int) -> Gains:
        with self._database.read() as db:
            query = "SELECT had, got FROM keeper_gains WHERE keeper_id = ?"
            row = db.execute(query, [keeper_id]).fetchone()
        return Gains(*map(json.loads, row)) if row else Gains({}, {})

    def set_gains(self, keeper_id: int, gains: Gains) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM keeper_gains WHERE keeper_id = ?", [keeper_id])
            if gains.got:
                values = [keeper_id, *map(json.dumps, gains)]
                db.execute("INSERT INTO keeper_gains VALUES (?, ?, ?)", values)

    def add_merged(self, keeper_id: int, copies: Iterable[Image]) -> None:
        """Their metadata is copied, since a removed upload is forgotten after a time."""
        with self._database.write() as db:
            db.executemany(
                "INSERT INTO merged_copies VALUES (?, ?, ?) ON CONFLICT (copy_id) "
                "DO UPDATE SET keeper_id = excluded.keeper_id, metadata = excluded.metadata",
                [(image.id, keeper_id, json.dumps(image.metadata)) for image in copies],
            )

    def merged(self, keeper_id: int) -> list[Metadata]:
        """The metadata of the copies that were removed in favour of a keeper."""
        with self._database.read() as db:
            query = "SELECT metadata FROM merged_copies WHERE keeper_id = ? ORDER BY copy_id"
            return [json.loads(text) for (text,) in db.execute(query, [keeper_id])]

    def keepers_of_returned(self) -> list[int]:
        """Those with a merged copy that is in the collection again."""
        with self._database.read() as db:
            rows = db.execute(f"SELECT DISTINCT keeper_id FROM merged_copies WHERE {_HAS_RETURNED}")
            return [keeper_id for (keeper_id,) in rows]

    def forget_returned(self, keeper_id: int) -> None:
        with self._database.write() as db:
            query = f"DELETE FROM merged_copies WHERE keeper_id = ? AND {_HAS_RETURNED}"
            db.execute(query, [keeper_id])
