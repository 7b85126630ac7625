"""A collection's facts, for `ticnn info` and the collection route."""

from indexer.backends.index import Index
from indexer.records import ModelInfo
from indexer.sources import printable
from indexer.store.format import FORMAT
from indexer.store.store import Store
from model.external import siglip
from model.runtime import Compute
from ticnn.types.description import Description, LocalFeatureInfo, ModelState, SourceInfo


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
        model=index.table.model.facts(),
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
