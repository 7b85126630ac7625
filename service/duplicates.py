"""Groups of duplicates as a table, for the API and the command line alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from service.disclosure import shows_locations
from ticnn.types.duplicates import DuplicateGroup, DuplicateMember
from ticnn.types.images import Image

COLUMNS = (
    *("group", "kind", "score", "id", "name", "width", "height", "bytes"),
    *("keep", "path", "same_bytes_as", "note"),
)
Row = tuple[object, ...]


def table_rows(
    groups: Sequence[DuplicateGroup], removed: Sequence[tuple[Image, Image]] = ()
) -> Iterator[Row]:
    """One for each file, in the order of `COLUMNS`.

    `removed` has the copies that have left the collection but are still on disk, each after its
    keeper. They are listed in their keeper's group.
    """
    keepers = {keeper.id: keeper for keeper, _ in removed}
    copies = defaultdict(list)
    for keeper, copy in removed:
        copies[keeper.id].append(copy)

    for number, group in enumerate(groups, start=1):
        start = (number, group.kind, round(group.score, 4))
        names = {image.id: image.name for image in group.images}
        for image, member in zip(group.images, group.members, strict=True):
            twin = names.get(member.same_bytes_as or 0, "")
            yield *start, *_file(image, keep=member.keep), twin, _note(group, member)
        for image in group.images:
            yield from _removed_rows(start, image, copies.pop(image.id, []))

    for number, (keeper_id, gone) in enumerate(copies.items(), start=len(groups) + 1):
        keeper = keepers[keeper_id]
        kind = "identical" if all(copy.sha256 == keeper.sha256 for copy in gone) else "near"
        yield number, kind, "", *_file(keeper, keep=True), "", "It was kept"
        yield from _removed_rows((number, kind, ""), keeper, gone)


def _removed_rows(start: Row, keeper: Image, copies: list[Image]) -> Iterator[Row]:
    for copy in copies:
        twin = keeper.name if copy.sha256 == keeper.sha256 else ""
        yield *start, *_file(copy, keep=False), twin, "removed from the collection"


def _file(image: Image, *, keep: bool) -> Row:
    path = image.location if shows_locations.get() else None
    facts = image.id, image.name, image.width, image.height, image.size
    return *facts, "yes" if keep else "no", path or ""


def _note(group: DuplicateGroup, member: DuplicateMember) -> str:
    reason = group.reason if member is group.members[0] else member.reason
    notes = [reason.removesuffix(".")] if reason else list(member.drawbacks)
    if member.holds and not member.keep:
        notes.append(f"only it has {', '.join(member.holds)}")
    if member.same_bytes_as and group.kind == "near":
        notes.append(f"the same bytes as id {member.same_bytes_as}")
    if member.raw and group.raw_and_jpeg:
        notes.append("RAW")
    notes += [f"the same file as {link}" for link in member.links]
    return "; ".join(notes)
