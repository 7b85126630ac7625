"""`ticnn searches` and `feedback`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import print_json, print_table
from ticnn.types.errors import InvalidInput
from ticnn.types.feedback import PAGE_SIZE, Selection

if TYPE_CHECKING:
    from ticnn.types.feedback import LoggedSearch, SearchLog

log = logging.getLogger(__name__)


def searches(
    only: Annotated[
        str, Option(metavar="all|misses|waiting|confirmed", help="Which searches to list.")
    ] = "all",
    grouped: Annotated[
        bool, Option("--grouped", help="List one search of each group of misses.")
    ] = False,
    limit: Annotated[int, Option(help="The most searches to list.")] = PAGE_SIZE,
    offset: Annotated[int, Option(help="Searches to skip.")] = 0,
    photos: Annotated[
        Path | None, Option(metavar="DIR", help="Save the listed searches' photos here.")
    ] = None,
    enabled: Annotated[
        bool | None, Option("--on/--off", help="Turn the log on or off.", show_default=False)
    ] = None,
    delete: Annotated[
        list[str] | None, Option(metavar="ID", help="Erase this search and its photo.")
    ] = None,
    clear: Annotated[
        bool, Option("--clear", help="Erase every search that is not confirmed as an item.")
    ] = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the logged searches, misses first, or turn the log on."""
    with options.to_change(collection=collection) as opened:
        if enabled is not None:
            opened.log_searches(enabled)
        for search_id in delete or ():
            opened.delete_search(search_id)
        if clear:
            opened.clear_searches()
        page = opened.searches(cast(Selection, only), grouped=grouped, limit=limit, offset=offset)
        if photos:
            photos.mkdir(parents=True, exist_ok=True)
            for search in page.searches:
                (photos / f"{search.id}.jpg").write_bytes(opened.search_photo(search.id))
    if page.ungrouped:
        log.warning("%d misses are not grouped yet. Run this again to go on.", page.ungrouped)
    if as_json:
        print_json(page)
    else:
        _print_log(page)


def _print_log(page: "SearchLog") -> None:
    if page.searches:
        head = ("id", "asked", "miss", "first result", "feedback")
        print_table([head, *map(_row, page.searches)])
    state = "on" if page.enabled else "off"
    print(f"{len(page.searches):,} of {page.total:,} searches. The log is {state}.")


def _row(search: "LoggedSearch") -> tuple[str, ...]:
    miss = "yes" if search.people == 1 else f"{search.people} people"
    first = "none"
    for result in search.results[:1]:
        confidence = "" if result.confidence is None else f" ({result.confidence:.2f})"
        first = f"{result.title or 'removed'}{confidence}"
    said = "" if search.status == "open" else f"{search.status}: {search.item or 'none of these'}"
    asked = f"{search.asked_at.astimezone():%Y-%m-%d %H:%M}"
    return search.id, asked, miss if search.miss else "", first, said


def feedback(
    search_id: Annotated[str, Argument(help="As `ticnn searches` lists it.")],
    item: Annotated[str | None, Argument(help="The id of the right item.")] = None,
    none: Annotated[bool, Option("--none", help="No item of the collection is right.")] = False,
    undo: Annotated[
        bool, Option("--undo", help="Take a confirmation back, or reject a shopper's.")
    ] = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Name the right item of a logged search. Its photo becomes a further view of the item."""
    if (item is not None) + none + undo != 1:
        raise InvalidInput("Give one of these: the right item's id, --none, or --undo.")
    with options.to_change(collection=collection) as opened:
        state = opened.remove_feedback(search_id) if undo else opened.feedback(search_id, item)
    if as_json:
        print_json(state)
    elif item is not None:
        print("The photo is now a view of that item.")
    else:
        print("The search has no feedback now." if undo else "Confirmed: no item is right.")


COMMANDS: Commands = {"searches": searches, "feedback": feedback}
