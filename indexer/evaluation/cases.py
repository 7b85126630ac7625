"""The queries of an evaluation: stored images, outside photos or edited copies."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from indexer.engine import Engine
from indexer.errors import Conflict, NotFound
from indexer.evaluation.edits import EDITS, Edit
from indexer.evaluation.truth import EXPECTED, Truth, ground_truth
from indexer.metadata.filters import Filter
from indexer.records import Image, Problem
from indexer.search.types import Probe
from indexer.sources import Entry, Folder, natural_name, printable
from model.errors import InvalidInput
from model.imaging import Picture

EDIT_SIDE = 512


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    positives: frozenset[int]
    probe: Callable[[], Probe]
    id: int | None = None  # of the stored image that it is, or was made from
    edit: str | None = None


@dataclass
class Plan:
    cases: Iterable[Case]
    total: int
    truth: Truth
    stored: bool = False  # whether the queries are themselves in the collection
    skipped: list[Problem] = field(default_factory=list)


def stored_queries(engine: Engine, protocol: str) -> Plan:
    images = engine.shop.store.images
    truth = ground_truth(protocol, images.names())
    if not truth.queries:
        raise _no_truth(protocol)
    members = _members(truth)

    def cases() -> Iterator[Case]:
        for image_id in truth.queries:
            image, group = images.get(image_id), truth.groups[image_id]
            probe = partial(engine.stored_probe, image)
            yield Case(image.name, group, members[group], probe, image_id)

    return Plan(cases(), len(truth.queries), truth, stored=True)


def outside_queries(engine: Engine, protocol: str, source: Folder) -> Plan:
    """The protocol labels the photos in `source` together with the collection's."""
    folder = source.path
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a folder of query photos.")
    skipped, label = [], natural_name(folder)
    entries = source.entries(lambda path, why: skipped.append(Problem(printable(path), why)))
    outside = {-number: entry for number, entry in enumerate(entries, start=1)}
    names = {key: f"{label}/{printable(entry.path)}" for key, entry in outside.items()}
    everything = chain(engine.shop.store.images.names(), names.items())
    truth = ground_truth(protocol, everything, whole_groups=False)
    groups = {key: truth.groups.pop(key, "") for key in outside}
    members = _members(truth)

    def probe(entry: Entry) -> Probe:
        return engine.probe(entry.load(engine.shop.limits), bulk=True)

    cases = []
    for key, group in groups.items():
        if group in members:
            cases.append(Case(names[key], group, members[group], partial(probe, outside[key])))
        else:
            unknown = Problem(names[key], "No image in the collection is in its group.")
            skipped.append(truth.set_aside.pop(key, unknown))
    if not cases:
        raise Conflict(
            f"No photo in {folder} shares a group with an image in the collection under the "
            f"protocol {protocol}. With 'folders', name each subfolder after its image or folder."
        )
    return Plan(cases, len(cases), truth, skipped=skipped)


def edited_queries(engine: Engine, sample: int) -> Plan:
    """Every edit of a seeded sample of the collection. A copy's target is its own original."""
    shop = engine.shop
    chosen = np.random.default_rng(0).permutation(shop.store.images.ids(Filter()))[:sample]
    if not len(chosen):
        raise Conflict("The collection is empty. Index some photos first.")
    truth, skipped = Truth(groups={i: str(i) for i in chosen.tolist()}), []

    def probe(image: Image, picture: Picture, edit: Edit) -> Probe:
        rng = np.random.default_rng([image.id, EDITS.index(edit)])
        return engine.probe(edit.apply(picture.image, rng), bulk=True)

    def cases() -> Iterator[Case]:
        for image in shop.store.images.many(chosen).values():
            try:
                picture = shop.decoder.decode(shop.originals.read(image), EDIT_SIDE)
            except NotFound as error:
                skipped.append(Problem(image.name, str(error)))
                continue
            same = frozenset(twin.id for twin in shop.store.images.with_content(image.sha256, 1000))
            for edit in EDITS:
                make, label = partial(probe, image, picture, edit), f"{edit.kind}, {edit.strength}"
                yield Case(image.name, str(image.id), same, make, image.id, label)

    return Plan(cases(), len(chosen) * len(EDITS), truth, skipped=skipped)


def _members(truth: Truth) -> dict[str, frozenset[int]]:
    members = defaultdict(list)
    for image_id, group in truth.groups.items():
        members[group].append(image_id)
    return {group: frozenset(ids) for group, ids in members.items()}


def _no_truth(protocol: str) -> Conflict:
    wanted = EXPECTED.get(protocol, "two or more of the images in one of its groups")
    return Conflict(
        f"The collection has no ground truth for the protocol {protocol}, which needs {wanted}. "
        "Index those, or use the protocol 'transforms', which needs no labels."
    )
