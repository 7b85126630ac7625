"""The server's thread that loads the model and the indexes, and then keeps the indexes saved."""

import logging
import threading
from contextlib import suppress

from indexer.collection import Collection
from indexer.execution.threads import give_way
from ticnn.types.errors import Cancelled, NotFound, Outage

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 2.0
UNSAVED_CHANGES = 5000


class Maintenance:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ticnn-upkeep")
        self._warms_up = True
        self.not_ready: str | None = "The model and the index are loading."

    def start(self, *, warm_up: bool) -> None:
        """Only the first call counts. Without `warm_up`, the first query loads what it needs."""
        if self._thread.ident is None:
            self._warms_up = warm_up
            self._thread.start()

    def ask_to_stop(self) -> None:
        self._stopping.set()

    def finish(self) -> None:
        """After `ask_to_stop`: wait for the thread, and save the indexes a last time."""
        if self._thread.ident is not None:
            self._thread.join()
        if self.not_ready is None:
            with suppress(Cancelled, NotFound, Outage):
                self._collection.maintain(self._raise_if_stopping)

    def _run(self) -> None:
        last_error = None
        while True:
            try:
                self._step()
            except (Cancelled, NotFound):  # the collection has been removed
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
            if self._warms_up:
                self._collection.warm_up(self._raise_if_stopping)
            self.not_ready = None
            # Not before the model has loaded, or its threads would inherit the low priority.
            give_way()
        self._collection.maintain(self._raise_if_stopping, unsaved=UNSAVED_CHANGES)

    def _raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise Cancelled("The server is stopping.")
