"""`ticnn match`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.groups import id_named
from service.cli.output import destination, print_json, print_table, progress, write_csv
from ticnn.types.errors import InvalidInput

if TYPE_CHECKING:
    from ticnn.types.matches import Decision, MatchList

SIDE = "A source, a named collection, or another collection's directory or URL."


def match(
    source: Annotated[str, Argument(metavar="SOURCE", help=SIDE)],
    against: Annotated[
        str | None,
        Option(metavar="SOURCE", help=f"{SIDE} Default: the rest of the collection."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a table, with both sides' metadata.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write the pairs side by side.")
    ] = None,
    confirm: Annotated[
        list[str] | None, Option(metavar="NAME", help="This picture's match is right.")
    ] = None,
    reject: Annotated[
        list[str] | None, Option(metavar="NAME", help="This picture's match is wrong.")
    ] = None,
    reconsider: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take either decision back.")
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Say of each picture of SOURCE whether the other side holds it: held, maybe or new."""
    from service.matches import report_parts, table_rows
    from ticnn.collection.matches import pairing_of

    if both := {*(confirm or ())} & {*(reject or ())}:
        raise InvalidInput(f"{both.pop()} cannot be both confirmed and rejected.")
    names: dict[Decision | None, list[str] | None] = {
        None: reconsider,
        "confirmed": confirm,
        "rejected": reject,
    }
    with (
        options.to_change(collection=collection) as opened,
        pairing_of(opened, source, against) as pairing,
    ):
        decisions = [
            (id_named(pairing.source, name), decision)
            for decision, given in names.items()
            for name in given or ()
        ]
        with progress("pictures") as reporter:
            pairing.work(reporter)
        for image_id, decision in decisions:
            pairing.decide(image_id, decision)
        found = pairing.listed()
        if out:
            with destination(out) as file:
                write_csv(file, table_rows(found.matches))
        if report:
            with destination(report) as file:
                file.writelines(report_parts(pairing, found))
    if as_json:
        print_json(found)
    else:
        _print(found, with_table=not out and not report)


def _print(found: MatchList, *, with_table: bool) -> None:
    rows = [
        (each.status, f"{each.confidence:.3f}", each.name, each.match or "", each.decision or "")
        for each in found.matches
    ]
    if rows and with_table:
        print_table([("status", "confidence", "name", "match", ""), *rows])
    print(f"{found.held:,} held, {found.maybe:,} maybe, {found.new:,} new")


COMMANDS: Commands = {"match": match}
