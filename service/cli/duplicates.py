"""`ticnn duplicates`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from service.cli import options
from service.cli.output import destination, print_json, print_table, progress, write_csv

COLUMNS = ("group", "kind", "score", "id", "name", "width", "height", "bytes")


def duplicates(
    min_score: Annotated[float | None, Option(help="The lowest cosine of a near-copy.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Also write the groups here.")
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List groups of identical files and near-copies. Nothing is deleted."""
    from indexer.duplicates.finder import NEAR_COPY
    from service.schemas import DuplicateGroups

    settings = options.settings(collection=collection)
    with options.existing_or_empty(settings) as opened, progress() as report:
        found = opened.duplicates(NEAR_COPY if min_score is None else min_score, report)
    rows: list[tuple[object, ...]] = [COLUMNS]
    for number, group in enumerate(found.groups, start=1):
        heading = (number, group.kind, round(group.score, 4))
        for image in group.images:
            rows.append((*heading, image.id, image.name, image.width, image.height, image.size))
    if out:
        with destination(out) as file:
            write_csv(file, rows)
    if as_json:
        print_json(DuplicateGroups.of(found))
    elif found.groups:
        print_table(rows)
    else:
        print("No duplicates.")
