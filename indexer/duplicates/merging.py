"""Giving a keeper the metadata of its removed copies, and taking it back when they return."""

from collections.abc import Iterable, Sequence

from indexer.records import Image
from indexer.store.duplicates import Gains
from indexer.store.store import Store
from ticnn.types.errors import Conflict, InvalidInput, TooLarge
from ticnn.types.metadata import Metadata, check_metadata


def merge(store: Store, keeper: Image, copies: Sequence[Image], max_bytes: int) -> None:
    """Call it in the transaction that removes the copies."""
    merged = keeper.metadata | gained(keeper.metadata, (image.metadata for image in copies))
    if merged != keeper.metadata:
        try:
            check_metadata(merged, max_bytes)
        except (InvalidInput, TooLarge) as error:
            raise Conflict(f"{keeper.name} cannot take its copies' metadata. {error}") from error
    store.duplicates.add_merged(keeper.id, [image for image in copies if image.metadata])
    own = without_gains(keeper.metadata, *store.duplicates.gains(keeper.id))
    _save(store, keeper, own, merged)


def unmerge_returned(store: Store) -> None:
    """Each keeper loses what it has only from copies that are in the collection again."""
    for keeper_id in store.duplicates.keepers_of_returned():
        with store.transaction():
            for keeper in store.images.many([keeper_id]).values():  # unless it has just left
                store.duplicates.forget_returned(keeper_id)
                own = without_gains(keeper.metadata, *store.duplicates.gains(keeper_id))
                copies = store.duplicates.merged(keeper_id)
                offers = (_still_wanted(each, keeper.metadata) for each in copies)
                _save(store, keeper, own, own | gained(own, offers))


def gained(metadata: Metadata, copies: Iterable[Metadata]) -> Metadata:
    """The fields that the keeper lacks, and its lists with what theirs add. Its own values stay."""
    merged = dict(metadata)
    for copy in copies:
        for name, value in copy.items():
            own = merged.get(name)
            if own is None or own == "":
                merged[name] = value
            elif isinstance(own, list) and isinstance(value, list):
                merged[name] = [*own, *(each for each in value if each not in own)]
    return _differing(merged, metadata)


def without_gains(metadata: Metadata, had: Metadata, got: Metadata) -> Metadata:
    """A keeper's metadata as it was before it `got` these fields, with any edits made since."""
    before = dict(metadata)
    for name, value in got.items():
        now = metadata.get(name)
        own = had.get(name)
        if now == value:
            before[name] = own
        elif isinstance(now, list) and isinstance(value, list):
            members = own if isinstance(own, list) else []
            before[name] = [each for each in now if each in members or each not in value]
    return {name: value for name, value in before.items() if value is not None or name not in got}


def _still_wanted(copy: Metadata, keeper: Metadata) -> Metadata:
    """A copy's metadata, less the fields and list members that were deleted from its keeper."""
    wanted: Metadata = {}
    for name, value in copy.items():
        now = keeper.get(name)
        if isinstance(value, list) and isinstance(now, list):
            wanted[name] = [each for each in value if each in now]
        elif now not in (None, ""):
            wanted[name] = value
    return wanted


def _save(store: Store, keeper: Image, own: Metadata, merged: Metadata) -> None:
    got = _differing(merged, own)
    store.duplicates.set_gains(keeper.id, Gains({name: own.get(name) for name in got}, got))
    if merged != keeper.metadata:
        store.edits.set_metadata(keeper.id, merged)


def _differing(metadata: Metadata, other: Metadata) -> Metadata:
    return {name: value for name, value in metadata.items() if other.get(name) != value}
