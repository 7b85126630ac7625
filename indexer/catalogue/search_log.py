"""The search log: recording searches, and listing them with the misses first."""

import hashlib
import json
import logging
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from indexer.store.searches import SearchTable, Shown, StoredSearch
from indexer.store.store import Store
from ticnn.types.feedback import LoggedResult, LoggedSearch, Selection

log = logging.getLogger(__name__)

KEPT_RESULTS = 6
LIKELY = 0.5  # the confidence below which an answer is a miss
PATIENCE = 2.0  # seconds that a search waits for its turn to write
MOST_WAITING = 8  # searches whose records wait for that

SELECTIONS: dict[Selection, Callable[[StoredSearch], bool]] = {
    "all": lambda _: True,
    "misses": lambda search: bool(search.miss),
    "waiting": lambda search: search.status == "waiting",
    "confirmed": lambda search: search.status == "confirmed",
}


class Recorder:
    """Writes on a thread of its own, so that another writer cannot hold a search up for long."""

    def __init__(self, table: SearchTable) -> None:
        self._table = table
        self._places = threading.BoundedSemaphore(MOST_WAITING)

    def record(self, photo: bytes, shown: list[Shown], visit: str | None) -> str | None:
        """Give the search's id, or None if it is known not to be stored."""
        search_id = secrets.token_hex(16)
        person = (visit or search_id).encode(errors="replace")
        search = StoredSearch(
            id=search_id,
            asked_at=time.time(),
            visit=hashlib.sha256(person).hexdigest()[:16],
            answer=json.dumps(shown[:KEPT_RESULTS]),
            size=len(photo),
            miss=0,
        )
        if not self._places.acquire(timeout=PATIENCE):
            log.warning("A search was not logged, since another writer holds the collection.")
            return None
        failed = threading.Event()
        writer = threading.Thread(target=self._write, args=(judged(search), photo, failed))
        writer.start()
        writer.join(PATIENCE)
        return None if failed.is_set() else search_id

    def _write(self, search: StoredSearch, photo: bytes, failed: threading.Event) -> None:
        try:
            self._table.add(search, photo)
        except Exception as error:  # whatever it is, the search has its answer
            log.warning("A search was not logged. %s", error)
            failed.set()
        finally:
            self._places.release()


def judged(search: StoredSearch) -> StoredSearch:
    """With `miss` as its answer and its feedback say. An answer without rerank has no doubt."""
    _, first_item, confidence = next(iter(search.shown), (0, None, 0.0))
    is_unlikely = confidence is not None and confidence < LIKELY
    is_disputed = search.status != "open" and (search.item is None or search.item != first_item)
    return replace(search, miss=int(search.view_id is None and (is_unlikely or is_disputed)))


class Listing:
    """The log at one moment."""

    def __init__(self, store: Store, searches: list[StoredSearch]) -> None:
        self._store = store
        self._searches = searches
        self._groups: dict[str, list[StoredSearch]] = defaultdict(list)
        for search in searches:
            self._groups[_group_of(search)].append(search)
        self._people = {
            group: len({search.visit for search in members})
            for group, members in self._groups.items()
        }

    def counts(self) -> dict[str, int]:
        return {name: sum(map(keeps, self._searches)) for name, keeps in SELECTIONS.items()}

    def select(self, only: Selection, group: str | None, *, grouped: bool) -> list[StoredSearch]:
        """In the order of showing. If `grouped`, the newest stands for its group."""
        members = self._searches if group is None else self._groups.get(group, [])
        chosen = list(filter(SELECTIONS[only], members))
        if grouped:
            chosen = list({_group_of(search): search for search in chosen}.values())
        return sorted(chosen, key=self._precedence, reverse=True)

    def described(self, search: StoredSearch) -> LoggedSearch:
        group = _group_of(search)
        shown = search.shown
        images = self._store.images.many([image_id for image_id, _, _ in shown])
        names = {image_id: image.name for image_id, image in images.items()}
        return LoggedSearch(
            id=search.id,
            asked_at=datetime.fromtimestamp(search.asked_at, UTC),
            results=[
                LoggedResult(image, item, self._title(item) if item else names.get(image), sure)
                for image, item, sure in shown
            ],
            miss=bool(search.miss),
            status=search.status,
            item=search.item,
            title=search.item and self._title(search.item),
            group=group,
            group_size=len(self._groups[group]),
            people=self._people[group],
        )

    def _precedence(self, search: StoredSearch) -> tuple[int, int, float, float]:
        group = _group_of(search)
        return search.miss, self._people[group], self._groups[group][-1].asked_at, search.asked_at

    def _title(self, item_id: str) -> str | None:
        item = self._store.items.find(item_id)
        return None if item is None else item.title or item.id


def _group_of(search: StoredSearch) -> str:
    return search.group_id if search.miss and search.group_id else search.id
