"""`ticnn info`, `check`, `backup`, `copy` and `reindex`."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table, progress
from service.logs import plain
from ticnn.types.names import DEFAULT_NAME

if TYPE_CHECKING:
    from ticnn import Description

log = logging.getLogger(__name__)


def info(
    index: options.Index = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Describe the collection: images, sources, model and indexes."""
    from ticnn.standalone import holds_collection

    settings = options.settings(collection=collection, index=index)
    with options.to_read(settings) as opened:
        facts = opened.describe()
    if not holds_collection(settings.collection):
        facts = replace(facts, bytes_on_disk=0)
    if as_json:
        print_json(facts)
    else:
        print_table(_summary(facts))


def _summary(facts: "Description") -> list[tuple[str, str]]:
    model = facts.model
    local_features = f"{facts.local_features.images:,} of {facts.images:,} images"
    if not facts.local_features.wanted:
        local_features += "; turned off until `ticnn index --local-features`"
    elif facts.local_features.images < facts.images:
        local_features += "; `ticnn index` makes the rest"
    missing = [("  missing", f"{facts.missing:,} have lost their files")] if facts.missing else []
    offer = []
    if facts.offered_model:
        gain = "finds far more solid and plain objects, and searches by words"
        offer.append(("  offered", f"`ticnn models add {facts.offered_model}` {gain}"))
    return [
        ("Images", f"{facts.images:,} ({facts.uploads:,} uploaded)"),
        *((f"  {each.name}", f"{each.images:,} in {each.location}") for each in facts.sources),
        *(("  not watched", f"{each.name}: {each.reason}") for each in facts.watch_problems),
        *missing,
        (
            "Model",
            f"{model.name}: {model.architecture}, {model.input_size} px, "
            f"{model.dimensions} dimensions",
        ),
        *(("  also", f"{each.name}: {each.images:,} images") for each in facts.models[1:]),
        *offer,
        *(("  unfinished reindex", name) for name in facts.reindexing_to),
        ("Index", f"{facts.index.type}, recall at 10 of {facts.index.recall_at_10:.3f}"),
        ("Local features", local_features),
        ("Device", facts.device),
        ("On disk", f"{facts.bytes_on_disk / 1e6:,.0f} MB, format {facts.format}"),
    ]


def check(
    originals: Annotated[bool, Option("--originals", help="Also read every indexed file.")] = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Check that the collection is whole. Exits with 1 if it is not."""
    with options.to_change(collection=collection) as opened, progress() as report:
        result = opened.check(originals=originals, progress=report)
    if as_json:
        print_json(result)
    else:
        for line in result.problems + result.warnings:
            print(plain(line))
        print(
            f"The collection is whole: {result.images:,} images."
            if result.ok
            else "Restore it from a backup."
        )
    raise Exit(0 if result.ok else 1)


def backup(
    directory: Annotated[str, Argument(metavar="DIR", help="A new or empty folder.")],
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Copy all collections and keys, also while they are being served. With --in, only that one."""
    with options.to_change(collection=collection) as opened:
        images = opened.backup(directory)
        is_whole = opened.name == DEFAULT_NAME
        named = [each.name for each in opened.collections()[1:]] if is_whole else []
    if as_json:
        print_json({"directory": directory, "images": images, "collections": named})
    else:
        print(f"{images:,} images copied to {directory}")
    _say_what_went_along(named, is_whole=is_whole)


def copy(
    source: Annotated[str, Argument(metavar="FROM", help="A directory or postgresql://...")],
    target: Annotated[str, Argument(metavar="TO", help="The same, new or empty.")],
    within: Annotated[
        str, Option("--in", metavar="NAME", help="Copy only this collection of FROM.")
    ] = DEFAULT_NAME,
    into: Annotated[
        str, Option(metavar="NAME", help="Make it this named collection in TO.")
    ] = DEFAULT_NAME,
    collection: options.Unused = None,
    as_json: options.Json = False,
) -> None:
    """Copy all collections and keys, or one collection, into or out of PostgreSQL. Ids stay."""
    from ticnn import standalone

    memory = options.settings().index_memory
    with progress() as report:
        result = standalone.copy(source, target, memory, report, name=within, into=into)
    shown = standalone.place_of(target)  # without a password
    if as_json:
        print_json(result)
    else:
        print(f"{result.images:,} images copied to {shown} in {result.seconds:.1f} s")
    _say_what_went_along(result.collections, is_whole=within == into == DEFAULT_NAME)


def _say_what_went_along(named: list[str], *, is_whole: bool) -> None:
    if named:
        log.warning("That includes the named collections: %s.", ", ".join(named))
    if not is_whole:
        log.warning("That is one collection alone, without the others and without keys.")


def reindex(
    model: Annotated[str, Option(metavar="NAME|FILE", help="The model to change to.")],
    use_thumbnails: options.UseThumbnails = False,
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Replace the default model. The old one answers until the new one is complete."""
    with (
        options.to_change(collection=collection, runtime=runtime, device=device) as opened,
        progress() as report,
    ):
        result = opened.reindex(model, use_thumbnails=use_thumbnails, progress=report)
    if as_json:
        print_json(result)
    else:
        print(
            f"The collection uses {plain(result.model)}: {result.embedded:,} images embedded, "
            f"{len(result.from_thumbnails):,} of them from thumbnails, in {result.seconds:.1f} s"
        )


COMMANDS: Commands = {
    "info": info,
    "check": check,
    "backup": backup,
    "copy": copy,
    "reindex": reindex,
}
