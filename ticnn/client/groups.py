"""Sorting a collection by the object or scene shown."""

import time
from collections.abc import Iterable
from typing import Any

from ticnn.arguments import ImageOrId, id_of, ids_of
from ticnn.client.base import PAGE_SIZE, Base, query_parameters
from ticnn.connection import parsed
from ticnn.jobs import LONGEST_POLL, Job
from ticnn.types.groups import Group
from ticnn.types.progress import Progress, Reporter, silent
from ticnn.types.serving import TaskState


class Comparisons(Base):
    """What grouping and matching share. `kind` is `groups` or `matches`."""

    def _completed(self, kind: str, report: Reporter, **options: Any) -> list[dict[str, Any]]:
        """Ask until the server has done the work, and then for every page."""
        entries: list[dict[str, Any]] = []
        while True:
            params = query_parameters(**options, offset=len(entries), limit=PAGE_SIZE)
            page = self._ask("GET", f"/v1/{kind}", params=params)
            if not page["complete"]:
                entries.clear()
                report(Progress("comparing", page["checked"], page["images"]))
                time.sleep(LONGEST_POLL if page["job"] else 0)
                continue
            entries += page[kind]
            if len(entries) >= page["total"] or not page[kind]:
                return entries

    def _started(self, kind: str, **request: Any) -> Job:
        state = parsed(TaskState, self._ask("POST", f"/v1/{kind}", **request))
        return Job(self._connection, f"/v1/{kind}/jobs", state)


class Groups(Comparisons):
    def groups(self, *, alone: bool = False, progress: Reporter | None = None) -> list[Group]:
        """Sort the images by the object or scene that they show. A later call does what is new.

        With `alone`, an image that is in no group is listed as a group of one.
        """
        return [
            parsed(Group, group | {"images": list(map(self._image, group["images"]))})
            for group in self._completed("groups", progress or silent, alone=alone)
        ]

    def start_grouping(self) -> Job:
        """Have the server do the work of `groups` in the background."""
        return self._started("groups")

    def merge_groups(self, images: Iterable[ImageOrId]) -> None:
        """Join the groups of these images, which may also stand alone."""
        self._connection.send("POST", "/v1/groups/merge", json={"images": ids_of(images)})

    def split_group(self, images: Iterable[ImageOrId]) -> None:
        """Make these images of one group a group of their own. All of its images dissolve it."""
        self._connection.send("POST", "/v1/groups/split", json={"images": ids_of(images)})

    def name_group(self, image: ImageOrId, name: str | None) -> None:
        """Make an image's group the item with the id `name`. None takes the name away."""
        self._connection.send("POST", "/v1/groups/name", json={"image": id_of(image), "name": name})

    def reset_groups(self, images: Iterable[ImageOrId] | None = None) -> None:
        """Take back the merges and splits of these images' groups, or of all without a name."""
        body = {"images": None if images is None else ids_of(images)}
        self._connection.send("POST", "/v1/groups/reset", json=body)
