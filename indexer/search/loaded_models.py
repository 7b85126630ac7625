"""The parts that each model of a collection needs, made at its first use.

Any process may add, switch or remove a model at any time, so the store is asked for every search.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from indexer.backends.index import Index
from indexer.records import ModelInfo
from indexer.search.coverage import Coverage
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.neighbours import Neighbours
from indexer.search.query_builder import QueryBuilder
from indexer.search.searcher import Searcher
from indexer.search.votes.loader import LocalIndexLoader
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.catalogue import DEFAULT, OWN_NAMES
from model.checkpoint import Checkpoint
from model.encoders.external import IMPORTED, runs_anywhere
from model.external import python_object
from ticnn.types.errors import InvalidInput, ModelChanged

Result = TypeVar("Result")


@dataclass(frozen=True)
class ModelParts:
    """None of them loads weights or an index before it needs them."""

    model: ModelInfo
    extractor: DescriptorExtractor
    index: Index
    queries: QueryBuilder
    searcher: Searcher
    coverage: Coverage


class LoadedModels:
    def __init__(
        self,
        store: Store,
        originals: Originals,
        local: LocalIndexLoader,
        new_extractor: Callable[[ModelInfo, Callable[[], Checkpoint]], DescriptorExtractor],
        new_index: Callable[[ModelInfo], Index],
    ) -> None:
        self._store = store
        self._originals = originals
        self._local = local
        self._new_extractor = new_extractor
        self._new_index = new_index
        self._building = threading.Lock()
        self._parts: dict[ModelInfo, ModelParts] = {}
        self._objects: dict[str, Checkpoint] = {}  # a program's own encoders, by fingerprint

    def models(self) -> list[ModelInfo]:
        """The default one first."""
        models = self._store.models.searchable()
        for gone in set(self._parts).difference(models):
            self._parts.pop(gone, None)
        return models

    def find(self, name: str | None) -> ModelInfo | None:
        models = self.models()
        if name is None or name == DEFAULT:
            return models[0]
        by_name = {model.name: model for model in models}
        return by_name.get(name) or by_name.get(OWN_NAMES.get(name, name))

    def named(self, name: str | None) -> ModelInfo:
        """None stands for the default model."""
        model = self.find(name)
        if model is None:
            names = ", ".join(each.name for each in self.models())
            raise InvalidInput(
                f"The collection has no model {name!r}. Choose from: {names}. "
                "`ticnn models add NAME` adds one."
            )
        return model

    def for_text(self, name: str | None) -> ModelInfo:
        """The named model, or else the first that reads text."""
        candidates = self.models() if name is None else [self.named(name)]
        model = next((each for each in candidates if each.reads_text), None)
        if model is None:
            lack = f"{name} does not read text" if name else "No model of the collection reads text"
            raise InvalidInput(f"{lack}. `ticnn models add siglip2` adds one that does.")
        return model

    def run(self, action: Callable[[ModelParts], Result], name: str | None = None) -> Result:
        """If the models change meanwhile, the action is repeated with the new ones."""
        try:
            return action(self.parts(self.named(name)))
        except ModelChanged:
            return action(self.parts(self.named(name)))

    def parts(self, model: ModelInfo) -> ModelParts:
        with self._building:
            parts = self._parts.get(model) or self._build(model)
            self._parts[model] = parts
            return parts

    def additional_in_use(self) -> list[ModelParts]:
        """Of the additional models that this process has used."""
        return list(filter(None, map(self._parts.get, self.models()[1:])))

    def additional_that_run(self) -> list[ModelInfo]:
        """The additional models that this process can embed with."""
        return list(filter(self._runs, self.models()[1:]))

    def checkpoint(self, model: ModelInfo) -> Checkpoint:
        given = self._objects.get(model.fingerprint)
        return given or self._store.models.checkpoint(model.generation)

    def admit(self, checkpoint: Checkpoint) -> None:
        """Remember the Python object in a checkpoint, which the store cannot keep."""
        if checkpoint.external is None or checkpoint.external.instance is None:
            return
        for model in self._store.models.all():
            if model.fingerprint == checkpoint.fingerprint and model.architecture != IMPORTED:
                stored = self._store.models.checkpoint(model.generation)
                python_object.check_unchanged(stored, checkpoint)
                self._parts.pop(model, None)  # which were made without it
        self._objects[checkpoint.fingerprint] = checkpoint

    def _runs(self, model: ModelInfo) -> bool:
        return runs_anywhere(model.architecture) or model.fingerprint in self._objects

    def _build(self, model: ModelInfo) -> ModelParts:
        store = self._store
        extractor = self._new_extractor(model, partial(self.checkpoint, model))
        index = self._new_index(model)
        others = partial(self._others, model)
        return ModelParts(
            model=model,
            extractor=extractor,
            index=index,
            queries=QueryBuilder(store, self._originals, extractor, embeds=self._runs(model)),
            searcher=Searcher(store, index, self._local, extractor.timer, others),
            coverage=Coverage(store, model),
        )

    def _others(self, leading: ModelInfo) -> list[tuple[QueryBuilder, Neighbours]]:
        others = [self.parts(model) for model in self.models() if model != leading]
        return [(parts.queries, parts.searcher.neighbours) for parts in others]
