"""The record of a move: one JSON object a line.

An entry is on disk before its file is touched. A line `{"returned": N}` closes entry N, counted
from 0, once its file and its image are both back. While a move is under way, the record's name
ends in `.unfinished.jsonl`, and the next move into that folder carries it on.
"""

import json
import os
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from indexer.duplicates.moving.transfer import sync_folder
from ticnn.types.errors import InvalidInput
from ticnn.types.metadata import Metadata

PATTERN = "ticnn-moved-*.jsonl"
UNFINISHED = ".unfinished.jsonl"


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
    keeper_sha256: str = ""
    sidecars: list[str] = field(default_factory=list)  # the names of files beside it


class Record:
    def __init__(self, path: Path) -> None:
        """Reads the file, if there is one. It is made with the first entry."""
        self.path = path
        self.open_entries: dict[int, Entry] = {}  # by number, those that have not been returned
        self._count = 0
        self._whole_bytes = 0  # a kill may have cut the last line short
        for number, line in enumerate(_lines(path), start=1):
            try:
                self._take(line)
            except (ValueError, TypeError) as error:
                if line.endswith(b"\n") or not b'{"'.startswith(line[:2]):
                    raise InvalidInput(
                        f"Line {number} of {path} is not from a record of moved files."
                    ) from error

    @classmethod
    def under_way(cls, folder: Path) -> "Record":
        """The record of a move that was interrupted, or else a new one."""
        time = datetime.now(UTC).strftime("%Y%m%d-%H%M%S-%f")
        new = folder / f"ticnn-moved-{time}{UNFINISHED}"
        return cls(min(folder.glob(f"ticnn-moved-*{UNFINISHED}"), default=new))

    @classmethod
    def all_at(cls, path: Path) -> list["Record"]:
        """One record, or all in a folder, the newest first."""
        found = sorted(path.glob(PATTERN), reverse=True) if path.is_dir() else [path]
        if not found or not found[0].is_file():
            raise InvalidInput(
                f"There is no record of moved files at {path}. One is named {PATTERN}."
            )
        return list(map(cls, found))

    def target_of(self, entry: Entry) -> Path:
        return self.path.parent / entry.target

    def add(self, entry: Entry) -> int:
        """Returns its number."""
        self._append(asdict(entry))
        return self._count - 1

    def mark_returned(self, number: int) -> None:
        self._append({"returned": number})

    def finish(self) -> Path | None:
        """Give the record its lasting name, which is returned. None if it was never written."""
        if not self.path.exists():
            return None
        return self.path.rename(self.path.with_name(self.path.name.replace(UNFINISHED, ".jsonl")))

    def _take(self, line: bytes) -> None:
        if not line.endswith(b"\n"):
            raise ValueError("The line is cut short.")
        values = json.loads(line) if line.strip() else None
        if isinstance(values, dict) and "returned" in values:
            self.open_entries.pop(values["returned"], None)
        elif values is not None:
            self.open_entries[self._count] = Entry(**values)
            self._count += 1
        self._whole_bytes += len(line)

    def _append(self, values: dict[str, object]) -> None:
        line = json.dumps(values).encode() + b"\n"
        with self.path.open("ab") as file:
            file.truncate(self._whole_bytes)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        if not self._whole_bytes:
            sync_folder(self.path.parent)
        self._take(line)


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines(keepends=True) if path.exists() else []
