"""`ticnn images` and `fields`."""

import logging
from typing import Annotated

from typer import Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table
from ticnn.types.images import Image
from ticnn.types.metadata import as_text

log = logging.getLogger(__name__)


def images(
    contains: options.Contains = "",
    prefix: options.Prefix = "",
    conditions: options.Conditions = None,
    limit: Annotated[int, Option(min=1, help="The most images to list.")] = 100,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List images by their names, their metadata or what their files say."""
    with options.to_read(options.settings(collection=collection)) as opened:
        page = opened.page(prefix=prefix, contains=contains, filter=conditions, limit=limit)
    if page.warning:
        log.warning("%s", page.warning)
    if as_json:
        print_json({"images": page.images, "total": page.total})
        return
    if page.images:
        rows = [(image.id, image.name, _location(image)) for image in page.images]
        print_table([("id", "name", "location"), *rows])
    print(f"{len(page.images):,} of {page.total:,} images")


def _location(image: Image) -> str:
    return f"{image.location} (missing)" if image.missing else image.location or ""


def fields(
    values: Annotated[int, Option(help="The most values to show of each field.")] = 5,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the fields that a filter can name, with their common values."""
    with options.to_read(options.settings(collection=collection)) as opened:
        found = opened.fields(values)
    if as_json:
        print_json({"fields": found})
        return
    rows: list[tuple[object, ...]] = [("field", "images", "common values")]
    for field in found:
        common = [f"{as_text(each.value)[:40]} ({each.images:,})" for each in field.common]
        rows.append((field.name, field.images, ", ".join(common)))
    print_table(rows)


COMMANDS: Commands = {"images": images, "fields": fields}
