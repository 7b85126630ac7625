"""Acting on duplicates inside the collection. No file is touched."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from indexer.duplicates.files import File, files_of
from indexer.duplicates.groups.choices import Choices, are_apart
from indexer.duplicates.groups.group import Group
from indexer.duplicates.verdicts import Comparison, Unreadable, is_raw
from indexer.records import Image
from indexer.sources.originals import Originals
from indexer.store.duplicates import Role
from indexer.store.images import LAST_ID
from indexer.store.store import Store
from ticnn.types.errors import Conflict, InvalidInput, NotFound, Problem, TooLarge
from ticnn.types.metadata import Metadata, check_metadata
from ticnn.types.progress import Progress, Reporter, silent


@dataclass
class Resolution:
    removed: list[str] = field(default_factory=list)  # names
    skipped: list[Problem] = field(default_factory=list)  # groups, by their keeper's name


class Decisions:
    """They are stored, and so last through restarts and rescans."""

    def __init__(
        self,
        store: Store,
        originals: Originals,
        compare: Callable[[Image, Image], Comparison],
        max_metadata_bytes: int,
    ) -> None:
        self._store = store
        self._originals = originals
        self._compare = compare
        self._max_metadata_bytes = max_metadata_bytes

    def choose(self, image_id: int) -> None:
        """Make an image the keeper of its group."""
        with self._store.transaction():
            self._store.duplicates.decide({Role.CHOSEN: self._files([image_id])})

    def dismiss(self, ids: Sequence[int], others: Sequence[int] = ()) -> None:
        """Mark images as no duplicates of one another, nor of `others`."""
        if not ids or len({*ids, *others}) < 2:
            raise InvalidInput("Name at least two images that are not duplicates.")
        with self._store.transaction():
            roles = {Role.APART: self._files(ids), Role.REST: self._files(others)}
            self._store.duplicates.decide(roles)

    def reconsider(self, ids: Sequence[int] | None = None) -> int:
        """Undo `dismiss` where it concerned these images, or everywhere. Returns how often."""
        known = None if ids is None else [image.id for image in self._files(ids)]
        return self._store.duplicates.forget_apart(known)

    def remove(self, keeper_id: int, ids: Sequence[int]) -> list[str]:
        """Exclude copies of a keeper, which gains their metadata, and return their names.

        Raises `Conflict`, and changes nothing, unless the keeper can stand in for every one.
        """
        keeper = self.readable_keeper(keeper_id)
        if keeper_id in ids:
            raise InvalidInput(f"{keeper.name} cannot be both kept and removed.")
        found = self._store.images.many(each for each in ids if 0 < each <= LAST_ID)
        images = [_whole_file(image) for image in found.values()]
        files = self._with_other_names([keeper, *images])
        kept = next((file for file in files if _has(file, keeper)), File(keeper))
        if any(_has(kept, image) for image in images):
            raise Conflict(f"{keeper.name} and its link are one file, and so no copies.")
        copies = [file for file in files if file is not kept]
        choices = Choices(self._store.duplicates.decisions())
        for copy in copies:
            if are_apart(choices.sides(kept), choices.sides(copy)):
                raise Conflict(f"{copy.image.name} is marked as no duplicate of {keeper.name}.")
            self._check_copy(keeper, copy.image)
        return self.replace_by(keeper, [image for copy in copies for image in copy.names])

    def remove_groups(self, groups: Sequence[Group], report: Reporter = silent) -> Resolution:
        """Leave only what each group keeps. One that cannot be resolved is passed over."""
        result = Resolution()
        for done, group in enumerate(groups, start=1):
            try:
                for keeper, members in group.replacements():
                    going = [image for member in members for image in member.names]
                    self.readable_keeper(keeper.id)
                    result.removed += self.replace_by(keeper, going)
            except Conflict as error:
                result.skipped.append(Problem(group.keeper.name, str(error)))
            report(Progress("removing", done, len(groups)))
        return result

    def readable_keeper(self, image_id: int) -> Image:
        """Raises `Conflict` unless it is in the collection, and its file has the indexed bytes."""
        try:
            keeper = self._files([image_id])[0]
        except NotFound:
            raise _keeper_gone() from None
        try:
            self._originals.open(keeper).close()
        except NotFound as error:
            if not self._store.images.many([image_id]):  # an upload's bytes leave with it
                raise _keeper_gone() from None
            raise Conflict(f"The keeper cannot be read, so its copies stay. {error}") from error
        return keeper

    def replace_by(self, keeper: Image, copies: Sequence[Image]) -> list[str]:
        """The last step of a removal, for copies that have been checked. It is one commit."""
        store = self._store
        with store.transaction():
            now = store.images.many(image.id for image in [keeper, *copies])
            if keeper.id not in now:
                raise _keeper_gone()
            for image in keeper, *copies:
                if now.get(image.id, image).sha256 != image.sha256:
                    raise Conflict(f"{image.name} has just changed. Look at its group again.")
            going = [now[image.id] for image in copies if image.id in now]
            if not going:
                return []
            self._give_metadata(now[keeper.id], going)
            for image in going:
                store.removals.exclude(image)
            store.duplicates.decide({Role.KEPT: [keeper], Role.REMOVED: going})
        return [image.name for image in going]

    def _give_metadata(self, keeper: Image, copies: Sequence[Image]) -> None:
        gains = gained(keeper, copies)
        if not gains:
            return
        try:
            merged = check_metadata(keeper.metadata | gains, self._max_metadata_bytes)
        except (InvalidInput, TooLarge) as error:
            raise Conflict(f"{keeper.name} cannot take its copies' metadata. {error}") from error
        self._store.edits.set_metadata(keeper.id, merged)

    def _check_copy(self, keeper: Image, image: Image) -> None:
        if is_raw(keeper) != is_raw(image):
            raise Conflict(f"{keeper.name} and {image.name} are a RAW file and its rendering.")
        try:
            is_copy = self._compare(keeper, image).is_copy
        except Unreadable as error:
            raise Conflict(str(error)) from error
        if not is_copy:
            raise Conflict(f"{image.name} is no copy of {keeper.name}, so nothing was removed.")

    def _files(self, ids: Iterable[int]) -> list[Image]:
        return [_whole_file(self._store.images.get(image_id)) for image_id in ids]

    def _with_other_names(self, images: list[Image]) -> list[File]:
        wanted = {image.id for image in images}
        alike = [
            image
            for sha256 in {image.sha256 for image in images}
            for image in self._store.images.with_content(sha256, LAST_ID)
        ]
        return [file for file in files_of(alike) if any(each.id in wanted for each in file.names)]


def gained(keeper: Image, copies: Iterable[Image]) -> Metadata:
    """The fields that the keeper lacks, and its lists with what theirs add. Its own values stay."""
    merged = dict(keeper.metadata)
    for image in copies:
        for name, value in image.metadata.items():
            own = merged.get(name)
            if own is None or own == "":
                merged[name] = value
            elif isinstance(own, list) and isinstance(value, list):
                merged[name] = [*own, *(each for each in value if each not in own)]
    return {name: value for name, value in merged.items() if keeper.metadata.get(name) != value}


def _whole_file(image: Image) -> Image:
    if image.part:
        raise InvalidInput(f"{image.name} is a page or a frame. Name its file.")
    return image


def _has(file: File, image: Image) -> bool:
    return any(name.id == image.id for name in file.names)


def _keeper_gone() -> Conflict:
    return Conflict(
        "The keeper is no longer in the collection, so this would remove the last copy. "
        "Nothing was removed. Look at the group again."
    )
