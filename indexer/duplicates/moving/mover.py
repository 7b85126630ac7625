"""Carrying out a move, and undoing it. After a kill, running either again completes it.

A move has four steps: the entry is recorded, the files get their new names, the image leaves the
collection, and the files lose their old names. So an image in the collection always has its file.
An undo takes the same steps backwards. Every step may be repeated.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from indexer.duplicates.decisions import Decisions
from indexer.duplicates.files import path_of
from indexer.duplicates.merging import gained, without_gains
from indexer.duplicates.moving import transfer
from indexer.duplicates.moving.plan import Planner, check_folder, interrupted
from indexer.duplicates.moving.record import Entry, Record
from indexer.duplicates.moving.sidecars import Sidecars
from indexer.records import Image
from indexer.store.store import Store
from ticnn.types.duplicates import DuplicateGroup, Move, Moved, MovePlan
from ticnn.types.errors import Busy, Conflict, InvalidInput, Problem
from ticnn.types.progress import Progress, Reporter, silent

LOCK = ".ticnn-moving.lock"


class Mover:
    def __init__(self, store: Store, decisions: Decisions) -> None:
        self._store = store
        self._decisions = decisions

    def check_folder(self, folder: Path) -> None:
        """Raises `InvalidInput` unless files may be moved there."""
        check_folder(self._store, folder)

    def plan(
        self, groups: Sequence[DuplicateGroup[Image]], folder: Path, *, removed: bool = True
    ) -> MovePlan:
        """For what the groups do not keep, and the copies that were `removed` earlier."""
        return Planner(self._store, self._decisions, folder).plan(groups, removed=removed)

    def carry_out(self, plan: MovePlan, report: Reporter = silent) -> Moved:
        result = Moved()
        if not plan.moves and not Record.under_way(plan.folder).path.exists():
            return result
        with _alone_in(plan.folder):
            record = Record.under_way(plan.folder)
            begun = {entry.name: n for n, entry in interrupted(self._store, record).items()}
            sidecars = Sidecars()
            for done, move in enumerate(plan.moves, start=1):
                try:
                    keeper = self._keeper_of(move)
                    if move.name not in begun:
                        entry = self._entry(move, keeper, sidecars.of(move.source), plan.folder)
                        begun[move.name] = record.add(entry)
                    self._move(record, begun[move.name], keeper)
                    result.names.append(move.name)
                except (Conflict, OSError) as error:
                    result.failed.append(Problem(move.name, str(error)))
                    if move.name in begun:
                        self._abandon(record, begun[move.name])
                report(Progress("moving", done, len(plan.moves)))
            result.record = record.finish()
        return result

    def undo(
        self, path: Path, restore: Callable[[str], object], report: Reporter = silent
    ) -> Moved:
        """Move back what a record lists, or every record in a folder.

        `restore` brings a removed image back into the collection, given its name.
        """
        folder = Record.all_at(path)[0].path.parent
        result = Moved()
        with _alone_in(folder):
            entries = [
                (record, number, entry)
                for record in Record.all_at(path)
                for number, entry in reversed(record.open_entries.items())
            ]
            for done, (record, number, entry) in enumerate(entries, start=1):
                try:
                    self._undo(entry, record.target_of(entry), restore, result)
                    record.mark_returned(number)
                except (Conflict, OSError) as error:
                    result.failed.append(Problem(entry.name, str(error)))
                report(Progress("moving", done, len(entries)))
        return result

    def _keeper_of(self, move: Move) -> Image:
        """Raises `Conflict` unless it is as it was when the move was planned."""
        named = self._store.images.named(move.keeper)
        keeper = self._decisions.readable_keeper(named.id if named else 0)
        if keeper.sha256 != move.keeper_sha256:
            raise Conflict(f"Its keeper {keeper.name} has changed.")
        kept_path = path_of(keeper)
        if kept_path and move.source.exists() and kept_path.samefile(move.source):
            raise Conflict(f"It is the same file as its keeper {keeper.name}.")
        return keeper

    def _entry(self, move: Move, keeper: Image, sidecars: list[Path], folder: Path) -> Entry:
        """Raises `Conflict` if the move cannot succeed. Any file at its targets is then its own."""
        for path in move.source, *sidecars:
            if os.path.lexists(target := move.target.with_name(path.name)):
                raise Conflict(f"{target} exists already.")
        if transfer.hash_of(move.source) != move.sha256:
            raise Conflict(f"{move.source} is gone, or has changed.")
        if not os.access(move.source.parent, os.W_OK):
            raise Conflict(f"{move.source.parent} is read-only.")
        image = self._store.images.named(move.name)
        gains = gained(keeper.metadata, [image.metadata] if image else [])
        return Entry(
            name=move.name,
            sha256=move.sha256,
            source=str(move.source),
            target=move.target.relative_to(folder).as_posix(),
            was_in_collection=image is not None,
            keeper=keeper.name,
            keeper_had={name: keeper.metadata.get(name) for name in gains},
            keeper_got=gains,
            keeper_sha256=keeper.sha256,
            sidecars=[path.name for path in sidecars],
        )

    def _move(self, record: Record, number: int, keeper: Image) -> None:
        entry = record.open_entries[number]
        source = Path(entry.source)
        target = record.target_of(entry)
        _place(entry, source, target)
        image = self._store.images.named(entry.name)
        if image and image.sha256 != entry.sha256:
            raise Conflict(f"{entry.name} has changed.")
        self._decisions.replace_by(keeper, [image] if image else [])
        _release(entry, source, target)

    def _abandon(self, record: Record, number: int) -> None:
        """Leave the files of a failed move where they were. What fails here is left to an undo."""
        entry = record.open_entries[number]
        source = Path(entry.source)
        target = record.target_of(entry)
        with suppress(Conflict, OSError):
            _place(entry, target, source)
            _release(entry, target, source)
            if self._store.images.named(entry.name):
                record.mark_returned(number)

    def _undo(
        self, entry: Entry, target: Path, restore: Callable[[str], object], result: Moved
    ) -> None:
        store = self._store
        source = Path(entry.source)
        transfer.discard_partial(target)
        _place(entry, target, source)
        was_away = _release(entry, target, source)
        is_removed = entry.was_in_collection and store.images.named(entry.name) is None
        if is_removed:
            with store.transaction():
                keeper = store.images.named(entry.keeper)
                if keeper and entry.keeper_got:
                    before = without_gains(keeper.metadata, entry.keeper_had, entry.keeper_got)
                    store.edits.set_metadata(keeper.id, before)
            restore(entry.name)
            if store.images.named(entry.name) is None:
                result.unscanned.append(entry.name)
        if was_away or is_removed:
            result.names.append(entry.name)


def _place(entry: Entry, source: Path, target: Path) -> None:
    """The picture goes first. A sidecar goes as it is now, since it may have been edited."""
    transfer.place(source, target, entry.sha256)
    for name in entry.sidecars:
        sha256 = transfer.hash_of(source.with_name(name))
        if sha256:
            transfer.place(source.with_name(name), target.with_name(name), sha256)


def _release(entry: Entry, source: Path, target: Path) -> bool:
    """The picture goes last. Returns whether it was there."""
    for name in entry.sidecars:
        transfer.release(source.with_name(name), target.with_name(name))
    return transfer.release(source, target)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """A move and an undo at once could each remove the name that the other relies on."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()  # which makes the folder
    except Timeout:
        raise Busy(f"Another command is moving files to or from {folder}. Wait for it.") from None
    except OSError as error:
        raise InvalidInput(f"{folder} cannot be written to: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove a file that is open
            (folder / LOCK).unlink()
        lock.release()
