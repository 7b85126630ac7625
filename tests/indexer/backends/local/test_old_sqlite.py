"""The SQL keeps to what the oldest supported SQLite has."""

import re
import sqlite3

import pytest

from indexer.engine import Engine
from tests.support.paths import ROOT
from ticnn.types.errors import StorageError

# What SQLite has gained since 3.26, by its release notes.
NEWER_SQL = re.compile(
    r"\b(RETURNING|NULLS (FIRST|LAST)|MATERIALIZED|DROP COLUMN|STRICT|(RIGHT|FULL) (OUTER )?JOIN"
    r"|DISTINCT FROM|FILTER \(WHERE|GENERATED ALWAYS|sqlite_schema)\b|->>"
)


def test_no_statement_needs_a_newer_sqlite():
    paths = [path for path in ROOT.glob("indexer/**/*.py") if "postgres" not in path.parts]
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    assert [line for line in lines if NEWER_SQL.search(line.partition("# ")[0])] == []


def test_an_older_one_is_refused_before_anything_is_written(tmp_path, small_model, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(StorageError, match=r"needs 3\.26 or newer.*PostgreSQL"):
        Engine(tmp_path / "c", model=small_model)
    assert not (tmp_path / "c").exists()
