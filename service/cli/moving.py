"""`ticnn duplicates --move-to` and `--undo`."""

from __future__ import annotations

import logging
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from service.cli.output import megabytes, print_json, progress
from service.logs import plain
from ticnn.types.duplicates import Move, Moved, MovePlan
from ticnn.types.errors import Conflict

if TYPE_CHECKING:
    from ticnn.collection.review import Review

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Manner:
    confirmed: bool
    dry_run: bool
    as_json: bool


def move(review: Review, plan: MovePlan, manner: Manner) -> None:
    _show(plan, manner)
    result = Moved()
    if not manner.dry_run:
        if plan.moves and not manner.confirmed:
            _confirm()
        with progress("files") as report:
            result = review.move(plan, report)
    if manner.as_json:
        planned = [{"name": each.name, "keeper": each.keeper} for each in plan.moves]
        print_json({"plan": planned, "skipped": plan.skipped, **_outcome(result)})
    elif result.record:
        print(f"{len(result.names):,} moved. To move them back:")
        print(f"ticnn duplicates --undo {plain(shlex.quote(str(result.record)))}")
    _raise_failures(result)


def undo(review: Review, record: Path, *, as_json: bool) -> None:
    with progress("files") as report:
        result = review.undo(record, report)
    if result.unscanned:
        count = len(result.unscanned)
        log.warning("Run `ticnn index` to bring %s of them back into the collection.", count)
    if as_json:
        print_json(_outcome(result))
    else:
        print(f"{len(result.names):,} moved back")
    _raise_failures(result)


def _show(plan: MovePlan, manner: Manner) -> None:
    lines = [
        *map(_line, plan.moves),
        *(f"Not moving {each.name}. {each.reason}" for each in plan.skipped),
        f"{len(plan.moves):,} to move, {megabytes(plan.bytes)}"
        if plan.moves
        else "Nothing to move.",
    ]
    print(
        *map(plain, lines), sep="\n", file=sys.stderr if manner.as_json else sys.stdout, flush=True
    )


def _line(move: Move) -> str:
    sidecars = "".join(f", with {path.name}" for path in move.sidecars)
    return f"{move.source} -> {move.target}{sidecars}  (keeping {move.keeper})"


def _confirm() -> None:
    try:
        typer.confirm("Move them?", abort=True, err=True)
    except typer.Abort:
        raise Conflict("Nothing was moved. Answer y, or add --yes.") from None


def _outcome(result: Moved) -> dict[str, object]:
    record = plain(str(result.record)) if result.record else None
    return {"moved": result.names, "failed": result.failed, "record": record}


def _raise_failures(result: Moved) -> None:
    for problem in result.failed:
        log.warning("%s stays where it is. %s", problem.name, problem.reason)
    if result.failed:
        raise Conflict(f"{len(result.failed):,} of the files could not be moved.")
