"""Restoring images for `ticnn duplicates --undo`, which still holds the indexer's collection."""

from dataclasses import dataclass
from typing import Any

from service.schemas import Restoration
from ticnn import Collection
from ticnn.types.progress import Reporter


@dataclass(frozen=True)
class Selection:
    names: list[str]


def restore(engine: Any, selection: Selection, report: Reporter) -> Restoration:
    return Restoration.of(Collection._around(engine).restore(selection.names, progress=report))
