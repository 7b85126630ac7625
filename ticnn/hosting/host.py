"""What a server does with one collection besides answering: its tasks, watching and upkeep."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from indexer.sources.locations import locate
from indexer.tasks.queue import EVALUATION, JOB, TaskArguments, TaskFunction
from model.budget import MemoryBudget
from model.catalogue import NAMES
from ticnn.collection import Collection
from ticnn.hosting.following import SourceFollower
from ticnn.hosting.history import History, evaluation_state, job_state
from ticnn.hosting.maintenance import Maintenance
from ticnn.hosting.queue import TaskQueue
from ticnn.hosting.resyncs import submit_due_resyncs
from ticnn.hosting.roots import Roots
from ticnn.hosting.turns import Turns
from ticnn.types.errors import Busy, Forbidden
from ticnn.types.job_options import JobOptions
from ticnn.types.names import DEFAULT_NAME
from ticnn.types.serving import JobState


@dataclass(frozen=True)
class Commons:
    """What all the collections of a server share."""

    roots: Sequence[Path]
    watch: bool
    rescan_seconds: float | None
    max_queue: int
    upload_memory: MemoryBudget
    turns: Turns = field(default_factory=Turns)


class Host:
    """It indexes `sources` once it is started, and with `watch` follows their changes."""

    def __init__(
        self, collection: Collection, commons: Commons, sources: Sequence[Path | str] = ()
    ) -> None:
        engine = collection._engine
        self.collection = collection
        self._commons = commons
        self._folders = [source for source in map(locate, sources) if isinstance(source, Path)]
        self.roots = Roots([*commons.roots, *self._folders])
        self.queue = TaskQueue(collection, self.roots, commons.max_queue, self._wait_until_watching)
        self.jobs = History(engine.tasks, JOB, job_state)
        self.evaluations = History(engine.tasks, EVALUATION, evaluation_state)
        self.turns = commons.turns
        self.upload_memory = commons.upload_memory
        self._engine = engine
        self._sources = sources
        self.maintenance = Maintenance(engine)
        self._follower = None
        if sources and commons.watch:
            submit = self.queue.submit_job
            self._follower = SourceFollower(engine, sources, submit, commons.rescan_seconds)

    def scoped(self) -> "Host":
        """As a key for some collections has it. Of each root, it may read only ROOT/NAME."""
        own = [root / self.collection.name for root in self._commons.roots]
        host = copy(self)
        host.roots = Roots([*own, *self._folders])
        limit = self._commons.max_queue
        host.queue = _ScopedQueue(self.collection, host.roots, limit, self._wait_until_watching)
        return host

    def take_tasks(self) -> None:
        """From now on, finish the tasks that other processes leave."""
        if self.collection.name == DEFAULT_NAME:
            self._engine.tasks.take_over(self.queue.revive)
        else:
            self._engine.tasks.attend(self._revive)
            self._engine.tasks.resume()

    def start(self, options: JobOptions) -> None:
        """For a collection that is open as long as the server runs."""
        self.take_tasks()
        changes_choices = options.local_features is not None or options.light is not None
        if self._sources or changes_choices or self._engine.models.unfinished():
            self.queue.submit_job(self._sources, options)
        self.maintenance.start()
        if self._follower:
            self._follower.start(options)

    def finish_models(self) -> None:
        """Start a job if a model has yet to describe some images, and none is under way."""
        if not self.is_busy and self.collection.count() and self._engine.models.unfinished():
            self.queue.submit_job([], JobOptions())

    def do_chores(self) -> None:
        """About once a minute. It loads no index, and a model only to group new misses."""
        if not self._engine.store.database.is_read_only:
            self._engine.tasks.resume()
            self.collection.forget_old_searches()
            submit_due_resyncs(self.collection, self.queue)
            self.collection.group_misses()

    def stop(self) -> None:
        if self._follower:
            self._follower.stop()
        self.maintenance.ask_to_stop()
        self._engine.tasks.close()
        self.maintenance.finish()

    @property
    def is_busy(self) -> bool:
        return self._engine.tasks.is_busy

    def require_ready(self) -> None:
        """Raise unless the model and the indexes are loaded, and the store can be read."""
        if self.maintenance.not_ready:
            raise Busy(self.maintenance.not_ready)
        self._engine.count()

    def _revive(self, kind: str, saved: TaskArguments) -> TaskFunction:
        """A task may have come from a scoped key, so it gets the narrower roots if they suffice."""
        with suppress(Forbidden):
            if "model" not in saved:
                return self.scoped().queue.revive(kind, saved)
        return self.queue.revive(kind, saved)

    def _wait_until_watching(self) -> None:
        if self._follower:
            self._follower.wait_until_watching()


class _ScopedQueue(TaskQueue):
    def start_model(self, name: str, *, use_thumbnails: bool) -> JobState:
        """Any other model is a program of the client's choice, run beside others' collections."""
        if name not in NAMES:
            raise Forbidden(
                f"A key for some collections may add only these models: {', '.join(NAMES)}."
            )
        return super().start_model(name, use_thumbnails=use_thumbnails)
