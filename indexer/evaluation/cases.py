"""The queries of an evaluation: stored images, outside photos or edited copies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from indexer.evaluation.edits import EDITS, Edit
from indexer.evaluation.truth import EXPECTED, Truth, ground_truth
from indexer.records import Image
from indexer.search.query_builder import QueryBuilder
from indexer.search.types import Query
from indexer.sources import Entry, Folder, natural_name, printable
from indexer.sources.originals import Originals
from indexer.store.images import Images
from model.imaging import Box, Decoder, Picture
from ticnn.types.errors import (
    BadImage,
    Conflict,
    InvalidInput,
    NotFound,
    Problem,
    SourceError,
    TooLarge,
)
from ticnn.types.limits import Limits

EDIT_SIDE = 512
LONGEST_SIDE = 2048  # turning a long panorama would else take a gigabyte
MOST_TWINS = 1000
# These set one query aside, and the evaluation carries on.
UNREADABLE = (BadImage, NotFound, SourceError, TooLarge)


@dataclass(frozen=True)
class Case:
    """One query and its right answers."""

    name: str
    group: str
    positives: frozenset[int]  # empty if its object is absent from the collection
    probe: Callable[[], Query]  # reads and embeds the picture
    id: int | None = None  # of the stored image that it is, or was made from
    edit: str | None = None
    # Reads the picture once more, to show it. None for a stored image as it is.
    picture: Callable[[], Picture] | None = None


@dataclass
class QuerySet:
    cases: Iterable[Case]
    total: int
    truth: Truth
    stored: bool = False  # whether the queries are themselves in the collection
    skipped: list[Problem] = field(default_factory=list)


class QuerySets:
    """Makes the queries of each kind of protocol."""

    def __init__(
        self,
        images: Images,
        originals: Originals,
        decoder: Decoder,
        limits: Limits,
        builder: QueryBuilder,
    ) -> None:
        self._images = images
        self._originals = originals
        self._decoder = decoder
        self._limits = limits
        self.builder = builder

    def stored(self, protocol: str) -> QuerySet:
        images = self._images
        truth = ground_truth(protocol, images.names(only_shown=True))
        if not truth.queries:
            raise _no_truth(protocol)
        members = _members(truth)
        skipped: list[Problem] = []

        def cases() -> Iterator[Case]:
            for image_id in truth.queries:
                try:
                    image = images.get(image_id)
                except NotFound:
                    skipped.append(Problem(f"image {image_id}", "It was deleted meanwhile."))
                    continue
                group = truth.groups[image_id]
                query = partial(self.builder.of_image, image, bulk=True)
                positives = _union(members, truth.groups_of(image_id))
                yield Case(image.name, group, positives, query, image_id)

        return QuerySet(cases(), len(truth.queries), truth, stored=True, skipped=skipped)

    def outside(self, protocol: str, source: Folder) -> QuerySet:
        """The protocol labels the photos in `source` together with the collection's.

        A photo whose group has no image in the collection is an absent query: any answer is wrong.
        """
        folder = source.path
        skipped: list[Problem] = []
        outside, names = outside_photos(source, skipped)
        everything = chain(self._images.names(only_shown=True), names.items())
        truth = ground_truth(protocol, everything, whole_groups=False)
        groups = {key: truth.groups.pop(key, None) for key in outside}
        members = _members(truth)

        cases = []
        for key, group in groups.items():
            if group is None and protocol == "folders":
                group = names[key]  # a loose file that is named after nothing in the collection
            if group is None:
                unlabelled = Problem(names[key], f"The protocol {protocol} gives it no group.")
                skipped.append(truth.set_aside.pop(key, unlabelled))
            else:
                positives = _union(members, {group, *truth.further_groups.get(key, ())})
                query = partial(self.of_entry, outside[key])
                picture = partial(self.picture_of, outside[key])
                cases.append(Case(names[key], group, positives, query, picture=picture))
        if not any(case.positives for case in cases):
            raise Conflict(
                f"No photo in {folder} shares a group with an image in the collection under the "
                f"protocol {protocol}. "
                "With 'folders', name each subfolder after its image or folder."
            )
        return QuerySet(cases, len(cases), truth, skipped=skipped)

    def of_entry(self, entry: Entry, box: Box | None = None) -> Query:
        """A box is cut to the picture."""
        data = entry.load(self._limits)
        if box is not None:
            picture = self._decoder.decode(data, 1)
            box = box.within(picture.width, picture.height)
        return self.builder.of_file(data, box, bulk=True)

    def picture_of(self, file: Entry | Image, box: Box | None = None) -> Picture:
        """An outside photo or a stored image, or a box in it, at a size for showing."""
        if isinstance(file, Image):
            picture = self._decoder.decode(self._originals.load(file), EDIT_SIDE, part=file.part)
        else:
            picture = self._decoder.decode(file.for_decoder(self._limits), EDIT_SIDE)
        return picture.crop(box.within(picture.width, picture.height)) if box else picture

    def edited(self, sample: int) -> QuerySet:
        """Every edit of a seeded sample of the collection. A copy's target is its own original."""
        images = self._images
        chosen = np.random.default_rng(0).permutation(images.shown())[:sample]
        if not len(chosen):
            raise Conflict("The collection is empty. Index some photos first.")
        truth = Truth(groups={image_id: str(image_id) for image_id in chosen.tolist()})
        skipped: list[Problem] = []

        def query(image: Image, picture: Picture, edit: Edit) -> Query:
            return self.builder.of_file(_edited_file(image, picture, edit), bulk=True)

        def edit_again(image: Image, edit: Edit) -> Picture:
            return self._decoder.decode(_edited_file(image, self._picture_to_edit(image), edit))

        def cases() -> Iterator[Case]:
            for image in images.many(chosen).values():
                picture = self.read_picture(skipped, image)
                if picture is None:
                    continue
                positives = identical_to(image, images)
                for edit in EDITS:
                    yield Case(
                        name=image.name,
                        group=str(image.id),
                        positives=positives,
                        probe=partial(query, image, picture, edit),
                        id=image.id,
                        edit=edit.label,
                        picture=partial(edit_again, image, edit),
                    )

        return QuerySet(cases(), len(chosen) * len(EDITS), truth, skipped=skipped)

    def read_picture(self, skipped: list[Problem], image: Image) -> Picture | None:
        """A stored image at the size that edits start from. If that fails, `skipped` gets why."""
        try:
            return self._picture_to_edit(image)
        except UNREADABLE as error:
            skipped.append(Problem(image.name, str(error)))
            return None

    def _picture_to_edit(self, image: Image) -> Picture:
        picture = self.picture_of(image)
        scale = LONGEST_SIDE / max(picture.image.size)
        if scale >= 1:
            return picture
        width, height = (max(1, round(side * scale)) for side in picture.image.size)
        return replace(picture, image=picture.resized((width, height)))


