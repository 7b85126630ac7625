"""The proposal for one group: which files are kept, and which file replaces each of the others."""

from collections.abc import Callable, Iterator

from indexer.duplicates.files import File
from indexer.duplicates.groups import keeper as keepers
from indexer.duplicates.verdicts import Comparison, is_raw
from indexer.records import Image
from ticnn.types.duplicates import DuplicateGroup, DuplicateMember

Compare = Callable[[Image, Image], Comparison]

MOST_TRIED = 8  # kept files that one copy is compared with


def group_of(
    files: list[File], compare: Compare, score: float, *, is_chosen: bool
) -> DuplicateGroup[Image]:
    """`files` has the keeper first, and then the better copies before the worse."""
    members = list(_members(files, compare, is_chosen=is_chosen))
    are_identical = len({file.image.sha256 for file in files}) == 1
    pairs = zip(files, members, strict=True)
    return DuplicateGroup(
        kind="identical" if are_identical else "near",
        score=round(score, 6),
        images=[file.image for file in files],
        members=members,
        reason="It was chosen." if is_chosen else _reason(files, members, compare, are_identical),
        bytes_to_gain=sum(file.frees for file, member in pairs if not member.keep),
        raw_and_jpeg=len({member.raw for member in members}) == 2,
    )


def _members(files: list[File], compare: Compare, *, is_chosen: bool) -> Iterator[DuplicateMember]:
    keeper = files[0]
    kept: list[File] = []
    twins: dict[str, File] = {}  # the first file with each hash
    kept_twins: dict[str, list[File]] = {}

    def obstacle(other: File, copy: File) -> str | None:
        comparison = compare(other.image, copy.image)
        return keepers.obstacle(other, copy, comparison, is_chosen=is_chosen and other is keeper)

    for file in files:
        image = file.image
        tried = kept[:MOST_TRIED] + kept_twins.get(image.sha256, [])
        stand_in = next((other for other in tried if not obstacle(other, file)), None)
        drawbacks = []
        if stand_in:
            drawbacks = keepers.drawbacks(file, stand_in, compare(stand_in.image, image).leads)
        else:
            kept.append(file)
            kept_twins.setdefault(image.sha256, [file])
        twin = twins.setdefault(image.sha256, file)
        is_keeper = file is keeper
        against = stand_in or keeper
        yield DuplicateMember(
            id=image.id,
            keep=stand_in is None,
            same_bytes_as=None if twin is file else twin.image.id,
            links=[link.name for link in file.links],
            raw=is_raw(image),
            drawbacks=drawbacks,
            replaced_by=stand_in.image.id if stand_in else None,
            holds=[] if is_keeper else keepers.losses(against, file, compare(against.image, image)),
            reason="" if is_keeper or stand_in else obstacle(keeper, file) or "",
        )


def _reason(
    files: list[File], members: list[DuplicateMember], compare: Compare, are_identical: bool
) -> str:
    keeper, *others = files
    if len(files) == 2 and members[0].raw != members[1].raw:
        return "A RAW file and its JPEG are both kept."
    replaced = [member for member in members if member.replaced_by == keeper.image.id]
    lacking = [name for member in replaced for name in member.drawbacks]
    held = [name for file in others for name in compare(keeper.image, file.image).only_first]
    if keeper.companion and not all(file.companion for file in others):
        held.append(keepers.LIVE_PHOTO)
    return keepers.reason(lacking, list(dict.fromkeys(held)), are_identical=are_identical)
