"""`ticnn duplicates`."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from service.cli import moving, options
from service.cli.output import destination, megabytes, print_json, print_table, progress, write_csv
from ticnn.types.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from indexer.collection import Collection
    from indexer.duplicates.groups.group import Duplicates

log = logging.getLogger(__name__)

COLUMNS = ("group", "kind", "score", "id", "name", "width", "height", "bytes", "keep", "note")
MOST_WARNINGS = 10


def duplicates(
    min_score: Annotated[
        float | None, Option(help="Only copies with this cosine to their keeper.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Also write the groups here, with paths.")
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    identical: Annotated[
        bool, Option("--identical", help="Only the groups of identical files.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="NAME", help="Make this image its group's keeper.")
    ] = None,
    not_duplicates: Annotated[
        list[str] | None, Option(metavar="NAME", help="Never group these images. Repeat it.")
    ] = None,
    reconsider: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take that back for this image.")
    ] = None,
    move_to: Annotated[
        Path | None, Option(metavar="DIR", help="Move the files that are not kept here.")
    ] = None,
    undo: Annotated[
        Path | None, Option(metavar="DIR|RECORD", help="Move back what --move-to moved.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Move without asking.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and move nothing.")] = False,
) -> None:
    """List groups of identical files and near-copies, or move them aside. Nothing is deleted."""
    if undo and (move_to or out or dry_run or keep or not_duplicates or reconsider):
        raise InvalidInput("--undo goes alone: ticnn duplicates --undo DIR.")
    if undo:
        with options.existing(collection=collection) as opened:
            moving.undo(opened, undo, as_json=as_json)
        return
    decides = bool(keep or not_duplicates or reconsider)
    if decides and dry_run:
        raise InvalidInput("--dry-run is for --move-to. A decision is stored at once.")
    opening = (
        options.existing(collection=collection)
        if decides or move_to
        else options.existing_or_empty(options.settings(collection=collection))
    )
    with opening as opened:
        if move_to:
            opened.mover.check_folder(move_to)
        _decide(opened, keep or [], not_duplicates or [], reconsider or [])
        found = _find(opened, min_score, identical=identical)
        if out:
            _write_list(found, out)
        if move_to:
            plan = opened.mover.plan(found.groups, move_to, removed=not identical)
            moving.move(opened, plan, moving.Manner(yes, dry_run, as_json))
        else:
            _print(found, as_json=as_json)


def _decide(opened: Collection, keep: list[str], apart: list[str], reconsider: list[str]) -> None:
    keep_ids, apart_ids, reconsider_ids = (
        [_id_of(opened, name) for name in names] for names in (keep, apart, reconsider)
    )
    if reconsider_ids:
        opened.copies.reconsider(reconsider_ids)
    if apart_ids:
        opened.copies.dismiss(apart_ids)
    for image_id in keep_ids:
        opened.copies.choose(image_id)


def _id_of(opened: Collection, name: str) -> int:
    image = opened.named(name)
    if image is None:
        raise NotFound(f"There is no image {name!r}. Give its full name, as in photos/mug.jpg.")
    return image.id


def _find(opened: Collection, min_score: float | None, *, identical: bool) -> Duplicates:
    from indexer.duplicates.finder import ANY_SCORE

    with progress() as report:
        found = opened.duplicates(ANY_SCORE if min_score is None else min_score, report)
    for problem in found.unread[:MOST_WARNINGS]:
        log.warning("Not compared: %s", problem.reason)
    if len(found.unread) > MOST_WARNINGS:
        log.warning("In all, %s originals could not be read.", len(found.unread))
    return replace(found, groups=found.identical) if identical else found


def _write_list(found: Duplicates, out: Path) -> None:
    from service import duplicates as lists

    with destination(out) as file:
        write_csv(file, [lists.COLUMNS, *lists.table_rows(found.groups)])


def _print(found: Duplicates, *, as_json: bool) -> None:
    from service import duplicates as lists

    if as_json:
        print_json(lists.DuplicateGroups.of(found))
    elif found.groups:
        rows = [
            dict(zip(lists.COLUMNS, row, strict=True)) for row in lists.table_rows(found.groups)
        ]
        print_table([COLUMNS, *([row[column] for column in COLUMNS] for row in rows)])
        print(f"{megabytes(sum(group.bytes_to_gain for group in found.groups))} to gain")
    else:
        print("No duplicates.")
