"""The record of moved files: one JSON object a line, each on disk before its file moves."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from ticnn.types.errors import InvalidInput
from ticnn.types.metadata import Metadata

PATTERN = "ticnn-moved-*.jsonl"


@dataclass(frozen=True)
class Entry:
    name: str
    sha256: str
    source: str  # an absolute path
    target: str  # relative to the record's folder
    was_in_collection: bool
    keeper: str  # its name
    keeper_had: Metadata  # the fields that this move changed; None for one that it added
    keeper_got: Metadata


def new_record(folder: Path) -> Path:
    """A name only. The file appears with its first entry."""
    return folder / PATTERN.replace("*", datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f"))


def append(record: Path, entry: Entry) -> None:
    record.parent.mkdir(parents=True, exist_ok=True)
    with record.open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(entry)) + "\n")
        file.flush()
        os.fsync(file.fileno())


def records_at(path: Path) -> list[Path]:
    """A record, or all in a folder, the newest first."""
    found = sorted(path.glob(PATTERN), reverse=True) if path.is_dir() else [path]
    if not found or not found[0].is_file():
        raise InvalidInput(f"There is no record of moved files at {path}. One is named {PATTERN}.")
    return found


def read(record: Path) -> list[Entry]:
    """A last line that a crash cut short is left out: its file had not moved."""
    lines = record.read_bytes().splitlines(keepends=True)
    entries = []
    for number, line in enumerate(lines, start=1):
        try:
            entries += [Entry(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError) as error:
            if line.endswith(b"\n") or not line.startswith(b'{"'):
                raise InvalidInput(
                    f"Line {number} of {record} is not from a record of moved files."
                ) from error
    return entries
