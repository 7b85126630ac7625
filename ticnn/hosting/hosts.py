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
from itertools import islice
from pathlib import Path

from indexer.execution.threads import give_way
from ticnn.collection import Collection
from ticnn.hosting.host import Commons, Host
from ticnn.hosting.maintenance import UPKEEP_SECONDS
from ticnn.types.errors import Cancelled, NotFound, TicnnError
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

    @property
    def name(self) -> str:
        return self.host.collection.name

    @property
    def was_asked(self) -> bool:
        """Else it is open only for its chores."""
        return self.last_request > -math.inf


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
        self._threads = [
            threading.Thread(target=self._run_chores, name="ticnn-chores"),
            # One for all. With a thread each, the allocator kept hundreds of megabytes more.
            threading.Thread(target=self._keep_indexes, name="ticnn-indexes"),
        ]

    def start(self, options: JobOptions) -> None:
        self._first.start(options)
        if self.default is not self._first:
            self.default.start(JobOptions())
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._commons.turns.close()
        for entry in self._entries():
            entry.host.maintenance.ask_to_stop()
        for thread in self._threads:
            thread.join()
        self.default.stop()
        for entry in *self._open.values(), *self._closing:
            self._close(entry.host)
        if self.default is not self._first:
            self.default.collection.close()

    def time_stages(self, listener: Callable[[str, float], None]) -> None:
        """From now on, call `listener` with the name and the seconds of each step of a query."""
        self._engine.timer.listeners.append(listener)

    @contextmanager
    def lend(self, name: str) -> Iterator[Host]:
        """For a request. It sees at once what other processes have added or removed."""
        if name == DEFAULT_NAME:
            yield self.default
            return
        with self._using(name) as entry:
            entry.last_request = time.monotonic()
            yield entry.host

    def remove(self, name: str) -> None:
        """It is closed first, since Windows cannot delete an open file."""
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

    def _entries(self) -> list[_Open]:
        """The one that was asked last comes first."""
        with self._lock:
            return sorted(self._open.values(), key=lambda entry: -entry.last_request)

    def _keep_indexes(self) -> None:
        give_way()
        while not self._stopping.wait(UPKEEP_SECONDS):
            self._maintain_each()

    def _maintain_each(self) -> None:
        for entry in self._entries():
            if entry.was_asked and not entry.is_pinned:
                self._attempt(entry.name, entry.host.maintenance.maintain)

    def _run_chores(self) -> None:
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
        for name in islice(names, 1):
            with self.lend(name) as host:
                host.maintenance.warm_up()

    def _has_room(self) -> bool:
        return sum(entry.host.is_busy for entry in self._entries()) < MOST_BUSY

    def _do_chores(self, name: str) -> None:
        with self._using(name) as entry:
            if name not in self._known:
                self._known.add(name)
                entry.host.finish_models()
            entry.host.do_chores()

    def _close_unused(self) -> None:
        self._find_unused()
        was_loaded = any(entry.was_asked for entry in self._closing)
        while self._closing:
            self._close(self._closing.pop().host)
        if was_loaded:
            gc.collect()  # its indexes lie in cycles, and Python does not see how large they are

    def _find_unused(self) -> None:
        for rank, entry in enumerate(self._entries()):
            self._attempt(entry.name, partial(self._close_if_due, entry, rank))

    def _close_if_due(self, entry: _Open, rank: int) -> None:
        name = entry.name
        last_request = entry.last_request
        is_removed = False
        try:
            images = entry.host.collection.count()
        except NotFound:
            is_removed = True
            images = 0
        idle = time.monotonic() - last_request
        is_kept = entry.is_pinned or (rank < KEPT_OPEN and entry.was_asked)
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
        except (Cancelled, NotFound):  # it has just been closed or removed
            pass
        except Exception as error:
            if self._errors.get(name) != str(error):
                unexpected = not isinstance(error, TicnnError)
                log.error("The upkeep of %s failed: %s", name, error, exc_info=unexpected)
            self._errors[name] = str(error)
