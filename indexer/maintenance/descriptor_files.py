"""Stored descriptors out of a collection, and other people's into it."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import ArrayLike, NDArray

from indexer.catalogue.tables import Row, match_rows
from indexer.execution.threads import chunks
from indexer.ingest.export import save_descriptors
from indexer.records import Ids, ModelInfo
from indexer.search.vectors import unit_vectors
from indexer.store.descriptors import PAGE
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.files import replacing
from ticnn.types.descriptors import ImportResult
from ticnn.types.errors import InvalidInput, ModelChanged
from ticnn.types.progress import Progress, Reporter

COMMIT_IMAGES = 1000


@dataclass(frozen=True)
class DescriptorPage:
    model: ModelInfo
    ids: Ids
    names: list[str]
    descriptors: Descriptors  # (N, D)


@dataclass(frozen=True)
class NamedVectors:
    """Vectors (N, D) for the images with these names, paths in their source, or file names."""

    names: Sequence[str]
    vectors: NDArray[np.floating]
    model: str | None = None
    fingerprint: str | None = None  # of the model that made them

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        vectors: ArrayLike,
        model: str | None = None,
        fingerprint: str | None = None,
    ) -> "NamedVectors":
        """Every vector is checked here, so that a bad one stops an import before it starts."""
        try:
            rows = np.asarray(vectors)
        except ValueError as error:
            raise InvalidInput("The vectors must all have one length.") from error
        if rows.ndim != 2 or len(rows) != len(names) or not len(rows):
            raise InvalidInput(
                f"Give one vector for each name. There are {len(names):,} names, and the "
                f"descriptors have the shape {rows.shape}."
            )
        if not all(isinstance(name, str) for name in names):
            raise InvalidInput("The names must be text.")
        for start in range(0, len(rows), PAGE):
            unit_vectors(rows[start : start + PAGE])
        return cls(names, rows, model, fingerprint)


def read_page(store: Store, model: ModelInfo, after: int, limit: int) -> DescriptorPage:
    with store.snapshot():
        ids, descriptors = store.descriptors(model).page(after, limit)
        images = store.images.many(ids)
    return DescriptorPage(model, ids, [images[i].name for i in ids.tolist()], descriptors)


def pages(store: Store, model: ModelInfo) -> Iterator[DescriptorPage]:
    page = read_page(store, model, 0, PAGE)
    while page.names:
        yield page
        page = read_page(store, model, int(page.ids[-1]), PAGE)


def write_file(store: Store, model: ModelInfo, out: Path, report: Reporter) -> int:
    """Write an .npz file as `ticnn embed` does, with the `ids` too, and return their number."""
    if out.is_dir():
        raise InvalidInput(f"{out} is a folder. Name a file, such as {out}/descriptors.npz.")
    ids: list[int] = []
    names: list[str] = []
    with replacing(out) as scratch, TemporaryFile(dir=out.parent) as rows:
        with store.snapshot():
            total = store.descriptors(model).count()
            for page in pages(store, model):
                ids += page.ids.tolist()
                names += page.names
                rows.write(page.descriptors.tobytes())
                report(Progress("exporting", len(ids), total))
        save_descriptors(scratch, rows, names, model, ids=np.array(ids, np.int64))
    return len(ids)


def read_file(path: Path) -> NamedVectors:
    """An .npz file with `names` and `descriptors`. Nothing in it is unpickled."""
    remedy = "Write it with np.savez(file, names=np.array(names, str), descriptors=vectors)."
    if not path.is_file():
        raise InvalidInput(f"There is no file {path}.")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            stated = [
                str(arrays[key]) if key in arrays else None for key in ("model", "fingerprint")
            ]
            names = np.atleast_1d(arrays["names"]).tolist()
            vectors = arrays["descriptors"]
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InvalidInput(
            f"{path} is not an .npz file with the plain arrays names and descriptors. {remedy}"
        ) from error
    return NamedVectors.of(names, vectors, *stated)


def store_vectors(
    store: Store, model: ModelInfo, given: NamedVectors, report: Reporter
) -> ImportResult:
    rows = [Row(number, name, {}) for number, name in enumerate(given.names, start=1)]
    matched, unmatched = match_rows(rows, store.images.names(), unit="Vector")
    result = ImportResult(model.name, unmatched=unmatched)
    for batch in chunks(matched, COMMIT_IMAGES):
        descriptors = unit_vectors(given.vectors[[row.line - 1 for _, row in batch]], model)
        with store.transaction():
            if not store.models.exists(model.generation):
                raise ModelChanged
            images = store.images.many(image_id for image_id, _ in batch)
            for (image_id, _), descriptor in zip(batch, descriptors, strict=True):
                if image_id in images:
                    store.edits.add_descriptor(images[image_id], model.generation, descriptor)
                    result.imported += 1
        report(Progress("importing", result.imported, len(matched)))
    return result
