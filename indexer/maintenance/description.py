"""A collection's facts, for `ticnn info` and the collection route."""

from dataclasses import dataclass, field

from indexer.backends.index import Index, IndexInfo
from indexer.records import ModelInfo
from indexer.sources import printable
from indexer.store.format import FORMAT
from indexer.store.store import Store
from model.encoders.external import siglip
from model.runtime import Compute
from ticnn.types.errors import Problem


@dataclass(frozen=True)
class SourceInfo:
    name: str
    location: str
    images: int
    excluded: int = 0  # files that scans pass over


@dataclass(frozen=True)
class LocalFeatureInfo:
    wanted: bool  # whether jobs and uploads make them
    images: int  # that have them


@dataclass(frozen=True)
class ModelState:
    name: str
    architecture: str
    dimensions: int
    fingerprint: str
    default: bool
    text: bool  # whether it searches by words
    images: int  # that it has described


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
    local_features: LocalFeatureInfo = LocalFeatureInfo(wanted=False, images=0)
    models: list[ModelState] = field(default_factory=list)  # the default one first
    light: bool = False  # whether it leaves out the models that must be downloaded
    offered_model: str | None = None  # one that it lacks, and that would improve its searches
    watch_problems: list[Problem] = field(default_factory=list)  # sources that are not followed
    missing: int = 0  # images whose files are gone


def list_sources(store: Store) -> list[SourceInfo]:
    with store.snapshot():
        sizes = store.sources.sizes()
        excluded = store.removals.excluded_by_source()
        return [
            SourceInfo(
                source.name,
                printable(source.location),
                sizes.get(source.id, 0),
                excluded.get(source.id, 0),
            )
            for source in store.sources.all().values()
        ]


def list_models(store: Store) -> list[ModelState]:
    def state_of(model: ModelInfo, is_default: bool) -> ModelState:
        return ModelState(
            name=model.name,
            architecture=model.architecture,
            dimensions=model.dimensions,
            fingerprint=model.fingerprint,
            default=is_default,
            text=model.reads_text,
            images=store.state().images if is_default else store.descriptors(model).count(),
        )

    with store.snapshot():
        default, *others = store.models.searchable()
        return [state_of(default, True), *(state_of(model, False) for model in others)]


def describe_collection(
    store: Store, index: Index, compute: Compute, *, light: bool
) -> Description:
    index_info = index.info()
    with store.snapshot():
        state = store.state()
        sources = list_sources(store)
        models = list_models(store)
        searchable = store.models.searchable()
        unfinished = [model.name for model in store.models.all() if model not in searchable]
        features = LocalFeatureInfo(store.keypoints.wanted(), store.images.count_with_keypoints())
    is_offered = not light and not any(model.has_patches for model in searchable)
    return Description(
        images=state.images,
        uploads=state.images - sum(source.images for source in sources),
        sources=sources,
        model=index.table.model,
        reindexing_to=unfinished,
        index=index_info,
        device="cuda" if compute.uses_gpu else "cpu",
        format=FORMAT,
        sequence=state.sequence,
        bytes_on_disk=store.database.bytes_on_disk(),
        local_features=features,
        models=models,
        light=light,
        offered_model=siglip.NAME if is_offered else None,
        watch_problems=store.watch_problems.all(),
        missing=len(store.images.missing()),
    )
