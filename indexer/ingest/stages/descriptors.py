"""The stage that describes images with one model: an additional one, or that of a reindex."""

from collections.abc import Callable, Iterator
from functools import partial

from indexer.ingest.reader import Reader
from indexer.ingest.stages.stage import Stage, StageFactory, Subject
from indexer.records import Embedding, Ids, Image, ModelInfo
from indexer.store.store import Store
from model.encoders.external import runs_anywhere
from model.once import Once
from ticnn.types.errors import ModelChanged
from ticnn.types.job_result import JobResult


class DescriptorStage(Stage[Embedding]):
    uses_model = True
    cluster_from = 200

    def __init__(
        self, model: ModelInfo, reader: Callable[[], Reader], *, use_thumbnails: bool = False
    ) -> None:
        """`reader` is called only if there is work, so an idle model is not opened."""
        self.model = model
        self.title = f"embedding with {model.name}"
        self.product = f"descriptor of {model.name}"
        self.side = model.decode_side
        self._reader = Once(reader)
        self._use_thumbnails = use_thumbnails

    def lacking(self, store: Store, among: Ids | None) -> Ids:
        return store.lacking(self.model, among)

    def compute(self, subject: Subject) -> Iterator[Embedding]:
        reader = self._reader()
        yield from reader.embed([reader.prepare(subject.picture())])

    def save(self, store: Store, made: list[tuple[Image, Embedding]], result: JobResult) -> None:
        model = self.model
        if not store.models.exists(model.generation):
            raise ModelChanged
        for image, embedding in made:
            store.edits.add_descriptor(image, model.generation, *embedding)
        result.embedded[model.name] = result.embedded.get(model.name, 0) + len(made)

    def stored(self, store: Store, ids: Ids) -> dict[int, Embedding]:
        found, descriptors = store.descriptors(self.model).fetch(ids)
        patches = store.patches(self.model).fetch(ids)
        return {
            image_id: Embedding(descriptor, patches.get(image_id))
            for image_id, descriptor in zip(found.tolist(), descriptors, strict=True)
        }

    def takes_thumbnail(self, store: Store, image: Image) -> bool:
        return self._use_thumbnails

    def for_workers(self, store: Store) -> StageFactory | None:
        model = self.model
        if not runs_anywhere(model.architecture):
            return None
        reader = self._reader().for_workers(store, model)
        return lambda *worker: DescriptorStage(model, partial(reader, *worker))
