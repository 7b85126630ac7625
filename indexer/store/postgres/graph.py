"""pgvector's HNSW graph over one model's descriptors: searching, building and dropping it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from indexer.filters import Filter
from indexer.records import Ids, ModelInfo
from indexer.store.descriptors import pack
from indexer.store.images import id_list, where
from indexer.store.postgres.database import Postgres
from indexer.store.postgres.presence import lock_key
from indexer.store.postgres.session import Session
from model.descriptor import Descriptors

# The graph holds half precision: `halfvec` is indexed up to 4,000 dimensions, `vector` to 2,000.
MOST_DIMENSIONS = 4000
MOST_EFFORT = 1000  # of hnsw.ef_search
LINKS, BUILD_EFFORT = 16, 100  # m and ef_construction
CHECK_SECONDS = 0.2

_GRAPHS = """SELECT relname::text, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = 'descriptors'::regclass AND relname ~ '^hnsw_[0-9]+$'"""
# An iterative scan goes on past ef_search until the limit is filled. With sorting off, the graph
# is the planner's only way to the order.
_SEARCH_SETTINGS = """SELECT set_config('hnsw.ef_search', ?, true),
    set_config('hnsw.iterative_scan', 'relaxed_order', true),
    set_config('hnsw.scan_mem_multiplier', '8', true), set_config('enable_sort', 'off', true)"""


@dataclass(frozen=True)
class Tuning:
    images: int  # in the collection when it was measured
    effort: int
    recall: float


class Graph:
    def __init__(self, database: Postgres, model: ModelInfo) -> None:
        self._database, self._model = database, model
        self._name, self._half = f"hnsw_{model.generation}", f"halfvec({model.dimensions})"
        # Written out, since a partial index serves only a query that repeats its condition.
        self._own = f"generation = {model.generation}"

    def is_built(self) -> bool:
        with self._database.read() as db:
            return (self._name, True) in db.execute(_GRAPHS).fetchall()

    def tuning(self) -> Tuning | None:
        """None until the graph is built and measured."""
        with self._database.read() as db:
            query = f"SELECT images, effort, recall FROM graphs WHERE {self._own}"
            row = db.execute(query).fetchone()
            return Tuning(*row) if row and self.is_built() else None

    def set_tuning(self, tuning: Tuning) -> None:
        with self._database.write() as db:
            db.execute(f"DELETE FROM graphs WHERE {self._own}")
            query = f"INSERT INTO graphs SELECT generation, ?, ?, ? FROM models WHERE {self._own}"
            db.execute(query, astuple(tuning))

    def few(self, keep: Filter, limit: int) -> Ids | None:
        """The ids that a filter keeps, if they are fewer than `limit`."""
        clause, values = where(self._database, keep)
        with self._database.read() as db:
            query = f"SELECT ARRAY(SELECT id FROM images WHERE {clause} LIMIT ?)"
            (ids,) = db.execute(query, [*values, limit]).fetchone()
        return np.sort(np.array(ids, np.int64)) if len(ids) < limit else None

    def search(
        self, queries: Descriptors, count: int, effort: int, among: Ids | None, keep: Filter
    ) -> list[Ids]:
        """Up to `count` ids for each query, in no order. An answer can be short."""
        # OFFSET 0 keeps the filter a test of each row that the graph gives, rather than a join.
        kept = "EXISTS (SELECT FROM images WHERE id = descriptors.image_id AND {} OFFSET 0)"
        order = f"vector::{self._half} <#> query::{self._half}"
        with self._database.read() as db:
            db.execute(_SEARCH_SETTINGS, [str(min(max(effort, count), MOST_EFFORT))])
            return self._nearest(queries, count, order, *self._narrowed(among, keep, kept))

    def scan(self, queries: Descriptors, count: int, among: Ids | None, keep: Filter) -> list[Ids]:
        """The same by exact search."""
        narrowed = self._narrowed(among, keep, "image_id IN (SELECT id FROM images WHERE {})")
        return self._nearest(queries, count, "vector <#> query, image_id", *narrowed)

    def strays(self) -> list[str]:
        """The graphs of retired models."""
        with self._database.read() as db:
            query = f"{_GRAPHS} AND relname NOT IN (SELECT 'hnsw_' || generation FROM models)"
            return [name for name, _ in db.execute(query)]

    @contextmanager
    def turn(self, check: Callable[[], None]) -> Iterator[Session]:
        """A session for `build` and `drop`, which one process holds at a time."""
        with self._database.session() as session:
            session.run("SET lock_timeout = 0; SET statement_timeout = 0")
            # It polls: a concurrent build waits for every older statement, a waiting one too.
            query = f"SELECT pg_try_advisory_lock({lock_key('building')})"
            while not session.execute(query).fetchone()[0]:
                check()
                time.sleep(CHECK_SECONDS)
            yield session

    def build(self, session: Session, memory: int, check: Callable[[], None]) -> None:
        """Writes and searches go on meanwhile."""
        self.drop(session, self._name, check)  # an interrupted build leaves an invalid one
        session.run(f"SET maintenance_work_mem = {max(memory >> 10, 1024)}")
        _run_checked(
            session,
            f"CREATE INDEX CONCURRENTLY {self._name} ON descriptors "
            f"USING hnsw ((vector::{self._half}) halfvec_ip_ops) "
            f"WITH (m = {LINKS}, ef_construction = {BUILD_EFFORT}) WHERE {self._own}",
            check,
        )
        session.run("ANALYZE images, fields, descriptors")

    def drop(self, session: Session, name: str, check: Callable[[], None]) -> None:
        _run_checked(session, f"DROP INDEX CONCURRENTLY IF EXISTS {name}", check)

    def _narrowed(self, among: Ids | None, keep: Filter, kept: str) -> tuple[str, list[Any]]:
        clauses, values = [self._own], []
        if among is not None:
            clause, value = self._database.among("image_id", id_list(among))
            clauses, values = [*clauses, clause], [value]
        if keep:
            clause, operands = where(self._database, keep)
            clauses, values = [*clauses, kept.format(clause)], values + operands
        return " AND ".join(clauses), values

    def _nearest(
        self, queries: Descriptors, count: int, order: str, clause: str, values: list[Any]
    ) -> list[Ids]:
        """One statement for all the queries, so that a long list of ids is sent once."""
        numbered = ", ".join(f"({place}, ?::vector)" for place in range(len(queries)))
        with self._database.read() as db:
            rows = db.execute(
                f"SELECT place, ARRAY(SELECT image_id FROM descriptors WHERE {clause} "
                f"ORDER BY {order} LIMIT ?) FROM (VALUES {numbered}) AS queries (place, query)",
                [*values, count, *map(pack, queries)],
            )
            return [np.array(ids, np.int64) for _, ids in sorted(rows)]


def _run_checked(session: Session, statement: str, check: Callable[[], None]) -> None:
    with ThreadPoolExecutor(1, "ticnn-graph") as pool:
        running = pool.submit(session.run, statement)
        try:
            while wait([running], CHECK_SECONDS).not_done:
                check()
        except BaseException:
            session.raw.cancel_safe()
            raise
        running.result()
