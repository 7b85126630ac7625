"""Connections, transactions, and PostgreSQL's errors in the user's terms."""

import hashlib
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
from platformdirs import user_cache_path
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from indexer.backends.copy import copy_rows
from indexer.backends.local.database import FILE_NAME, Database
from indexer.backends.postgres.presence import SILENT_SECONDS, SessionPresence, lock_key
from indexer.backends.postgres.schema import IDENTITIES, MIGRATIONS, SCHEMA
from indexer.backends.postgres.session import Session
from indexer.store.backend import BUSY_SECONDS, Backend, Connection, milliseconds_until
from indexer.store.format import FORMAT
from indexer.store.place import URL_FORM, PostgresUrl
from ticnn.types.errors import Busy, DiskFull, InvalidInput, Outage, StorageError
from ticnn.types.progress import silent

CONNECTIONS = 16
LONGEST_KEY = 200  # characters; two such keys fit a B-tree entry
OLDEST_SERVER = 14
OLDEST_PGVECTOR = (0, 8)

# A URL's own parameters override these. They bound the wait for a host that has vanished.
_DEFAULTS = {
    "fallback_application_name": "ticnn",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
# The parts of a URL that say which database it is. Without `dbname`, the user's name stands in.
_ADDRESS = ("service", "host", "hostaddr", "port", "dbname", "user")
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# Read committed, so that a writer sees the work of the one that it has waited for. Checks of
# foreign keys keep their first plan, which must not be the scan that suits an empty table.
_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '{SILENT_SECONDS}s';
    SET LOCAL enable_seqscan = off;
    SET LOCAL lock_timeout = '{{wait}}ms';
    SELECT pg_advisory_xact_lock({lock_key("writing")});
    SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"""


class Postgres(Backend):
    """Connects on demand. During an outage a call fails at once, and afterwards it works again."""

    like_in_any_case = "ILIKE"

    def __init__(self, url: PostgresUrl) -> None:
        super().__init__(url)
        try:
            given = conninfo_to_dict(url.with_secrets)
        except (psycopg.ProgrammingError, UnicodeError):  # whose message may quote the password
            raise InvalidInput(
                f"The URL of {url} has a wrong parameter or percent sign. {URL_FORM}"
            ) from None
        self._conninfo = make_conninfo("", **{**_DEFAULTS, **given, "client_encoding": "UTF8"})
        self._idle: deque[Session] = deque()
        self._free_connections = threading.Semaphore(CONNECTIONS)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """A connection of the caller's own, outside the pool and any transaction."""
        with self._explaining(), closing(Session(self._conninfo)) as session:
            yield session

    @contextmanager
    def migrating(self) -> Iterator[bool]:
        with self.write() as db:
            # A copy leaves this transaction idle while it reads its source.
            db.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            version = self.version()
            if version == 0:
                self._prepare(db)
            for statement in filter(None, ";".join(MIGRATIONS[version:]).split(";")):
                db.execute(statement)
            db.execute("UPDATE format SET version = ?", [FORMAT])
            yield version == 0

    def among(self, column: str, id_list: str) -> tuple[str, str]:
        return f"{column} = ANY(?::bigint[])", f"{{{id_list[1:-1]}}}"

    def key(self, text: str) -> str:
        """A long text becomes its start and its hash, which is too long to be any short text."""
        if len(text) <= LONGEST_KEY:
            return text
        return text[:LONGEST_KEY] + hashlib.sha256(text.encode()).hexdigest()

    def last_ids(self) -> dict[str, int]:
        with self.read() as db:
            return {
                table: db.execute(
                    f"SELECT last_value - (NOT is_called)::int FROM {table}_{column}_seq"
                ).fetchone()[0]
                for table, column in IDENTITIES.items()
            }

    def finish_copy(self, last_ids: Mapping[str, int]) -> None:
        with self.write() as db:
            for table, column in IDENTITIES.items():
                following = last_ids.get(table, 0) + 1
                db.execute(f"ALTER SEQUENCE {table}_{column}_seq RESTART WITH {following}")
            db.execute("ANALYZE images, fields, descriptors")

    def cache_directory(self) -> Path:
        """In the user's cache folder, named after the server and the database."""
        given = conninfo_to_dict(self._conninfo)
        address = repr([given.get(part) for part in _ADDRESS])
        name = hashlib.sha256(address.encode()).hexdigest()[:16]
        return user_cache_path("ticnn", appauthor=False) / "collections" / name

    def presence(self, owner: str) -> SessionPresence:
        return SessionPresence(self.session, self.read, owner)

    def faults(self) -> list[str]:
        return []  # it enforces its constraints, and reports a damaged page to whoever reads it

    def bytes_on_disk(self) -> int:
        with self.read() as db:
            (size,) = db.execute(
                "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
                f"WHERE relnamespace = '{SCHEMA}'::regnamespace AND relkind = 'r'"
            ).fetchone()
        return int(size)

    def back_up(self, directory: Path) -> None:
        copy_rows(self, Database(directory / FILE_NAME), silent)

    def _disconnect(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _stored_version(self) -> int:
        with self.read() as db:
            query = f"SELECT tablename FROM pg_tables WHERE schemaname = '{SCHEMA}'"
            tables = {name for (name,) in db.execute(query)}
            if not tables:
                return 0
            if "format" not in tables:
                raise StorageError(
                    f"The schema {SCHEMA} in {self.place} is not a ticnn collection. "
                    "Choose another database."
                )
            return int(db.execute(f"SELECT version FROM {SCHEMA}.format").fetchone()[0])

    def _prepare(self, db: Connection) -> None:
        server, encoding = db.execute(
            "SELECT current_setting('server_version_num')::int / 10000, "
            "current_setting('server_encoding')"
        ).fetchone()
        if server < OLDEST_SERVER or encoding != "UTF8":
            raise StorageError(
                f"{self.place} is a {encoding} database in PostgreSQL {server}. "
                f"Create one with ENCODING 'UTF8' in PostgreSQL {OLDEST_SERVER} or newer."
            )
        try:
            db.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        except (
            errors.InsufficientPrivilege,
            errors.FeatureNotSupported,
            errors.UndefinedFile,
        ) as error:
            raise StorageError(
                f"{self.place} lacks pgvector ({_cause(error)}). Install it on the server, "
                "and run `CREATE EXTENSION vector` in that database as a superuser."
            ) from error
        query = "SELECT extversion FROM pg_extension WHERE extname = 'vector'"
        (version,) = db.execute(query).fetchone()
        if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
            raise StorageError(
                f"{self.place} has pgvector {version}. Install 0.8 or newer, "
                "and run `ALTER EXTENSION vector UPDATE`."
            )

    @contextmanager
    def _transaction(self, write: bool, deadline: float) -> Iterator[Session]:
        if not self._free_connections.acquire(timeout=milliseconds_until(deadline) / 1000):
            raise Busy(f"All {CONNECTIONS} connections to {self.place} are in use. Try again.")
        try:
            wait = milliseconds_until(deadline)
            session = self._begin(_WRITE.format(wait=wait) if write else _READ)
            try:
                yield session
                session.raw.commit()
            finally:
                self._put_back(session)
        finally:
            self._free_connections.release()

    def _begin(self, statements: str) -> Session:
        while True:
            try:
                session = self._idle.pop()
                was_idle = True
            except IndexError:
                session = Session(self._conninfo)
                was_idle = False
            try:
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

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            explained = self._explain(error)
            if explained is None:
                raise
            raise explained from error

    def _explain(self, error: psycopg.Error) -> Exception | None:
        place = self.place
        cause = _cause(error)
        state = error.sqlstate or ""
        match error:
            case errors.DiskFull():
                return DiskFull(
                    f"The server of {place} is out of space ({cause}), so this write was not "
                    "made. Free some and try again; the collection is whole."
                )
            case errors.LockNotAvailable() | errors.DeadlockDetected() | errors.QueryCanceled():
                return Busy(f"The collection in {place} is busy ({cause}). Try again.")
            case errors.InsufficientPrivilege() | errors.ReadOnlySqlTransaction():
                return StorageError(
                    f"Cannot write in {place} ({cause}). Connect to the primary, as its owner."
                )
            case errors.DataCorrupted() | errors.IndexCorrupted() | errors.UndefinedTable():
                return StorageError(f"{place} is damaged ({cause}). Restore it from a backup.")
            case psycopg.OperationalError() if state and not state.startswith(("08", "57")):
                return StorageError(f"{place} failed ({cause}). See the database's log.")
            case psycopg.OperationalError() | errors.IdleInTransactionSessionTimeout():
                return Outage(
                    f"The database {place} cannot be reached ({cause}). Check that it is "
                    "running and that the URL is right, then try again."
                )
        return None


def _cause(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].strip()
