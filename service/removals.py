"""Removing and restoring images, for the API and the command line alike."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from indexer.collection import Collection
from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.filters import Filter
from ticnn.types.metadata import composed
from ticnn.types.progress import Reporter, silent
from ticnn.types.search_options import CONTAINS, FILTER, PREFIX


class Selection(BaseModel):
    """The images that meet all that is given."""

    model_config = ConfigDict(extra="forbid")

    names: list[str] | None = Field(None, description="Full names", examples=[["photos/mug.jpg"]])
    prefix: str = Field("", description=PREFIX.help)
    contains: str = Field("", description=CONTAINS.help)
    filter: list[str] = Field([], description=FILTER.help, examples=[FILTER.example])

    def filters(self) -> list[Filter]:
        keep = Filter.parse(self.filter, self.prefix, self.contains)
        if self.names is None:
            return [keep]
        if "" in self.names:
            raise InvalidInput("A name is empty. Give an image's full name, such as photos/a.jpg.")
        return [keep.named(name) for name in dict.fromkeys(self.names)]

    def unmatched(self, matched: Iterable[str]) -> list[str]:
        found = set(map(composed, matched))
        return sorted({name for name in self.names or () if composed(name) not in found})


Unmatched = Annotated[list[str], Field(description="The given names that selected nothing")]


class Removal(BaseModel):
    names: list[str] = Field(description="The images removed; in a dry run, those that would be")
    unmatched: Unmatched
    dry_run: bool
    warning: str | None


class Restoration(BaseModel):
    names: list[str] = Field(description="The images that are back")
    waiting: list[Problem] = Field(description="Those that return when a scan finds their file")
    unmatched: Unmatched


def remove(collection: Collection, selection: Selection, *, dry_run: bool) -> Removal:
    warnings = collection.filter_warnings(Filter.parse(selection.filter), found=False)
    names = []
    for keep in selection.filters():
        names += collection.remove(keep, dry_run=dry_run)
    return Removal(
        names=names,
        unmatched=selection.unmatched(names),
        dry_run=dry_run,
        warning=" ".join(warnings) or None,
    )


def restore(collection: Collection, selection: Selection, report: Reporter = silent) -> Restoration:
    names = []
    waiting = []
    for keep in selection.filters():
        result = collection.restore(keep, report)
        names += result.restored
        waiting += result.waiting
    unmatched = selection.unmatched([*names, *(problem.name for problem in waiting)])
    return Restoration(names=names, waiting=waiting, unmatched=unmatched)


def restorable(collection: Collection, selection: Selection) -> Restoration:
    """What `restore` would set out to bring back."""
    names = [image.name for keep in selection.filters() for image in collection.excluded(keep)]
    return Restoration(names=names, waiting=[], unmatched=selection.unmatched(names))