def _edited_file(image: Image, picture: Picture, edit: Edit) -> bytes:
    """The same bytes each time."""
    return edit.apply(picture.image, np.random.default_rng([image.id, EDITS.index(edit)]))


def outside_photos(
    source: Folder, skipped: list[Problem]
) -> tuple[dict[int, Entry], dict[int, str]]:
    """A folder's photos and their names, by negative numbers, which no stored image's id is."""
    if not source.path.is_dir():
        raise InvalidInput(f"{source.path} is not a folder of query photos.")
    entries = source.entries(lambda path, why: skipped.append(Problem(printable(path), why)))
    photos = {-number: entry for number, entry in enumerate(entries, start=1)}
    label = natural_name(source.path)
    return photos, {key: f"{label}/{printable(entry.path)}" for key, entry in photos.items()}


def identical_to(image: Image, images: Images) -> frozenset[int]:
    """The ids of the image and of those with the same bytes."""
    twins = images.with_content(image.sha256, MOST_TWINS, image.part)
    return frozenset([image.id, *(twin.id for twin in twins if not twin.missing)])


def _members(truth: Truth) -> dict[str, frozenset[int]]:
    members = defaultdict(list)
    for image_id in truth.groups:
        for group in truth.groups_of(image_id):
            members[group].append(image_id)
    return {group: frozenset(ids) for group, ids in members.items()}


def _union(members: dict[str, frozenset[int]], groups: set[str]) -> frozenset[int]:
    sets = [members.get(group, frozenset()) for group in groups]
    return sets[0] if len(sets) == 1 else frozenset().union(*sets)  # one large group is not copied


def _no_truth(protocol: str) -> Conflict:
    wanted = EXPECTED.get(protocol, "two or more of the images in one of its groups")
    return Conflict(
        f"The collection has no ground truth for the protocol {protocol}, which needs {wanted}. "
        "Index those, or use the protocol 'transforms', which needs no labels."
    )
