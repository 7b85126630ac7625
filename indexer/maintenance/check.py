"""Checking that a collection is whole."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from indexer.records import ModelInfo
from indexer.search.coverage import Coverage
from indexer.sources.originals import Originals
from indexer.store.store import Store
from ticnn.types.description import CheckResult
from ticnn.types.errors import NotFound, Outage, TicnnError
from ticnn.types.filters import Filter
from ticnn.types.progress import Progress, Reporter


def check_collection(
    store: Store,
    model: ModelInfo,
    maintain_indexes: Callable[[], None],
    report: Reporter,
    originals: Originals | None = None,
) -> CheckResult:
    """With `originals`, every indexed file is read. Uploads, which are in the store, always are."""
    problems: list[str] = []
    warnings: list[str] = []
    total = store.state().images
    try:
        problems += store.faults()
        problems += _model_faults(store, model)
        for other in store.models.searchable()[1:]:
            problems += [f"{other.name}: {fault}" for fault in _model_faults(store, other)]
            warnings += filter(None, [Coverage(store, other).warning()])
        for done, image in enumerate(store.images.each(), start=1):
            if image.origin is None:
                problems += _upload_faults(store, image.id)
            if done % 100 == 0:
                report(Progress("checking", done, total))
        if originals is not None:
            warnings += _originals_out_of_reach(store, originals, report)
        if not problems:
            maintain_indexes()  # replaces a damaged index
    except Outage:  # which says nothing about the collection
        raise
    except TicnnError as error:
        problems.append(str(error))
    return CheckResult(not problems, total, problems, warnings)


def _originals_out_of_reach(store: Store, originals: Originals, report: Reporter) -> Iterator[str]:
    ids = store.images.ids(Filter())
    with closing(originals.each(ids)) as files:
        for done, original in enumerate(files, start=1):
            try:
                if original.image.origin:
                    original.load()
            except NotFound as error:
                yield str(error)
            if done % 100 == 0:
                report(Progress("reading the originals", done, len(ids)))


def _upload_faults(store: Store, image_id: int) -> list[str]:
    with store.snapshot():  # it may be replaced or deleted at any time
        data = store.images.blob("originals", image_id)
        return [
            f"The upload {image.name} is damaged."
            for image in store.images.many([image_id]).values()
            if data and hashlib.sha256(data).hexdigest() != image.sha256
        ]


def _model_faults(store: Store, model: ModelInfo) -> list[str]:
    faults = []
    table = store.descriptors(model)
    stored = store.models.checkpoint(model.generation)
    if stored.fingerprint != model.fingerprint:
        faults.append("The stored model is damaged.")
    lengths = (np.linalg.norm(descriptors, axis=1) for _, descriptors in table.pages())
    broken = sum(int((~np.isclose(page, 1, atol=1e-3)).sum()) for page in lengths)
    if broken:
        faults.append(f"{broken} descriptors are damaged.")
    return faults
