"""Moving the files of duplicates into a folder, and back. Only a user's own command does this."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from indexer.duplicates.decisions import Decisions, gained
from indexer.duplicates.files import File, files_of, is_through_link, path_of
from indexer.duplicates.groups.group import Group
from indexer.duplicates.moving import record as move_record
from indexer.duplicates.moving import transfer as safe_move
from indexer.duplicates.moving.record import Entry
from indexer.records import Image, RemovedImage
from indexer.store.duplicates import Role
from indexer.store.store import Store
from ticnn.types.errors import Conflict, InvalidInput, Problem
from ticnn.types.metadata import Metadata
from ticnn.types.progress import Progress, Reporter, silent


@dataclass(frozen=True)
class Move:
    image: Image
    keeper: Image
    source: Path
    target: Path


@dataclass
class MovePlan:
    folder: Path
    moves: list[Move] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    bytes: int = 0  # that leave the sources


@dataclass
class Moved:
    names: list[str] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    record: Path | None = None
    to_restore: list[str] = field(default_factory=list)  # after an undo: what the move had removed


class Mover:
    def __init__(self, store: Store, decisions: Decisions) -> None:
        self._store = store
        self._decisions = decisions

    def plan(self, groups: Sequence[Group], folder: Path, *, removed: bool = True) -> MovePlan:
        """For what the groups do not keep, and the copies that were `removed` earlier."""
        plan = MovePlan(Path(os.path.realpath(folder)))
        self.check_folder(plan.folder)
        going = [
            (keeper, File(member.image, member.links, frees=member.frees))
            for group in groups
            for keeper, members in group.replacements()
            for member in members
        ]
        # Those go first, while their keepers are still in place.
        for keeper, file in [*(self._removed_earlier() if removed else ()), *going]:
            paths = [path_of(image) for image in file.names]
            moves = [
                Move(image, keeper, path, plan.folder / self._place_of(image))
                for image, path in zip(file.names, paths, strict=True)
                if path
            ]
            obstacle = _obstacle(file, moves)
            if obstacle:
                plan.skipped.append(Problem(file.image.name, obstacle))
            else:
                plan.moves += moves
                plan.bytes += file.frees
        return plan

    def carry_out(self, plan: MovePlan, report: Reporter = silent) -> Moved:
        result = Moved()
        record = move_record.new_record(plan.folder)
        for done, move in enumerate(plan.moves, start=1):
            try:
                self._move(move, record)
                result.names.append(move.image.name)
            except (Conflict, OSError) as error:
                result.failed.append(Problem(move.image.name, str(error)))
            report(Progress("moving", done, len(plan.moves)))
        result.record = record if record.exists() else None
        return result

    def undo(self, path: Path, report: Reporter = silent) -> Moved:
        """Move back what a record lists, or every record in a folder."""
        entries = [
            (record.parent / entry.target, entry)
            for record in move_record.records_at(path)
            for entry in reversed(move_record.read(record))
        ]
        result = Moved()
        for done, (target, entry) in enumerate(entries, start=1):
            try:
                if self._move_back(target, entry):
                    result.names.append(entry.name)
                    result.to_restore += [entry.name] if entry.was_in_collection else []
            except (Conflict, OSError) as error:
                result.failed.append(Problem(entry.name, str(error)))
            report(Progress("moving", done, len(entries)))
        return result

    def check_folder(self, folder: Path) -> None:
        folder = Path(os.path.realpath(folder))
        if folder.exists() and not folder.is_dir():
            raise InvalidInput(f"{folder} is a file. Name a folder for the duplicates.")
        for source in self._store.sources.all().values():
            if source.whole and folder.is_relative_to(
                os.path.realpath(os.fsdecode(source.location))
            ):
                raise InvalidInput(
                    f"{folder} lies in the source {source.name}, where a scan would find the "
                    "files again. Name a folder outside it."
                )

    def _place_of(self, image: Image) -> Path:
        """Its source's name, and then its path in that."""
        assert image.origin is not None
        name = self._store.sources.all()[image.origin.source_id].name
        folders = [part for part in Path(name).parts if part not in ("..", Path(name).anchor)]
        return Path(*folders, os.fsdecode(image.origin.path))

    def _removed_earlier(self) -> Iterator[tuple[Image, File]]:
        store = self._store
        kept = {}
        keeper_of = {}
        for decision, image_id, sha256, role in store.duplicates.decisions():
            if role is Role.KEPT:
                kept[decision] = (image_id, sha256)
            elif role is Role.REMOVED:
                keeper_of[image_id, sha256] = decision
        keepers = {}
        by_keeper: dict[int, list[Image]] = defaultdict(list)
        for image in store.removals.excluded():
            key = (image.id, image.sha256)
            last = 0
            while keeper_of.get(key, 0) > last:  # a keeper may have given way to another since
                last = keeper_of[key]
                key = kept[last]
            keeper = store.images.many([key[0]]).get(key[0]) if last else None
            if keeper and keeper.sha256 == key[1] and image.pruned_at is None:
                keepers[keeper.id] = keeper
                by_keeper[keeper.id].append(image)
        for keeper_id, images in by_keeper.items():
            files = [file for file in files_of(images) if not file.is_missing]
            yield from ((keepers[keeper_id], file) for file in files)

    def _move(self, move: Move, record: Path) -> None:
        keeper = self._decisions.readable_keeper(move.keeper.id)
        if keeper.sha256 != move.keeper.sha256:
            raise Conflict(f"Its keeper {keeper.name} has changed.")
        kept_path = path_of(keeper)
        if kept_path and move.source.exists() and kept_path.samefile(move.source):
            raise Conflict(f"It is the same file as its keeper {keeper.name}.")
        present = self._store.images.many([move.image.id]).values()
        gains = gained(keeper, present)
        entry = Entry(
            name=move.image.name,
            sha256=move.image.sha256,
            source=str(move.source),
            target=move.target.relative_to(record.parent).as_posix(),
            was_in_collection=not isinstance(move.image, RemovedImage),
            keeper=keeper.name,
            keeper_had={name: keeper.metadata.get(name) for name in gains},
            keeper_got=gains,
        )
        move_record.append(record, entry)
        safe_move.move(move.source, move.target, entry.sha256)
        try:
            self._decisions.replace_by(keeper, [move.image])
        except Conflict:
            safe_move.move(move.target, move.source, entry.sha256)
            raise

    def _move_back(self, target: Path, entry: Entry) -> bool:
        """False if it is back already, or never left."""
        source = Path(entry.source)
        if safe_move.has_bytes(source, entry.sha256) and not os.path.lexists(target):
            return False
        safe_move.move(target, source, entry.sha256)
        with self._store.transaction():
            keeper = self._store.images.named(entry.keeper)
            if keeper and entry.keeper_got:
                self._store.edits.set_metadata(keeper.id, _as_before(keeper, entry))
        return True


def _obstacle(file: File, moves: list[Move]) -> str | None:
    if not moves:
        return "It is an upload, or lies in an archive or a bucket."
    if moves[0].source.is_symlink():
        return "It is a link, which takes no space."
    if file.links and any(map(is_through_link, file.names)):
        return f"A link leads to it: {file.links[-1].name}."
    taken = [move.target for move in moves if os.path.lexists(move.target)]
    return f"{taken[0]} exists already." if taken else None


def _as_before(keeper: Image, entry: Entry) -> Metadata:
    """Without what the move gave it, unless that has been edited since."""
    metadata = dict(keeper.metadata)
    for name, value in entry.keeper_got.items():
        if metadata.get(name) == value:
            metadata[name] = entry.keeper_had.get(name)
            if metadata[name] is None:
                del metadata[name]
    return metadata
