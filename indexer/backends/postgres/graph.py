"""pgvector's HNSW graph over one model's descriptors: searching, building and dropping it.

The graph holds centred descriptors: each minus the collection's mean, at unit length. Without
that, descriptors near the mean become hubs that take most links, and a subject that was stored
before them can no longer be reached. The graph's candidates are ranked by their plain descriptors.
"""

import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from indexer.backends.postgres.database import Postgres
from indexer.backends.postgres.session import Session
from indexer.records import Ids, ModelInfo
from indexer.store.descriptors import NONE_MISSING, pack
from indexer.store.images import id_list
from indexer.store.selection import where
from model.descriptor import Descriptors
from ticnn.types.filters import Filter

Check = Callable[[], None]

# The graph holds half precision: `halfvec` is indexed up to 4,000 dimensions, `vector` to 2,000.
MOST_DIMENSIONS = 4000
MOST_EF_SEARCH = 1000  # pgvector's limit
LINKS = 16  # HNSW's m
EF_CONSTRUCTION = 100
CHECK_SECONDS = 0.2

_GRAPHS = """SELECT relname::text FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = 'descriptors'::regclass AND relname ~ '^hnsw_'"""
_NAME = "concat_ws('_', 'hnsw', generation, images)"
# An iterative scan goes on past ef_search until the limit is filled. With sorting off, the graph
# is the planner's only way to the order.
_SEARCH_SETTINGS = """SELECT set_config('hnsw.ef_search', ?, true),
    set_config('hnsw.iterative_scan', 'relaxed_order', true),
    set_config('hnsw.scan_mem_multiplier', '8', true), set_config('enable_sort', 'off', true)"""


@dataclass(frozen=True)
class Tuning:
    """A row of the table `graphs`."""

    images: int  # in the collection when the graph was built, which also names it
    effort: int  # ef_search
    recall: float


