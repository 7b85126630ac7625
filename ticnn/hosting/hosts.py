"""All the collections of a server. A named one is opened at its first request, and closed later."""

import gc
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ticnn.collection import Collection
from ticnn.hosting.host import Commons, Host
from ticnn.types.errors import NotFound, TicnnError
from ticnn.types.job_options import JobOptions
from ticnn.types.names import DEFAULT_NAME

log = logging.getLogger(__name__)

KEPT_OPEN = 16  # the named collections that were used last stay open, however long they are idle
IDLE_SECONDS_AN_IMAGE = 0.01  # any other stays open the longer, the more it costs to load
MOST_BUSY = 4  # collections with tasks; the chores of the others, which may start some, then wait
TICK_SECONDS = 1.0
CHORE_SECONDS = 60.0


@dataclass(eq=False)
class _Open:
    host: Host
    created_at: float  # of its collection
    is_pinned: bool = False
    users: int = 0
    last_request: float = -math.inf


class Hosts:
    """`collection` and the default one stay open. `sources` are indexed into `collection`."""

    def __init__(
        self, collection: Collection, commons: Commons, sources: Sequence[Path | str]
    ) -> None:
        self._commons = commons
        self._engine = collection._engine
        self._home = collection._engine.home
        self._first = Host(collection, commons, sources)
        self._open: dict[str, _Open] = {}
        self.default = self._first
        if collection.name != DEFAULT_NAME:
            self.default = Host(collection.sibling(DEFAULT_NAME), commons)
            created_at = self._home.created_at(collection.name)
            self._open[collection.name] = _Open(self._first, created_at, is_pinned=True)
        self._closing: list[_Open] = []
        self._lock = threading.Lock()  # guards those two and their entries, and is held briefly
        self._opening = threading.Lock()
        self._known: set[str] = set()  # those whose chores have been done since the start
        self._errors: dict[str, str] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ticnn-collections")

    def start(self, options: JobOptions) -> None:
        self._first.start(options)
        if self.default is not self._first:
            self.default.start(JobOptions())
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._commons.turns.close()
        self._thread.join()
        self.default.stop()
        for entry in *self._open.values(), *self._closing:
            self._close(entry.host)
        if self.default is not self._first:
            self.default.collection.close()

    def time_stages(self, listener: Callable[[str, float], None]) -> None:
        """From now on, call `listener` with the name and the seconds of each step of a query."""
        self._engine.stages.listeners.append(listener)

    @contextmanager
    def lend(self, name: str, *, warm_up: bool = False) -> Iterator[Host]:
        """For a request. It sees at once what other processes have added or removed."""
        if name == DEFAULT_NAME:
            yield self.default
            return
        with self._using(name) as entry:
            with self._lock:
                entry.host.keep_indexes(warm_up=warm_up)
                entry.last_request = time.monotonic()
            yield entry.host

    def remove(self, name: str) -> None:
        """It is closed first, since Windows cannot delete an open file."""
        with self._opening:
            with self._lock:
                entry = self._open.pop(name, None)
            if entry:
                self._close(entry.host)
            self.default.collection.remove_collection(name)

    @contextmanager
    def _using(self, name: str) -> Iterator[_Open]:
        created_at = self._home.created_at(name)
        entry = self._take(name, created_at) or self._open_new(name, created_at)
        try:
            yield entry
        finally:
            with self._lock:
                entry.users -= 1

    def _take(self, name: str, created_at: float) -> _Open | None:
        with self._lock:
            entry = self._open.get(name)
            if entry and entry.created_at != created_at:
                self._closing.append(self._open.pop(name))
                return None
            if entry:
                entry.users += 1
            return entry

    def _open_new(self, name: str, created_at: float) -> _Open:
        with self._opening:
            entry = self._take(name, created_at)  # another thread may have been quicker
            if entry:
                return entry
            host = Host(self.default.collection.sibling(name), self._commons)
            self._attempt(name, host.take_tasks)
            entry = _Open(host, created_at, users=1)
            with self._lock:
                self._open[name] = entry
            return entry

    def _close(self, host: Host) -> None:
        self._attempt(host.collection.name, host.stop)
        if host is not self._first:
            host.collection.close()

    def _run(self) -> None:
        waiting: deque[str] = deque()  # for their chores
        next_round = 0.0
        self._attempt(DEFAULT_NAME, self._warm_up_one)
        while not self._stopping.is_set():
            with suppress(TicnnError):  # requests already report an outage
                if time.monotonic() >= next_round:
                    waiting += [name for name in self._home.named() if name not in waiting]
                    next_round = time.monotonic() + CHORE_SECONDS
                    self._attempt(DEFAULT_NAME, self.default.do_chores)
                while waiting and self._has_room() and not self._stopping.is_set():
                    name = waiting.popleft()
                    self._attempt(name, partial(self._do_chores, name))
                    self._close_unused()
                self._close_unused()
            self._stopping.wait(TICK_SECONDS)

    def _warm_up_one(self) -> None:
        """That loads the models which the others share, and the default collection may lack."""
        names = (name for name in self._home.named() if self._home.describe(name).images)
        with self.lend(next(names, DEFAULT_NAME), warm_up=True):
            pass

    def _has_room(self) -> bool:
        with self._lock:
            return sum(entry.host.is_busy for entry in self._open.values()) < MOST_BUSY

    def _do_chores(self, name: str) -> None:
        with self._using(name) as entry:
            if name not in self._known:
                self._known.add(name)
                entry.host.finish_models()
            entry.host.do_chores()

    def _close_unused(self) -> None:
        self._find_unused()
        was_loaded = any(entry.last_request > -math.inf for entry in self._closing)
        while self._closing:
            self._close(self._closing.pop().host)
        if was_loaded:
            gc.collect()  # its indexes lie in cycles, and Python does not see how large they are

    def _find_unused(self) -> None:
        with self._lock:
            entries = sorted(self._open.items(), key=lambda each: -each[1].last_request)
        for rank, (name, entry) in enumerate(entries):
            self._attempt(name, partial(self._close_if_due, name, entry, rank))

    def _close_if_due(self, name: str, entry: _Open, rank: int) -> None:
        last_request = entry.last_request
        is_removed = False
        try:
            images = entry.host.collection.count()
        except NotFound:
            is_removed = True
            images = 0
        idle = time.monotonic() - last_request
        is_kept = entry.is_pinned or (rank < KEPT_OPEN and idle < math.inf)
        if not is_removed and (is_kept or idle < images * IDLE_SECONDS_AN_IMAGE):
            return
        with self._lock:
            is_wanted = entry.users or entry.host.is_busy or entry.last_request != last_request
            if self._open.get(name) is entry and (is_removed or not is_wanted):
                self._closing.append(self._open.pop(name))

    def _attempt(self, name: str, step: Callable[[], None]) -> None:
        """One collection's fault must stop neither the others nor this thread."""
        try:
            step()
        except NotFound:  # it has just been removed
            pass
        except Exception as error:
            if self._errors.get(name) != str(error):
                unexpected = not isinstance(error, TicnnError)
                log.error("The upkeep of %s failed: %s", name, error, exc_info=unexpected)
            self._errors[name] = str(error)
