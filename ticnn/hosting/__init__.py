"""What a server does with a collection besides answering: its tasks, watching and upkeep."""

from collections.abc import Callable, Sequence
from pathlib import Path

from indexer.evaluation.truth import PROTOCOLS
from indexer.sources.locations import locate
from indexer.store.images import LAST_ID
from indexer.store.lookups import MOST_VALUES
from indexer.tasks.queue import EVALUATION, JOB
from model.budget import MemoryBudget
from ticnn.collection import Collection
from ticnn.hosting.following import SourceFollower
from ticnn.hosting.history import History, evaluation_state, job_state
from ticnn.hosting.maintenance import Maintenance
from ticnn.hosting.queue import TaskQueue
from ticnn.hosting.roots import Roots
from ticnn.hosting.turns import Turns
from ticnn.types.errors import Busy
from ticnn.types.job_options import JobOptions

__all__ = ["LAST_ID", "MOST_VALUES", "PROTOCOLS", "Host"]


class Host:
    """It indexes `sources` once it is started, and with `watch` follows their changes."""

    def __init__(
        self,
        collection: Collection,
        sources: Sequence[Path | str],
        *,
        roots: Sequence[Path],
        watch: bool,
        rescan_seconds: float | None,
        max_queue: int,
        upload_memory: int,
    ) -> None:
        engine = collection._engine
        local = [source for source in map(locate, sources) if isinstance(source, Path)]
        self.roots = Roots([*roots, *local])
        self.queue = TaskQueue(collection, self.roots, max_queue, self._wait_until_watching)
        self.jobs = History(engine.tasks, JOB, job_state)
        self.evaluations = History(engine.tasks, EVALUATION, evaluation_state)
        self.turns = Turns()
        self.upload_memory = MemoryBudget(upload_memory)
        self._engine = engine
        self._sources = sources
        self._maintenance = Maintenance(engine)
        self._follower = None
        if sources and watch:
            self._follower = SourceFollower(engine, sources, self.queue.submit_job, rescan_seconds)

    def start(self, options: JobOptions) -> None:
        self._engine.tasks.take_over(self.queue.revive)
        changes_choices = options.local_features is not None or options.light is not None
        if self._sources or changes_choices or self._engine.models.unfinished():
            self.queue.submit_job(self._sources, options)
        self._maintenance.start()
        if self._follower:
            self._follower.start(options)

    def stop(self) -> None:
        if self._follower:
            self._follower.stop()
        self._maintenance.ask_to_stop()
        self.turns.close()
        self._engine.tasks.close()
        self._maintenance.finish()

    def require_ready(self) -> None:
        """Raise unless the model and the indexes are loaded, and the store can be read."""
        if self._maintenance.not_ready:
            raise Busy(self._maintenance.not_ready)
        self._engine.count()

    def time_stages(self, listener: Callable[[str, float], None]) -> None:
        """From now on, call `listener` with the name and the seconds of each step of a query."""
        self._engine.stages.listeners.append(listener)

    def _wait_until_watching(self) -> None:
        if self._follower:
            self._follower.wait_until_watching()
