"""Connections, transactions, and PostgreSQL's errors in the user's terms."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
from platformdirs import user_cache_path
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from indexer.backends.copy import copy_rows
from indexer.backends.local.database import FILE_NAME, Database
from indexer.backends.postgres.pool import Pool
from indexer.backends.postgres.presence import SILENT_SECONDS, SessionPresence, lock_key
from indexer.backends.postgres.schema import IDENTITIES, MIGRATIONS, SCHEMA
from indexer.backends.postgres.session import Session
from indexer.store.backend import BUSY_SECONDS, Backend, Connection
from indexer.store.format import FORMAT
from indexer.store.place import PostgresUrl
from ticnn.types.errors import Busy, DiskFull, Outage, StorageError
from ticnn.types.names import DEFAULT_NAME
from ticnn.types.progress import silent

LONGEST_KEY = 200  # characters; two such keys fit a B-tree entry
OLDEST_SERVER = 14
OLDEST_PGVECTOR = (0, 8)

# The parts of a URL that say which database it is. Without `dbname`, the user's name stands in.
_ADDRESS = ("service", "host", "hostaddr", "port", "dbname", "user")
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# Read committed, so that a writer sees the work of the one that it has waited for. Checks of
# foreign keys keep their first plan, which must not be the scan that suits an empty table.
_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '{SILENT_SECONDS}s';
    SET LOCAL enable_seqscan = off;
    SET LOCAL lock_timeout = '{{wait}}ms';
    SELECT pg_advisory_xact_lock({{lock}});
    SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"""


class Postgres(Backend):
    """Connects on demand. During an outage a call fails at once, and afterwards it works again."""

    like_in_any_case = "ILIKE"

    def __init__(
        self, url: PostgresUrl, name: str = DEFAULT_NAME, pool: Pool | None = None
    ) -> None:
        """A `pool` that is given stays its owner's to close."""
        super().__init__(url, name)
        self._pool = pool or Pool(url)
        self._owns_pool = pool is None
        self._suffix = "" if name == DEFAULT_NAME else f"_{name}"
        self._schema_name = SCHEMA + self._suffix
        self._schema = f'"{self._schema_name}"'  # a name may hold a hyphen
        self._begin_writing = _WRITE.replace("{lock}", str(self.lock_key("writing")))

    def lock_key(self, purpose: str) -> int:
        """Advisory locks belong to the whole database, so each collection has keys of its own."""
        return lock_key(purpose + self._suffix)

    def sibling(self, name: str) -> "Postgres":
        return Postgres(self._pool.url, name, self._pool)

    def erase(self, name: str) -> None:
        named = self.sibling(name)
        with self.write() as db:
            db.execute("SELECT pg_advisory_xact_lock(?)", [named.lock_key("writing")])
            db.execute(f"DROP SCHEMA IF EXISTS {named._schema} CASCADE")
        shutil.rmtree(named.cache_directory(), ignore_errors=True)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """A connection of the caller's own, outside the pool and any transaction."""
        with self._explaining(), closing(Session(self._pool.conninfo, self._schema)) as session:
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
        given = conninfo_to_dict(self._pool.conninfo)
        address = repr([given.get(part) for part in _ADDRESS])
        name = hashlib.sha256(address.encode()).hexdigest()[:16] + self._suffix
        return user_cache_path("ticnn", appauthor=False) / "collections" / name

    def presence(self, owner: str) -> SessionPresence:
        return SessionPresence(self.session, self.read, owner)

    def faults(self) -> list[str]:
        return []  # it enforces its constraints, and reports a damaged page to whoever reads it

    def bytes_on_disk(self) -> int:
        with self.read() as db:
            (size,) = db.execute(
                "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
                f"WHERE relnamespace = '{self._schema}'::regnamespace AND relkind = 'r'"
            ).fetchone()
        return int(size)

    def back_up(self, directory: Path) -> None:
        copy_rows(self, Database(directory / FILE_NAME), silent)

    def _disconnect(self) -> None:
        if self._owns_pool:
            self._pool.close()

    def _stored_version(self) -> int:
        with self.read() as db:
            query = f"SELECT tablename FROM pg_tables WHERE schemaname = '{self._schema_name}'"
            tables = {name for (name,) in db.execute(query)}
            if not tables:
                return 0
            if "format" not in tables:
                raise StorageError(
                    f"The schema {self._schema_name} in {self.place} is not a ticnn collection. "
                    "Choose another database."
                )
            return int(db.execute(f"SELECT version FROM {self._schema}.format").fetchone()[0])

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
        db.execute(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")

    @contextmanager
    def _transaction(self, write: bool, deadline: float) -> Iterator[Session]:
        begin = self._begin_writing if write else _READ
        with self._pool.transaction(self._schema, begin, deadline) as session:
            if self.name != DEFAULT_NAME:
                query = f"SELECT to_regnamespace('{self._schema}')::oid::bigint"
                self._require_same(session.execute(query).fetchone()[0])
            yield session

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
