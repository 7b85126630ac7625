"""What matching has found, and what people have decided about it.

Both are kept by content. A result belongs to the side that the picture was sought in. A decision
is about two pictures, and holds wherever they meet.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from indexer.store.backend import Backend


class Sought(NamedTuple):
    stamp: str  # of what was stored of the picture
    side_stamp: str  # of all that it was sought in
    shortlist: str  # a digest of the images there that came nearest
    candidates: dict[str, float]  # confidences by content, the highest first


class MatchTables:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def results(self, side: str) -> dict[str, Sought]:
        """By content."""
        columns = "content, stamp, side_stamp, shortlist, candidates"
        with self._database.read() as db:
            rows = db.execute(f"SELECT {columns} FROM match_results WHERE side = ?", [side])
            return {
                content: Sought(stamp, side_stamp, shortlist, json.loads(candidates))
                for content, stamp, side_stamp, shortlist, candidates in rows
            }

    def record(self, side: str, results: Mapping[str, Sought]) -> None:
        with self._database.write() as db:
            db.executemany(
                "INSERT INTO match_results VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (side, content) "
                "DO UPDATE SET stamp = excluded.stamp, side_stamp = excluded.side_stamp, "
                "shortlist = excluded.shortlist, candidates = excluded.candidates",
                [
                    (side, content, *each[:-1], json.dumps(each.candidates))
                    for content, each in results.items()
                ],
            )

    def decisions(self) -> dict[str, dict[str, bool]]:
        """By a picture's content and then the other's, whether the two were confirmed."""
        decisions: dict[str, dict[str, bool]] = defaultdict(dict)
        query = "SELECT content, other, confirmed FROM match_decisions ORDER BY content, other"
        with self._database.read() as db:
            for content, other, confirmed in db.execute(query):
                decisions[content][other] = bool(confirmed)
        return decisions

    def decide(self, content: str, verdicts: Mapping[str, bool], replaced: Iterable[str]) -> None:
        """`replaced` are the others about which the picture's earlier decisions end."""
        with self._database.write() as db:
            db.executemany(
                "DELETE FROM match_decisions WHERE content = ? AND other = ?",
                [(content, other) for other in {*replaced, *verdicts}],
            )
            db.executemany(
                "INSERT INTO match_decisions VALUES (?, ?, ?)",
                [(content, other, int(confirmed)) for other, confirmed in verdicts.items()],
            )
