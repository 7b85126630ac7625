"""A collection's facts, for `ticnn info` and the collection route."""

from dataclasses import dataclass

from indexer.backends.index import IndexInfo
from indexer.backends.local.schema import FORMAT
from indexer.engine import Engine
from indexer.records import ModelInfo
from indexer.sources import printable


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
    store, index = engine.shop.store, engine.index.info()
    with store.snapshot():
        state, sizes = store.state(), store.sources.sizes()
        sources, models = store.sources.all().values(), store.models.all()
    return Description(
        images=state.images,
        uploads=sizes.get(None, 0),
        sources=[SourceInfo(s.name, printable(s.location), sizes.get(s.id, 0)) for s in sources],
        model=engine.model,
        reindexing_to=[model.name for model in models if model.generation != state.generation],
        index=index,
        device="cuda" if engine.shop.compute.uses_gpu else "cpu",
        format=FORMAT,
        sequence=state.sequence,
        bytes_on_disk=store.database.bytes_on_disk(),
    )
