"""`ticnn items`."""

import logging
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from service.cli import options
from service.cli.answers import price_text
from service.cli.command import Commands
from service.cli.output import print_json, print_table
from service.logs import plain
from ticnn.types.errors import InvalidInput
from ticnn.types.items import STANDARD_FIELDS, ItemDetails, ItemField, ItemPage
from ticnn.types.metadata import as_number, as_text, members

if TYPE_CHECKING:
    from ticnn import Collection

log = logging.getLogger(__name__)

USAGE = (
    "Write `ticnn items`, `items show ID`, `items put ID IMAGE...`, `items remove ID`, "
    "`items fields`, or `items public|private FIELD...`."
)
STOCK = {True: "in stock", False: "sold out", None: ""}


def items(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[show ID|put ID IMAGE...|remove ID|fields|public|private FIELD...]"),
    ] = None,
    contains: Annotated[str, Option(help="Only titles or ids that hold these words.")] = "",
    conditions: options.Conditions = None,
    source: Annotated[str | None, Option(metavar="NAME", help="Only this feed's items.")] = None,
    limit: Annotated[int, Option(min=1, help="The most items to list.")] = 100,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=VALUE", help="For put: title, url, price or any field."),
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List products, show or change one, or choose the fields that a search key may see."""
    action, *names = words or ["list"]
    if settings and action != "put":
        raise InvalidInput("--set belongs to `ticnn items put`.")
    if action in ("list", "show", "fields"):
        opening: AbstractContextManager[Collection] = options.to_read(
            options.settings(collection=collection)
        )
    elif action in ("put", "remove", "public", "private"):
        opening = options.to_change(collection=collection)
    else:
        raise InvalidInput(USAGE)
    with opening as opened:
        match action, names:
            case "list", []:
                page = opened.item_page(
                    contains=contains, filter=conditions, source=source, limit=limit
                )
                _print_page(page, as_json=as_json)
            case "show", [item_id]:
                _print_item(opened, opened.item(item_id), as_json=as_json)
            case "put", [item_id, *images]:
                pictures = [int(each) if each.isdecimal() else each for each in images]
                item = opened.put_item(item_id, pictures or None, **_values(settings or []))
                _print_item(opened, item, as_json=as_json)
            case "remove", [item_id]:
                opened.remove_item(item_id)
                _print_removed(item_id, as_json=as_json)
            case "fields", []:
                _print_fields(opened.item_fields(), as_json=as_json)
            case "public" | "private", [_, *_]:
                _print_fields(opened.set_public(names, action == "public"), as_json=as_json)
            case _:
                raise InvalidInput(USAGE)


def _values(settings: list[str]) -> dict[str, Any]:
    """The keywords of `put_item`."""
    values: dict[str, Any] = {"fields": {}}
    for setting in settings:
        name, equals, text = setting.partition("=")
        value: object = text
        if name in ("in_stock", "published"):
            value = {"true": True, "false": False}.get(text.lower())
        elif name == "price":
            value = as_number(text)
        if not equals or value is None:
            raise InvalidInput(
                f"Cannot set {setting!r}. Write title=Boot, price=79.50 or in_stock=true."
            )
        holder = values if name in (*STANDARD_FIELDS, "published") else values["fields"]
        holder[name] = value
    return values


def _print_page(page: ItemPage, *, as_json: bool) -> None:
    if page.warning:
        log.warning("%s", page.warning)
    if as_json:
        print_json({"items": page.items, "total": page.total})
        return
    rows = [
        (item.id, item.title, price_text(item), len(item.pictures), _state(item))
        for item in page.items
    ]
    if rows:
        print_table([("id", "title", "price", "pictures", ""), *rows])
    print(f"{len(rows):,} of {page.total:,} items")


def _state(item: ItemDetails) -> str:
    return ", ".join(filter(None, [STOCK[item.in_stock], "" if item.published else "unpublished"]))


def _print_item(opened: "Collection", item: ItemDetails, *, as_json: bool) -> None:
    if as_json:
        print_json(item)
        return
    rows = [
        ("id", item.id),
        ("title", item.title),
        ("url", item.url),
        ("price", price_text(item)),
        ("state", _state(item)),
        ("feed", item.source),
        *((name, ", ".join(map(as_text, members(value)))) for name, value in item.fields.items()),
        *(("picture", f"{each} {opened.get(each).name}") for each in item.pictures),
        ("shoppers' photos", len(item.views)),
    ]
    print_table(row for row in rows if row[1])
    if columns := list(dict.fromkeys(name for variant in item.variants for name in variant)):
        print()
        print_table(
            [columns, *([each.get(name, "") for name in columns] for each in item.variants)]
        )


def _print_removed(item_id: str, *, as_json: bool) -> None:
    if as_json:
        print_json({"removed": item_id})
    else:
        print(f"Removed the item {plain(item_id)}. Its pictures stay.")


def _print_fields(fields: list[ItemField], *, as_json: bool) -> None:
    if as_json:
        print_json({"fields": fields})
        return
    rows = [(each.name, each.count, "public" if each.public else "private") for each in fields]
    print_table([("field", "items", ""), *rows])


COMMANDS: Commands = {"items": items}
