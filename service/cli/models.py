"""`ticnn models`, `export` and `import`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table, progress
from service.logs import plain
from ticnn.types.errors import InvalidInput

if TYPE_CHECKING:
    from ticnn import Collection
    from ticnn.types.job_result import JobResult

log = logging.getLogger(__name__)

ACTIONS = ("add", "remove", "default")
LISTED_NAMES = 20


def models(
    action: Annotated[str | None, Argument(metavar="[add|remove|default]")] = None,
    name: Annotated[
        str | None,
        Argument(help="To add: a name such as siglip2, hf:ORG/NAME, a file or a folder."),
    ] = None,
    use_thumbnails: options.UseThumbnails = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS|local", help="Embed on a Ray cluster.")
    ] = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the collection's models, add or remove one, or choose the default."""
    if action is None:
        with options.to_read(options.settings(collection=collection)) as opened:
            _print_models(opened, as_json=as_json)
        return
    if action not in ACTIONS or name is None:
        raise InvalidInput("Write `ticnn models`, or `ticnn models add|remove|default NAME`.")
    flags = {"collection": collection, "runtime": runtime, "device": device}
    if action == "add":
        settings = options.settings(**flags)
        with settings.open_collection(with_ray=ray is not None) as opened, progress() as report:
            result = opened.add_model(name, use_thumbnails=use_thumbnails, ray=ray, progress=report)
        _print_added(result, as_json=as_json)
        return
    with options.to_change(**flags) as opened:
        if action == "remove":
            opened.remove_model(name)
        else:
            opened.set_default_model(name)
        _print_models(opened, as_json=as_json)


def _print_added(result: "JobResult", *, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    for name, count in result.embedded.items():
        print(f"{plain(name)}: {count:,} images embedded in {result.seconds:.1f} s")


def _print_models(collection: "Collection", *, as_json: bool) -> None:
    found = collection.models()
    if as_json:
        print_json({"models": found})
        return
    rows: list[tuple[object, ...]] = [("name", "dimensions", "images", "")]
    for model in found:
        notes = ["default"] * model.default + ["searches by words"] * model.text
        rows.append((model.name, model.dimensions, model.images, ", ".join(notes)))
    print_table(rows)


def export(
    out: Annotated[Path, Option(metavar="FILE.npz", help="Gets ids, names and descriptors.")],
    model: options.OwnModel = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Write the stored descriptors to a file."""
    with options.to_change(collection=collection) as opened, progress() as report:
        count = opened.export_file(out, model, progress=report)
    if as_json:
        print_json({"exported": count})
    else:
        print(f"{count:,} descriptors written to {out}")


def import_descriptors(
    file: Annotated[Path, Argument(metavar="FILE.npz", help="Has names and descriptors.")],
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="What to call their model. Default: as the file does."),
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Store descriptors that were made elsewhere, for the images that they name."""
    with options.to_change(collection=collection) as opened, progress() as report:
        result = opened.import_file(file, model, progress=report)
    if as_json:
        print_json(result)
        return
    for problem in result.unmatched[:LISTED_NAMES]:
        log.warning("%s: %s", problem.name, problem.reason)
    unmatched = f"{len(result.unmatched):,} names not used"
    print(f"{plain(result.model)}: {result.imported:,} descriptors imported, {unmatched}")


COMMANDS: Commands = {"models": models, "export": export, "import": import_descriptors}
