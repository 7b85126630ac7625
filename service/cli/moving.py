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
from ticnn.types.errors import Conflict

if TYPE_CHECKING:
    from indexer.collection import Collection
    from indexer.duplicates.moving.mover import Moved, MovePlan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Manner:
    confirmed: bool
    dry_run: bool
    as_json: bool


def move(opened: Collection, plan: MovePlan, manner: Manner) -> None:
    from indexer.duplicates.moving.mover import Moved

    _show(plan, manner)
    result = Moved()
    if plan.moves and not manner.dry_run:
        if not manner.confirmed:
            _confirm()
        with progress("files") as report:
            result = opened.mover.carry_out(plan, report)
    if manner.as_json:
        planned = [{"name": each.image.name, "keeper": each.keeper.name} for each in plan.moves]
        print_json({"plan": planned, "skipped": plan.skipped, **_outcome(result)})
    elif result.record:
        print(f"{len(result.names):,} moved. To move them back:")
        print(f"ticnn duplicates --undo {plain(shlex.quote(str(result.record)))}")
    _raise_failures(result)


def undo(opened: Collection, record: Path, *, as_json: bool) -> None:
    from service import removals

    with progress("files") as report:
        result = opened.mover.undo(record, report)
        restored = removals.restore(opened, removals.Selection(names=result.to_restore), report)
    # A scan has seen these files gone. They are in place again, and the next one finds them.
    unscanned = len(result.to_restore) - len(restored.names)
    if unscanned:
        log.warning("Run `ticnn index` to bring %s of them back into the collection.", unscanned)
    if as_json:
        print_json(_outcome(result))
    else:
        print(f"{len(result.names):,} moved back")
    _raise_failures(result)


def _show(plan: MovePlan, manner: Manner) -> None:
    lines = [
        *(f"{each.source} -> {each.target}  (keeping {each.keeper.name})" for each in plan.moves),
        *(f"Not moving {each.name}. {each.reason}" for each in plan.skipped),
        f"{len(plan.moves):,} to move, {megabytes(plan.bytes)}"
        if plan.moves
        else "Nothing to move.",
    ]
    print(
        *map(plain, lines), sep="\n", file=sys.stderr if manner.as_json else sys.stdout, flush=True
    )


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
