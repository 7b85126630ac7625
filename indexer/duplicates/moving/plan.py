"""Which files a move would take, where to, and which must stay."""

import os
from collections.abc import Sequence
from pathlib import Path

from indexer.duplicates.decisions import Decisions
from indexer.duplicates.files import File, is_through_link, path_of
from indexer.duplicates.moving.record import Entry, Record
from indexer.duplicates.moving.sidecars import Sidecars
from indexer.records import Image
from indexer.store.store import Store
from ticnn.types.duplicates import DuplicateGroup, Move, MovePlan
from ticnn.types.errors import Conflict, InvalidInput, Problem


class Planner:
    """Makes one plan."""

    def __init__(self, store: Store, decisions: Decisions, folder: Path) -> None:
        self._store = store
        self._decisions = decisions
        self._plan = MovePlan(Path(os.path.realpath(folder)))
        self._sources = store.sources.all()
        self._sidecars = Sidecars()
        self._leaving: set[Path] = set()
        check_folder(store, folder)

    def plan(self, groups: Sequence[DuplicateGroup[Image]], *, removed: bool) -> MovePlan:
        record = Record.under_way(self._plan.folder)
        for entry in interrupted(self._store, record).values():
            self._resume(entry, record.target_of(entry))
        # The copies that were removed earlier go first, while their keepers are still in place.
        for keeper, file in self._decisions.removed() if removed else ():
            try:
                if path_of(file.image) not in self._leaving:
                    self._decisions.check_copy(File(keeper), file)
                    self._add(keeper, file)
            except Conflict as error:
                self._plan.skipped.append(Problem(file.image.name, str(error)))
        for group in groups:
            for keeper, copies in group.replacements():
                files = {file.image.id: file for file in self._decisions.with_other_names(copies)}
                for copy in copies:
                    self._add(keeper, files.get(copy.id, File(copy)))
        return self._plan

    def _resume(self, entry: Entry, target: Path) -> None:
        source = Path(entry.source)
        sidecars = list(map(source.with_name, entry.sidecars))
        keeper = entry.keeper, entry.keeper_sha256
        self._plan.moves.append(Move(entry.name, entry.sha256, source, target, *keeper, sidecars))
        self._plan.bytes += target.stat().st_size
        self._leaving.update([source, *sidecars])

    def _add(self, keeper: Image, file: File) -> None:
        paths = [(image, path_of(image)) for image in file.names]
        if all(path in self._leaving for _, path in paths):
            return
        moves = [
            self._move(image, path, keeper)
            for image, path in paths
            if path and path not in self._leaving
        ]
        obstacle = _obstacle(file, moves)
        if obstacle:
            self._plan.skipped.append(Problem(file.image.name, obstacle))
            return
        self._plan.moves += moves
        self._plan.bytes += file.frees
        self._leaving.update(move.source for move in moves)

    def _move(self, image: Image, source: Path, keeper: Image) -> Move:
        """The target is the folder, the source's name, and then the file's path in that source."""
        assert image.origin is not None
        name = Path(self._sources[image.origin.source_id].name)
        folders = [part for part in name.parts if part not in ("..", name.anchor)]
        target = self._plan.folder.joinpath(*folders, os.fsdecode(image.origin.path))
        sidecars = self._sidecars.of(source, self._leaving)
        return Move(image.name, image.sha256, source, target, keeper.name, keeper.sha256, sidecars)


def check_folder(store: Store, folder: Path) -> None:
    folder = Path(os.path.realpath(folder))
    if folder.exists() and not folder.is_dir():
        raise InvalidInput(f"{folder} is a file. Name a folder for the duplicates.")
    for source in store.sources.all().values():
        if source.whole and folder.is_relative_to(os.path.realpath(os.fsdecode(source.location))):
            raise InvalidInput(
                f"{folder} lies in the source {source.name}, where a scan would find the "
                "files again. Name a folder outside it."
            )


def interrupted(store: Store, record: Record) -> dict[int, Entry]:
    """By number, the entries whose file has arrived, but whose move was not completed."""

    def is_interrupted(entry: Entry) -> bool:
        source = Path(entry.source)
        left = [source, *map(source.with_name, entry.sidecars)]
        is_unfinished = any(map(os.path.lexists, left)) or store.images.named(entry.name)
        return bool(is_unfinished) and record.target_of(entry).is_file()

    # An entry whose file never arrived is followed by a second one for the same file.
    latest = {entry.name: (number, entry) for number, entry in record.open_entries.items()}
    return {number: entry for number, entry in latest.values() if is_interrupted(entry)}


def _obstacle(file: File, moves: list[Move]) -> str | None:
    if not moves:
        return "It is an upload, or lies in an archive or a bucket."
    if file.is_missing:
        return "Its file is gone."
    if moves[0].source.is_symlink():
        return "It is a link, which takes no space."
    if file.links and any(map(is_through_link, file.names)):
        return f"A link leads to it: {file.links[-1].name}."
    targets = [
        move.target.with_name(path.name) for move in moves for path in [move.source, *move.sidecars]
    ]
    taken = next(filter(os.path.lexists, targets), None)
    return f"{taken} exists already." if taken else None
