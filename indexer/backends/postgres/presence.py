"""A process is alive while a session of its own holds an advisory lock."""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from indexer.backends.postgres.session import Session
from indexer.store.backend import Connection
from ticnn.types.errors import Busy, TicnnError

BEAT_SECONDS = 1.0
SILENT_SECONDS = 30  # then the database ends the session of a frozen or cut-off process


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"ticnn {name}".encode()).digest()[:7])


class SessionPresence:
    def __init__(
        self,
        session: Callable[[], AbstractContextManager[Session]],
        read: Callable[[], AbstractContextManager[Connection]],
        owner: str,
    ) -> None:
        self._session = session
        self._read = read
        self._owner = owner
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, name="ticnn-presence", daemon=True)
        self._starting = threading.Lock()

    def hold(self) -> None:
        """Returns once others see the lock, which after an outage takes up to one heartbeat."""
        with self._starting:
            if self._heartbeat.ident is None:
                self._heartbeat.start()
        deadline = time.monotonic() + 5 * BEAT_SECONDS
        while self.is_gone(self._owner):
            if time.monotonic() > deadline:
                raise Busy("The database has no connection to spare for a task. Try again.")
            time.sleep(0.01)

    def release(self) -> None:
        self._released.set()
        if self._heartbeat.is_alive():
            self._heartbeat.join()

    def is_gone(self, owner: str) -> bool:
        with self._read() as db:
            query = "SELECT pg_try_advisory_xact_lock_shared(?)"
            return bool(db.execute(query, [lock_key(owner)]).fetchone()[0])

    def _beat(self) -> None:
        while not self._released.is_set():
            with suppress(TicnnError), self._session() as session:  # after an outage, reconnect
                session.run(f"SET idle_session_timeout = '{SILENT_SECONDS}s'")
                session.execute("SELECT pg_advisory_lock(?)", [lock_key(self._owner)])
                while not self._released.wait(BEAT_SECONDS):
                    session.run("SELECT")
            self._released.wait(BEAT_SECONDS)
