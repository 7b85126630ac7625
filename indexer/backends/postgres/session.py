"""One connection to PostgreSQL, which takes and gives what one to SQLite does."""

import re
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.pq import Format

from indexer.store.backend import BUSY_SECONDS, Rows
from indexer.store.descriptors import Packed

_SEARCH_PATH = """SELECT set_config('search_path', concat_ws(', ', '{schema}', coalesce(
    (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'),
    'public')), false)"""
# JIT compiling takes longer than our queries. A commit that is not waited for could be lost.
_SETTINGS = f"""SELECT
    set_config('lock_timeout', '{BUSY_SECONDS}s', false),
    set_config('jit', 'off', false),
    set_config('synchronous_commit',
        replace(current_setting('synchronous_commit'), 'off', 'on'), false)"""


class Session:
    def __init__(self, conninfo: str, schema: str) -> None:
        # Nothing is prepared: a plan made for a new, empty table would be kept as it grows.
        self.raw = psycopg.connect(
            conninfo,
            autocommit=True,
            prepare_threshold=None,
            context=_adapters(),
            cursor_factory=psycopg.RawCursor,
        )
        self._schema = ""
        self.run(_SETTINGS)
        self.use(schema)

    def use(self, schema: str) -> None:
        """Outside a transaction: from now on, find the tables in this quoted schema."""
        if schema != self._schema:
            self.run(_SEARCH_PATH.format(schema=schema))
            self._schema = schema

    def run(self, statements: str) -> None:
        """Several statements without values, in one round trip."""
        self.raw.execute(statements.encode())

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Rows:
        return self.raw.execute(_numbered(query), values, binary=True)

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> None:
        self.raw.cursor().executemany(_numbered(query), rows)

    def close(self) -> None:
        self.raw.close()


@lru_cache(maxsize=256)
def _numbered(query: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", query).encode()


class _TextDumper(Dumper):
    """PostgreSQL's text cannot hold NUL. This escape keeps order, equality and prefixes."""

    def dump(self, obj: str) -> bytes:
        return obj.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _TextLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        return bytes(data).replace(b"\1\1", b"\0").replace(b"\1\2", b"\1").decode()


class _VectorDumper(Dumper):
    """pgvector's binary form: the dimensions, two unused bytes, and big-endian floats."""

    format = Format.BINARY

    def dump(self, obj: Packed) -> bytes:
        return struct.pack(">HH", len(obj) // 4, 0) + np.frombuffer(obj, "u4").byteswap().tobytes()


class _VectorLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> bytes:
        return np.frombuffer(data, "u4", offset=4).byteswap().tobytes()


def _adapters() -> AdaptersMap:
    adapters = AdaptersMap(psycopg.adapters)
    adapters.register_dumper(str, _TextDumper)
    adapters.register_loader("text", _TextLoader)
    adapters.register_dumper(Packed, _VectorDumper)
    # 0 stands for every type that is not built in. Ours is `vector`, whose number varies.
    adapters.register_loader(0, _VectorLoader)
    return adapters
