"""The links from which groups are formed, and what people have decided about groups.

Links are kept by content, so they hold whatever a file is named. A choice gives an image a label:
those with one label are a group, and those with different labels never are. It names the image's
content too, and so ends when that changes.
"""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from indexer.store.backend import Backend
from indexer.store.images import id_list

DUE = -1  # in place of a sequence: a later picture has named this one


class Examined(NamedTuple):
    stamp: str  # of what was stored of the picture
    sequence: int  # the collection's at the time
    links: dict[str, float]  # log odds, by the other picture's content


class GroupTables:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def examined(self) -> dict[str, Examined]:
        """By content."""
        with self._database.read() as db:
            rows = db.execute("SELECT content, stamp, sequence, links FROM group_links")
            return {
                content: Examined(stamp, sequence, json.loads(links))
                for content, stamp, sequence, links in rows
            }

    def record(self, examined: Mapping[str, Examined], due: Iterable[str]) -> None:
        with self._database.write() as db:
            db.executemany(
                "UPDATE group_links SET sequence = ? WHERE content = ?",
                [(DUE, content) for content in due],
            )
            db.executemany(
                "INSERT INTO group_links VALUES (?, ?, ?, ?) ON CONFLICT (content) DO UPDATE "
                "SET stamp = excluded.stamp, sequence = excluded.sequence, links = excluded.links",
                [
                    (content, each.stamp, each.sequence, json.dumps(each.links))
                    for content, each in examined.items()
                ],
            )

    def forget(self, contents: Iterable[str]) -> None:
        with self._database.write() as db:
            db.executemany("DELETE FROM group_links WHERE content = ?", zip(contents))

    def labels(self, contents: Mapping[int, str]) -> dict[int, int]:
        """By id, for the images that have the content that they were labelled with."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT image_id, content, label FROM group_choices ORDER BY image_id"
            )
            return {key: label for key, content, label in rows if contents.get(key) == content}

    def label(self, contents: Mapping[int, str], label: int | None = None) -> None:
        """Give images, by id, that label or a new one."""
        with self._database.write() as db:
            if label is None:
                query = "SELECT coalesce(max(label), 0) + 1 FROM group_choices"
                (label,) = db.execute(query).fetchone()
            db.executemany(
                "INSERT INTO group_choices VALUES (?, ?, ?) ON CONFLICT (image_id) "
                "DO UPDATE SET content = excluded.content, label = excluded.label",
                [(image_id, content, label) for image_id, content in contents.items()],
            )

    def relabel(self, labels: Iterable[int], label: int) -> None:
        clause, value = self._database.among("label", id_list(labels))
        with self._database.write() as db:
            db.execute(f"UPDATE group_choices SET label = ? WHERE {clause}", [label, value])

    def unlabel(self, labels: Iterable[int]) -> None:
        clause, value = self._database.among("label", id_list(labels))
        with self._database.write() as db:
            db.execute(f"DELETE FROM group_choices WHERE {clause}", [value])
