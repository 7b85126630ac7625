"""`ticnn images` and `fields`."""

from typing import Annotated

from typer import Option

from service.cli import options
from service.cli.output import print_json, print_table
from ticnn.types.filters import Filter
from ticnn.types.metadata import as_text


def images(
    contains: options.Contains = "",
    prefix: options.Prefix = "",
    conditions: options.Conditions = None,
    limit: Annotated[int, Option(min=1, help="The most images to list.")] = 100,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List images by their names, their metadata or what their files say."""
    from service.schemas import StoredImage

    keep = Filter.parse(conditions or [], prefix, contains)
    with options.existing_or_empty(options.settings(collection=collection)) as opened:
        found = opened.images(keep, limit=limit)
        total = opened.count(keep)
    if as_json:
        print_json({"images": list(map(StoredImage.of, found)), "total": total})
        return
    if found:
        rows = [(image.id, image.name, image.location or "") for image in found]
        print_table([("id", "name", "location"), *rows])
    print(f"{len(found):,} of {total:,} images")


def fields(
    values: Annotated[int, Option(help="The most values to show of each field.")] = 5,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the fields that a filter can name, with their common values."""
    with options.existing_or_empty(options.settings(collection=collection)) as opened:
        found = opened.fields(values)
    if as_json:
        print_json({"fields": found})
        return
    rows: list[tuple[object, ...]] = [("field", "images", "common values")]
    for field in found:
        common = [f"{as_text(each.value)[:40]} ({each.images:,})" for each in field.common]
        rows.append((field.name, field.images, ", ".join(common)))
    print_table(rows)