class HnswGraph:
    def __init__(self, database: Postgres, model: ModelInfo) -> None:
        self._database = database
        self._model = model
        # Written out, since a partial index serves only a query that repeats its condition.
        self._own = f"generation = {model.generation}"

    def tuning(self) -> Tuning | None:
        """That of the graph in use: None until one is built and measured."""
        with self._database.read() as db:
            query = f"SELECT images, effort, recall FROM graphs WHERE {self._own} AND {_NAME} IN "
            row = db.execute(f"{query}({_GRAPHS} AND indisvalid)").fetchone()
        return Tuning(*row) if row else None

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
        self, tuning: Tuning, queries: Descriptors, count: int, among: Ids | None, keep: Filter
    ) -> list[Ids]:
        """Up to `count` ids for each query. An answer can be short."""
        # OFFSET 0 keeps the filter a test of each row that the graph gives, rather than a join.
        kept = "EXISTS (SELECT FROM images WHERE id = descriptors.image_id AND {} OFFSET 0)"
        clause, values = self._narrowed(among, keep, kept)
        centred = f"centred_{self._suffix(tuning.images)}"
        candidates = (
            f"(SELECT image_id, vector FROM descriptors WHERE {clause} "
            f"ORDER BY {self._half(centred, 'vector')} <#> {self._half(centred, 'query')} "
            "LIMIT ?) AS candidates"
        )
        # Each candidate that passes a filter stands for several that were looked at.
        depth = max(2 * count, tuning.effort // 2 if keep else tuning.effort)
        with self._database.read() as db:
            db.execute(_SEARCH_SETTINGS, [str(min(max(tuning.effort, depth), MOST_EF_SEARCH))])
            return self._nearest(queries, count, candidates, [*values, depth])

    def scan(self, queries: Descriptors, count: int, among: Ids | None, keep: Filter) -> list[Ids]:
        """The same by exact search."""
        clause, values = self._narrowed(among, keep, "image_id IN (SELECT id FROM images WHERE {})")
        return self._nearest(queries, count, f"descriptors WHERE {clause}", values)

    def strays(self) -> list[str]:
        """Graphs that are not in use: unfinished, replaced, or of a retired model."""
        with self._database.read() as db:
            query = f"{_GRAPHS} AND NOT (indisvalid AND relname IN (SELECT {_NAME} FROM graphs))"
            return [name for (name,) in db.execute(query)]

    @contextmanager
    def turn(self, check: Check, wait: Callable[[], bool]) -> Iterator[Session | None]:
        """A session for `build` and `drop_strays`, which one process has at a time.

        While another process has it, this waits as long as `wait()` is true, and then gives None.
        """
        with self._database.session() as session:
            session.run("SET lock_timeout = 0; SET statement_timeout = 0")
            # It polls: a concurrent build waits for every older statement, a waiting one too.
            query = f"SELECT pg_try_advisory_lock({self._database.lock_key('building')})"
            (taken,) = session.execute(query).fetchone()
            while not taken and wait():
                check()
                time.sleep(CHECK_SECONDS)
                (taken,) = session.execute(query).fetchone()
            yield session if taken else None

    def build(
        self, session: Session, images: int, mean: Descriptors, memory: int, check: Check
    ) -> None:
        """Writes and searches go on meanwhile. It comes into use with `set_tuning`."""
        suffix = self._suffix(images)
        # The function outlives its graph, for a search that has just looked up its name.
        session.run(
            f"CREATE OR REPLACE FUNCTION centred_{suffix}(plain vector) RETURNS vector "
            f"IMMUTABLE PARALLEL SAFE RETURN l2_normalize(plain - '{mean.tolist()}'::vector); "
            f"SET maintenance_work_mem = {max(memory >> 10, 1024)}"
        )
        _run_checked(
            session,
            f"CREATE INDEX CONCURRENTLY hnsw_{suffix} ON descriptors "
            f"USING hnsw (({self._half(f'centred_{suffix}', 'vector')}) halfvec_ip_ops) "
            f"WITH (m = {LINKS}, ef_construction = {EF_CONSTRUCTION}) WHERE {self._own}",
            check,
        )
        session.run("ANALYZE images, fields, descriptors")

    def drop_strays(self, session: Session, check: Check) -> None:
        for name in self.strays():
            _run_checked(session, f"DROP INDEX CONCURRENTLY IF EXISTS {name}", check)

    def _suffix(self, images: int) -> str:
        return f"{self._model.generation}_{images}"

    def _half(self, function: str, column: str) -> str:
        return f"{function}({column})::halfvec({self._model.dimensions})"

    def _narrowed(self, among: Ids | None, keep: Filter, kept: str) -> tuple[str, list[Any]]:
        """A clause on `descriptors` and its values. The filter's clause goes into `kept`."""
        clauses = [self._own, NONE_MISSING]
        values: list[Any] = []
        if among is not None:
            clause, value = self._database.among("image_id", id_list(among))
            clauses.append(clause)
            values.append(value)
        if keep:
            clause, operands = where(self._database, keep)
            clauses.append(kept.format(clause))
            values += operands
        return " AND ".join(clauses), values

    def _nearest(self, queries: Descriptors, count: int, rows: str, values: list[Any]) -> list[Ids]:
        """One statement for all the queries, so that a long list of ids is sent once."""
        if not len(queries):
            return []
        numbered = ", ".join(f"({place}, ?::vector)" for place in range(len(queries)))
        with self._database.read() as db:
            found = db.execute(
                f"SELECT place, ARRAY(SELECT image_id FROM {rows} "
                "ORDER BY vector <#> query, image_id LIMIT ?) "
                f"FROM (VALUES {numbered}) AS queries (place, query)",
                [*values, count, *map(pack, queries)],
            )
            return [np.array(ids, np.int64) for _, ids in sorted(found)]


def _run_checked(session: Session, statement: str, check: Check) -> None:
    """Run a long statement, and cancel it if `check` raises."""
    with futures.ThreadPoolExecutor(1, "ticnn-graph") as pool:
        running = pool.submit(session.run, statement)
        try:
            while futures.wait([running], CHECK_SECONDS).not_done:
                check()
        except BaseException:
            session.raw.cancel_safe()
            raise
        running.result()
