"""`ticnn keys` and `collections`."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table
from ticnn.types.errors import Conflict, InvalidInput
from ticnn.types.keys import SEARCH_RATE_LIMIT, WAY_IN, Key, NewKey
from ticnn.types.names import DEFAULT_NAME, checked_name, no_such_collection

if TYPE_CHECKING:
    from service.settings import Settings
    from ticnn import Collection

log = logging.getLogger(__name__)

Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]


def collections(
    action: Annotated[str | None, Argument(metavar="[add|remove]")] = None,
    name: Annotated[str | None, Argument(help="Lower-case letters, digits, - and _.")] = None,
    model: options.Model = None,
    yes: Yes = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the collections in the directory or database, or add or remove a named one."""
    settings = options.settings(collection=collection, model=model, collection_name=DEFAULT_NAME)
    if action is None:
        with options.to_read(settings, warns_if_empty=False) as opened:
            _print_collections(opened, as_json=as_json)
    elif action == "add" and name is not None:
        checked_name(name)
        with _home(settings) as opened:
            opened.add_collection(name, model=settings.model)
            _print_collections(opened, as_json=as_json)
    elif action == "remove" and name is not None:
        with options.to_change(collection=collection, collection_name=DEFAULT_NAME) as opened:
            if not yes and name != DEFAULT_NAME:
                _confirm(_removal_question(opened, checked_name(name)))
            opened.remove_collection(name)
            _print_collections(opened, as_json=as_json)
    else:
        raise InvalidInput("Write `ticnn collections`, or `ticnn collections add|remove NAME`.")


def keys(
    action: Annotated[str | None, Argument(metavar="[add|revoke|reset]")] = None,
    key_id: Annotated[str | None, Argument(metavar="ID", help="The key to revoke.")] = None,
    role: Annotated[
        str | None, Option(metavar="search|read|write", help="What a new key may do.")
    ] = None,
    within: Annotated[
        list[str] | None,
        Option(
            "--in",
            metavar="NAME",
            help="A collection that it covers. Repeatable. Default: all, but for a search key "
            "the default one.",
        ),
    ] = None,
    origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may use it. Repeatable.")
    ] = None,
    rate_limit: Annotated[
        int | None,
        Option(
            metavar="N",
            help=f"Requests a minute, or 0 for no limit. A search key gets {SEARCH_RATE_LIMIT}.",
        ),
    ] = None,
    label: Annotated[str, Option(metavar="TEXT", help="What it is for.")] = "",
    yes: Yes = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the keys, add or revoke one, or reset the server to needing none."""
    flags = {"collection": collection, "collection_name": next(iter(within or ()), None)}
    settings = options.settings(**flags)
    if action is None:
        with options.to_read(settings, warns_if_empty=False) as opened:
            _print_keys(opened, as_json=as_json)
    elif action == "add" and role and key_id is None:
        asked: dict[str, Any] = {"role": role, "origins": origin or (), "rate_limit": rate_limit}
        with _home(settings) as opened:
            made = opened.add_key(**asked, collections=within, label=label)
        _print_new(replace(made, warning=None) if settings.api_key else made, as_json=as_json)
    elif action == "revoke" and key_id:
        with options.to_change(**flags) as opened:
            opened.revoke_key(key_id)
            _print_keys(opened, as_json=as_json)
    elif action == "reset" and not (key_id or within):
        with options.to_change(collection=collection) as opened:
            if not yes:
                _confirm("Revoke every key, and let the next server that starts answer without?")
            opened.reset_keys()
            _print_keys(opened, as_json=as_json)
    else:
        raise InvalidInput(
            "Write `ticnn keys`, `ticnn keys add --role search|read|write`, "
            "`ticnn keys revoke ID` or `ticnn keys reset`."
        )


def _home(settings: "Settings") -> "Collection":
    """A place that is empty gets its default collection. One that exists keeps its model."""
    from ticnn.standalone import holds_collection

    if holds_collection(settings.collection):
        return settings.model_copy(update={"model": None}).open_collection()
    opened = settings.open_collection()
    log.warning("Made a new collection in %s.", options.where(settings))
    return opened


def _removal_question(opened: "Collection", name: str) -> str:
    images = {each.name: each.images for each in opened.collections()}
    if name not in images:
        raise no_such_collection(name)
    return (
        f"Erase the collection {name}, with its {images[name] or 0:,} images, its uploads and "
        "its keys? No file in a source is touched."
    )


def _confirm(question: str) -> None:
    try:
        typer.confirm(question, abort=True, err=True)
    except typer.Abort:
        raise Conflict("Nothing was changed. Answer y, or add --yes.") from None


def _print_collections(opened: "Collection", *, as_json: bool) -> None:
    listed = opened.collections()
    if as_json:
        print_json({"collections": listed})
        return
    rows = [(each.name, "unreadable" if each.images is None else each.images) for each in listed]
    print_table([("name", "images"), *rows])


def _print_keys(opened: "Collection", *, as_json: bool) -> None:
    listed = opened.keys()
    if as_json:
        print_json({"keys": listed})
    elif listed:
        head = "id", "role", "collections", "origins", "a minute", "made", "label"
        print_table([head, *map(_row, listed)])
    elif opened.needs_keys():
        log.warning("There is no such key, and the server still asks for one. %s", WAY_IN)
    else:
        log.warning("No key is stored. `ticnn keys add --role search|read|write` makes one.")


def _row(key: Key) -> tuple[object, ...]:
    lists = ", ".join(key.collections or ["all"]), ", ".join(key.origins) or "-"
    return key.id, key.role, *lists, key.rate_limit or "-", f"{key.created_at:%Y-%m-%d}", key.label


def _print_new(made: NewKey, *, as_json: bool) -> None:
    """Only the secret goes to stdout, so that a script can take it."""
    if as_json:
        print_json(made)
    else:
        print(made.key)
        scope = ", ".join(made.collections or ["all collections"])
        log.warning("That %s key for %s has the id %s. Copy it now.", made.role, scope, made.id)
    if made.role == "search" and not made.origins:
        log.warning("To use it in a site's pages, make one with --origin https://SITE.")
    if made.warning:
        log.warning("%s", made.warning)


COMMANDS: Commands = {"collections": collections, "keys": keys}
