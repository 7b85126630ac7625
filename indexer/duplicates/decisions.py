"""Acting on duplicates inside the collection. No file is touched."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from indexer.duplicates.files import File, files_of
from indexer.duplicates.groups.choices import Choices, are_apart
from indexer.duplicates.groups.keeper import listed, lost_extras
from indexer.duplicates.merging import merge
from indexer.duplicates.verdicts import Comparison, Unreadable, is_raw
from indexer.records import Image
from indexer.sources.originals import Originals
from indexer.store.duplicates import Role
from indexer.store.images import LAST_ID
from indexer.store.store import Store
from ticnn.types.duplicates import DuplicateGroup, Resolution
from ticnn.types.errors import Conflict, InvalidInput, NotFound, Problem
from ticnn.types.images import ChangedNames
from ticnn.types.progress import Progress, Reporter, silent


class Decisions:
    """What users decide about groups. It is stored, and so lasts through restarts and rescans."""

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
        """Undo `dismiss` where it concerned these images, or everywhere. Returns the count."""
        known = None if ids is None else [image.id for image in self._files(ids)]
        return self._store.duplicates.forget_apart("image_id", known)

    def dismissals(self) -> dict[int, list[Image]]:
        """By number, each decision of `dismiss` with those of its images that it still concerns."""
        decided = self._store.duplicates.decisions()
        rows = [row for row in decided if row.role in (Role.APART, Role.REST)]
        images = self._store.images.many({row.image_id for row in rows})
        found: dict[int, list[Image]] = {row.decision: [] for row in rows}
        for row in rows:
            if row.image_id in images and images[row.image_id].sha256 == row.sha256:
                found[row.decision].append(images[row.image_id])
        return found

    def take_back(self, decisions: Sequence[int]) -> int:
        """Undo these of the `dismissals`. Returns how many there were."""
        return self._store.duplicates.forget_apart("decision", decisions)

    def remove(self, keeper_id: int, ids: Sequence[int]) -> ChangedNames:
        """Exclude copies of a keeper, which gains their metadata, and return their names.

        Raises `Conflict`, and changes nothing, unless the keeper can stand in for every one.
        """
        keeper = self.readable_keeper(keeper_id)
        if keeper_id in ids:
            raise InvalidInput(f"{keeper.name} cannot be both kept and removed.")
        found = self._store.images.many(each for each in ids if 0 < each <= LAST_ID)
        images = [_whole_file(image) for image in found.values()]
        files = self.with_other_names([keeper, *images])
        kept = next((file for file in files if _has(file, keeper)), File(keeper))
        if any(_has(kept, image) for image in images):
            raise Conflict(f"{keeper.name} and its link are one file, and so no copies.")
        copies = [file for file in files if file is not kept]
        choices = Choices(self._store.duplicates.decisions())
        for copy in copies:
            if are_apart(choices.sides(kept), choices.sides(copy)):
                raise Conflict(f"{copy.image.name} is marked as no duplicate of {keeper.name}.")
            self.check_copy(kept, copy)
        return self.replace_by(keeper, [image for copy in copies for image in copy.names])

    def remove_groups(
        self, groups: Sequence[DuplicateGroup[Image]], report: Reporter = silent
    ) -> Resolution:
        """Leave only what each group keeps. One that cannot be resolved is passed over."""
        result = Resolution()
        for done, group in enumerate(groups, start=1):
            try:
                for keeper, copies in group.replacements():
                    going = [name for file in self.with_other_names(copies) for name in file.names]
                    self.readable_keeper(keeper.id)
                    removed = self.replace_by(keeper, going)
                    result.removed.extend(removed)
                    result.ids.extend(removed.ids)
            except Conflict as error:
                result.skipped.append(Problem(group.keeper.name, str(error)))
            report(Progress("removing", done, len(groups)))
        return result

    def removed(self) -> Iterator[tuple[Image, File]]:
        """The files that were removed as copies and still exist, each after its keeper."""
        store = self._store
        kept = {}
        keeper_of = {}
        for decision, image_id, sha256, role in store.duplicates.decisions():
            if role is Role.KEPT:
                kept[decision] = (image_id, sha256)
            elif role is Role.REMOVED:
                keeper_of[image_id, sha256] = decision
        keepers = {}
        by_keeper: dict[int, list[Image]] = defaultdict(list)
        for image in store.removals.excluded():
            key = (image.id, image.sha256)
            last = 0
            while keeper_of.get(key, 0) > last:  # a keeper may have given way to another since
                last = keeper_of[key]
                key = kept[last]
            keeper = store.images.many([key[0]]).get(key[0]) if last else None
            if keeper and keeper.sha256 == key[1] and image.pruned_at is None:
                keepers[keeper.id] = keeper
                by_keeper[keeper.id].append(image)
        for keeper_id, images in by_keeper.items():
            files = [file for file in files_of(images) if not file.is_missing]
            yield from ((keepers[keeper_id], file) for file in files)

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

    def replace_by(self, keeper: Image, copies: Sequence[Image]) -> ChangedNames:
        """The last step of a removal, for copies that have been checked. It is one commit."""
        store = self._store
        with store.transaction():
            now = store.images.many(image.id for image in [keeper, *copies])
            if keeper.id not in now:
                raise _keeper_gone()
            for image in keeper, *copies:
                if now.get(image.id, image).sha256 != image.sha256:
                    raise Conflict(f"{image.name} has just changed. Look at its group again.")
            present = [now[image.id] for image in copies if image.id in now]
            going = [image for image in present if image.id != keeper.id]
            if not going:
                return ChangedNames()
            merge(store, now[keeper.id], going, self._max_metadata_bytes)
            for image in going:
                store.item_edits.stand_in(keeper.id, image.id)
                store.removals.exclude(image)
            store.duplicates.decide({Role.KEPT: [keeper], Role.REMOVED: going})
        return ChangedNames.of(going)

    def check_copy(self, kept: File, copy: File) -> None:
        """Raises `Conflict` unless `copy` is a copy of `kept`, and holds no extra that it lacks."""
        keeper = kept.image
        image = copy.image
        if is_raw(keeper) != is_raw(image):
            raise Conflict(f"{keeper.name} and {image.name} are a RAW file and its rendering.")
        try:
            comparison = self._compare(keeper, image)
        except Unreadable as error:
            raise Conflict(str(error)) from error
        if not comparison.is_copy:
            raise Conflict(f"{image.name} is no copy of {keeper.name}, so it stays.")
        if lost := lost_extras(kept, copy, comparison):
            raise Conflict(f"{image.name} holds {listed(lost)}, which {keeper.name} lacks.")

    def _files(self, ids: Iterable[int]) -> list[Image]:
        return [_whole_file(self._store.images.get(image_id)) for image_id in ids]

    def with_other_names(self, images: Sequence[Image]) -> list[File]:
        """The files of these images, each with its links. One that has changed is left out."""
        wanted = {image.id for image in images}
        alike = [
            image
            for sha256 in {image.sha256 for image in images}
            for image in self._store.images.with_content(sha256, LAST_ID)
        ]
        return [file for file in files_of(alike) if any(each.id in wanted for each in file.names)]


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
