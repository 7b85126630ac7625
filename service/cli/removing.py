"""`ticnn remove`, `restore` and `sources`."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table, progress
from service.logs import plain
from ticnn.types.errors import InvalidInput, NotFound
from ticnn.types.images import Removal, Restoration

log = logging.getLogger(__name__)

Names = Annotated[
    list[str] | None, Argument(metavar="NAME", help="Full names, such as photos/mug.jpg.")
]
Ids = Annotated[list[int] | None, Option("--id", help="An image's id. Repeat it for several.")]


def remove(
    names: Names = None,
    prefix: options.Prefix = "",
    conditions: options.Conditions = None,
    contains: options.Contains = "",
    ids: Ids = None,
    dry_run: options.DryRun = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Remove images, and keep them out of later scans. Their files are not touched."""
    if not (names or prefix or ids or contains or conditions):
        raise InvalidInput(
            "Say which images to remove: by name, --id, --prefix, --contains or --filter."
        )
    with options.to_change(collection=collection) as opened:
        removed = opened.remove(
            names or None,
            prefix=prefix,
            contains=contains,
            filter=conditions,
            ids=ids or None,
            dry_run=dry_run,
        )
    result = Removal.of(removed, dry_run=dry_run)
    if result.warning:
        log.warning("%s", result.warning)
    if as_json:
        print_json(result)
    else:
        _print_names(result.names, "would be removed" if dry_run else "removed")
    if result.unmatched:
        raise NotFound(
            f"No image was selected by {_listed(result.unmatched)}. "
            "A full name starts with its source's, as in photos/mug.jpg."
        )
    if result.unmatched_ids:
        raise NotFound(f"No image was selected by the id {_listed(result.unmatched_ids)}.")


def restore(
    names: Names = None,
    prefix: options.Prefix = "",
    conditions: options.Conditions = None,
    everything: Annotated[bool, Option("--all", help="Every image that was removed.")] = False,
    contains: options.Contains = "",
    ids: Ids = None,
    dry_run: options.DryRun = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Undo `remove`. The images return with their ids and metadata."""
    if not (names or prefix or ids or contains or conditions or everything or dry_run):
        raise InvalidInput(
            "Say which images to restore: by name, --id, --prefix, --contains, --filter or --all. "
            "--dry-run lists those that were removed."
        )
    with options.to_change(collection=collection) as opened, progress() as report:
        restored = opened.restore(
            names or None,
            prefix=prefix,
            contains=contains,
            filter=conditions,
            ids=ids or None,
            dry_run=dry_run,
            progress=report,
        )
    result = Restoration.of(restored)
    for problem in result.waiting:
        log.warning("%s: %s", problem.name, problem.reason)
    _warn_of_shared_names(result)
    if as_json:
        print_json(result)
    else:
        _print_names(result.names, "can be restored" if dry_run else "restored")
    if unmatched := [*result.unmatched, *result.unmatched_ids]:
        raise NotFound(
            f"No removed image was selected by {_listed(unmatched)}. "
            "`ticnn restore --dry-run` lists them."
        )


def sources(
    action: Annotated[
        str | None, Argument(metavar="remove", help="Forget a source and its images.")
    ] = None,
    name: Annotated[str | None, Argument(metavar="NAME", help="The source to forget.")] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the sources, or forget one. No file is touched."""
    if action is None:
        _list_sources(collection, as_json=as_json)
    elif action == "remove" and name is not None:
        _remove_source(name, collection, as_json=as_json)
    else:
        raise InvalidInput("Write `ticnn sources` or `ticnn sources remove NAME`.")


def _list_sources(collection: str | None, *, as_json: bool) -> None:
    with options.to_read(options.settings(collection=collection)) as opened:
        found = opened.sources()
    if as_json:
        print_json({"sources": found})
    elif found:
        rows = [(each.name, each.images, each.excluded, each.location) for each in found]
        print_table([("name", "images", "excluded", "location"), *rows])
    else:
        print("No sources.")


def _remove_source(name: str, collection: str | None, *, as_json: bool) -> None:
    from service.schemas import RemovedSource

    with options.to_change(collection=collection) as opened:
        result = RemovedSource(name=name, removed=opened.remove_source(name))
    if as_json:
        print_json(result)
    else:
        print(f"The source {plain(name)} is forgotten, with its {result.removed:,} images")


def _warn_of_shared_names(result: Restoration) -> None:
    ids_by_name = defaultdict(list)
    for name, image_id in zip(result.names, result.ids, strict=True):
        ids_by_name[name].append(image_id)
    for name, ids in ids_by_name.items():
        if len(ids) > 1:
            log.warning("The images %s are all called %s. Choose with --id.", _listed(ids), name)


def _print_names(names: list[str], what_happened: str) -> None:
    for name in names:
        print(plain(name))
    print(f"{len(names):,} {what_happened}")


def _listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


COMMANDS: Commands = {"remove": remove, "restore": restore, "sources": sources}
