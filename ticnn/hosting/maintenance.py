"""Loading a collection's model and indexes, and then keeping the indexes saved."""

import logging
import threading
from contextlib import suppress

from indexer.engine import Engine
from indexer.execution.threads import give_way
from ticnn.types.errors import Cancelled, NotFound, Outage

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 2.0
UNSAVED_CHANGES = 5000


class Maintenance:
    """`start` gives it a thread. Without that, a thread that serves many calls `maintain`."""

    def __init__(self, collection: Engine) -> None:
        self._collection = collection
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ticnn-upkeep")
        self._maintaining = threading.Lock()
        self._has_indexes = False
        self.not_ready: str | None = "The model and the index are loading."

    def start(self) -> None:
        self._thread.start()

    def warm_up(self) -> None:
        self._collection.warm_up(self._raise_if_stopping)
        self._has_indexes = True

    def maintain(self) -> None:
        with self._maintaining:
            self._raise_if_stopping()
            self._has_indexes = True
            self._collection.maintain(self._raise_if_stopping, unsaved=UNSAVED_CHANGES)

    def ask_to_stop(self) -> None:
        self._stopping.set()

    def finish(self) -> None:
        """After `ask_to_stop`: wait for the work under way, and save the indexes a last time."""
        if self._thread.is_alive():
            self._thread.join()
        with self._maintaining, suppress(Cancelled, NotFound, Outage):
            if self._has_indexes:
                self._collection.maintain(self._raise_if_stopping)

    def _run(self) -> None:
        last_error = None
        while True:
            try:
                self._step()
            except (Cancelled, NotFound):  # it is stopping, or the collection has been removed
                return
            except Exception as error:  # this thread must outlive a passing fault
                if self.not_ready:
                    self.not_ready = str(error) or repr(error)
                if str(error) != last_error:
                    log.exception("Maintaining the index failed")
                last_error = str(error)
            if self._stopping.wait(UPKEEP_SECONDS):
                return

    def _step(self) -> None:
        if self.not_ready:
            self.warm_up()
            self.not_ready = None
            # Not before the model has loaded, or its threads would inherit the low priority.
            give_way()
        self.maintain()

    def _raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise Cancelled("The server is stopping.")
