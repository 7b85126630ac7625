"""`ticnn duplicates`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from service.cli import moving, options
from service.cli.command import Commands
from service.cli.output import destination, megabytes, print_json, print_table, progress, write_csv
from ticnn.types.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from ticnn import Collection
    from ticnn.types.duplicates import DuplicateGroups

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
    from service import duplicates as table
    from ticnn.collection.review import Review
    from ticnn.types.duplicates import ANY_SCORE

    if undo and (move_to or out or dry_run or keep or not_duplicates or reconsider):
        raise InvalidInput("--undo goes alone: ticnn duplicates --undo DIR.")
    if undo:
        with options.to_change(collection=collection) as opened:
            moving.undo(Review(opened), undo, as_json=as_json)
        return
    decides = bool(keep or not_duplicates or reconsider)
    if decides and dry_run:
        raise InvalidInput("--dry-run is for --move-to. A decision is stored at once.")
    opening = (
        options.to_change(collection=collection)
        if decides or move_to
        else options.to_read(options.settings(collection=collection))
    )
    min_score = ANY_SCORE if min_score is None else min_score
    with opening as opened:
        review = Review(opened)
        if move_to:
            review.check_folder(move_to)
        _decide(opened, keep or [], not_duplicates or [], reconsider or [])
        with progress() as report:
            found = review.groups(min_score, identical=identical, progress=report)
        _warn_of_unread(found)
        if out:
            rows = table.table_rows(found.groups, [] if identical else review.removed_copies())
            with destination(out) as file:
                write_csv(file, [table.COLUMNS, *rows])
        if move_to:
            plan = review.plan_move(move_to, min_score, identical=identical)
            moving.move(review, plan, moving.Manner(yes, dry_run, as_json))
        else:
            _print(found, as_json=as_json)


def _decide(opened: Collection, keep: list[str], apart: list[str], reconsider: list[str]) -> None:
    keep_ids, apart_ids, reconsider_ids = (
        [_id_of(opened, name) for name in names] for names in (keep, apart, reconsider)
    )
    if reconsider_ids:
        opened.unmark_not_duplicates(reconsider_ids)
    if apart_ids:
        opened.mark_not_duplicates(apart_ids)
    for image_id in keep_ids:
        opened.choose_keeper(image_id)


def _id_of(opened: Collection, name: str) -> int:
    image = opened.named(name)
    if image is None:
        raise NotFound(f"There is no image {name!r}. Give its full name, as in photos/mug.jpg.")
    return image.id


def _warn_of_unread(found: DuplicateGroups) -> None:
    for problem in found.unread[:MOST_WARNINGS]:
        log.warning("Not compared: %s", problem.reason)
    if len(found.unread) > MOST_WARNINGS:
        log.warning("In all, %s originals could not be read.", len(found.unread))


def _print(found: DuplicateGroups, *, as_json: bool) -> None:
    from service import duplicates as table

    if as_json:
        print_json(found)
    elif found.groups:
        rows = [
            dict(zip(table.COLUMNS, row, strict=True)) for row in table.table_rows(found.groups)
        ]
        print_table([COLUMNS, *([row[column] for column in COLUMNS] for row in rows)])
        print(f"{megabytes(found.bytes_to_gain)} to gain")
    else:
        print("No duplicates.")


COMMANDS: Commands = {"duplicates": duplicates}
