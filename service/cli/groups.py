"""`ticnn groups`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import destination, print_json, print_table, progress, write_csv
from ticnn.types.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from ticnn.collection.reading import Reading

COLUMNS = ("group", "item", "id", "name", "location")


def groups(
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write the groups here, with paths.")
    ] = None,
    alone: Annotated[
        bool, Option("--alone", help="Also list each image that is in no group.")
    ] = False,
    merge: Annotated[
        list[str] | None, Option(metavar="NAME", help="Join these images' groups. Repeat it.")
    ] = None,
    split: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take these images out of their group.")
    ] = None,
    label: Annotated[
        tuple[str, str] | None,
        Option(
            "--name", metavar="NAME ITEM", help="Make this image's group an item; '' undoes it."
        ),
    ] = None,
    reset: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take back its group's merges and splits.")
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Sort the images by the object or scene that they show, and merge, split or name groups."""
    from ticnn.collection.groups import Sorting

    if sum(map(bool, (merge, split, label, reset))) > 1:
        raise InvalidInput("Give one of --merge, --split, --name and --reset at a time.")
    with options.to_change(collection=collection) as opened:
        names = merge or split or reset or (label or ())[:1]
        ids = [id_named(opened, name) for name in names]
        sorting = Sorting(opened)
        with progress() as report:
            sorting.work(report)
        if merge:
            opened.merge_groups(ids)
        elif split:
            opened.split_group(ids)
        elif reset:
            opened.reset_groups(ids)
        elif label:
            opened.name_group(ids[0], label[1])
        found = (Sorting(opened) if ids else sorting).listed(alone=alone)
    rows = [
        (group.id, group.name or "", image.id, image.name, image.location or "")
        for group in found.groups
        for image in group.images
    ]
    if out:
        with destination(out) as file:
            write_csv(file, [COLUMNS, *rows])
    if as_json:
        print_json(found)
        return
    if rows and not out:
        print_table(row[:-1] for row in (COLUMNS, *rows))
    count = found.total - alone * found.alone
    print(f"Groups: {count:,}. Images that stand alone: {found.alone:,}.")


def id_named(opened: Reading, name: str) -> int:
    image = opened.named(name)
    if image is None:
        raise NotFound(f"There is no image {name!r}. Give its full name, as in photos/mug.jpg.")
    return image.id


COMMANDS: Commands = {"groups": groups}
