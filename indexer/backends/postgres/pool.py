"""The connections to one database. All its collections in a process share them."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from indexer.backends.postgres.session import Session
from indexer.store.backend import milliseconds_until
from indexer.store.place import URL_FORM, PostgresUrl
from ticnn.types.errors import Busy, InvalidInput

CONNECTIONS = 16

# A URL's own parameters override these. They bound the wait for a host that has vanished.
_DEFAULTS = {
    "fallback_application_name": "ticnn",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class Pool:
    def __init__(self, url: PostgresUrl) -> None:
        try:
            given = conninfo_to_dict(url.with_secrets)
        except (psycopg.ProgrammingError, UnicodeError):  # whose message may quote the password
            raise InvalidInput(
                f"The URL of {url} has a wrong parameter or percent sign. {URL_FORM}"
            ) from None
        self.url = url
        self.conninfo = make_conninfo("", **{**_DEFAULTS, **given, "client_encoding": "UTF8"})
        self._idle: deque[Session] = deque()
        self._free = threading.Semaphore(CONNECTIONS)

    @contextmanager
    def transaction(self, schema: str, begin: str, deadline: float) -> Iterator[Session]:
        """`begin` starts it. A {wait} there becomes the milliseconds that are left."""
        if not self._free.acquire(timeout=milliseconds_until(deadline) / 1000):
            raise Busy(f"All {CONNECTIONS} connections to {self.url} are in use. Try again.")
        try:
            session = self._begin(schema, begin.format(wait=milliseconds_until(deadline)))
            try:
                yield session
                session.raw.commit()
            finally:
                self._put_back(session)
        finally:
            self._free.release()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _begin(self, schema: str, statements: str) -> Session:
        while True:
            try:
                session = self._idle.pop()
                was_idle = True
            except IndexError:
                session = Session(self.conninfo, schema)
                was_idle = False
            try:
                session.use(schema)
                session.run(statements)
            except BaseException as error:
                stale = was_idle and session.raw.broken and isinstance(error, psycopg.Error)
                session.close()
                if not stale:  # a connection from before the server's restart: take the next
                    raise
            else:
                return session

    def _put_back(self, session: Session) -> None:
        with suppress(psycopg.Error):
            session.raw.rollback()
            self._idle.append(session)
            return
        session.close()
