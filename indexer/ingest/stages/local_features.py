"""The stage that makes the keypoints with which a rerank verifies an image."""

from collections.abc import Iterator

from indexer.ingest.stages.stage import Stage, Subject
from indexer.records import Ids, Image
from indexer.store.store import Store
from model.features import stored
from ticnn.types.job_result import JobResult


class LocalFeatureStage(Stage[bytes]):
    title = "local features"
    product = "local features"
    side = stored.DECODE_SIDE

    def lacking(self, store: Store, among: Ids | None) -> Ids:
        return store.keypoints.missing(among)

    def compute(self, subject: Subject) -> Iterator[bytes]:
        yield stored.stored_features(subject.decoder, subject.file, subject.image.part)

    def save(self, store: Store, made: list[tuple[Image, bytes]], result: JobResult) -> None:
        store.keypoints.add(made)

    def stored(self, store: Store, ids: Ids) -> dict[int, bytes]:
        return store.keypoints.fetch(ids)

    def takes_thumbnail(self, store: Store, image: Image) -> bool:
        """It had features in format 1, so its owner may have put the file away."""
        return store.images.blob("local_features", image.id) is not None
