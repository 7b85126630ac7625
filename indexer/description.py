"""A collection's facts, for `ticnn info` and the collection route."""

import os
from dataclasses import dataclass

from indexer.engine import Engine
from indexer.ingest.sources import printable
from indexer.records import ModelInfo
from indexer.store.schema import FORMAT


@dataclass(frozen=True)
class IndexInfo:
    type: str  # a FAISS factory string
    device: str
    recall_at_10: float  # against exact search, measured when the index was built
    effort: int | None  # nprobe or efSearch


@dataclass(frozen=True)
class SourceInfo:
    name: str
    location: str
    images: int


@dataclass(frozen=True)
class Description:
    images: int
    uploads: int
    sources: list[SourceInfo]
    model: ModelInfo
    reindexing_to: list[str]  # models of a reindex that has not finished
    index: IndexInfo
    device: str
    format: int
    sequence: int
    bytes_on_disk: int


def describe(engine: Engine) -> Description:
    store, vectors = engine.shop.store, engine.index.current()
    with store.snapshot():
        state, sizes = store.state(), store.sources.sizes()
        sources, models = store.sources.all().values(), store.models.all()
    profile = vectors.profile
    return Description(
        images=state.images,
        uploads=sizes.get(None, 0),
        sources=[SourceInfo(s.name, printable(s.location), sizes.get(s.id, 0)) for s in sources],
        model=engine.model,
        reindexing_to=[model.name for model in models if model.generation != state.generation],
        index=IndexInfo(
            profile.factory,
            "cuda" if vectors.on_gpu else "cpu",
            profile.recall,
            None if vectors.exact else profile.effort,
        ),
        device="cuda" if engine.shop.compute.uses_gpu else "cpu",
        format=FORMAT,
        sequence=state.sequence,
        bytes_on_disk=sum(
            _size(os.path.join(folder, name))
            for folder, _, names in os.walk(store.directory)
            for name in names
        ),
    )


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:  # journals and scratch files come and go
        return 0
