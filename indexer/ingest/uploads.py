"""Adding one picture whose bytes the collection keeps."""

import hashlib
from dataclasses import dataclass

from indexer.engine import Engine
from indexer.errors import Conflict
from indexer.ingest.reading import content_of
from indexer.metadata.values import Metadata, check_metadata, check_name
from indexer.records import Image
from indexer.search.local.blas import single_threaded
from model.imaging import Decoder


@dataclass(frozen=True)
class Added:
    image: Image
    outcome: str  # "created", "replaced" or "unchanged"
    warning: str | None = None


def add_upload(
    engine: Engine, data: bytes, name: str | None, metadata: Metadata | None, replace: bool
) -> Added:
    store = engine.shop.store
    sha256 = hashlib.sha256(data).hexdigest()
    name = f"upload-{sha256[:16]}" if name is None else check_name(name)
    if metadata is not None:
        metadata = check_metadata(metadata, engine.shop.limits.max_metadata_bytes)

    def is_repeat(existing: Image) -> bool:
        """True if nothing is to change. It raises if the name is taken."""
        if existing.sha256 == sha256:
            return not replace or metadata in (None, existing.metadata)
        if not replace:
            raise Conflict(
                f"Image {existing.id} has the name {name!r} and other content. "
                "Choose another name, or set replace=true."
            )
        return False

    picture, pixels = engine.decode(data)  # a repeat gets the same warning as the first time
    existing = store.images.named(name)
    if existing and is_repeat(existing):
        return Added(existing, "unchanged", picture.warning)
    content = content_of(data, sha256, picture)(engine.embed(pixels))
    features = _local_features(engine.shop.decoder, data) if store.keypoints.wanted() else None
    with engine.shop.stages("store"), store.transaction():
        # Again, now that nobody else can write.
        existing = store.images.named(name)
        if existing and is_repeat(existing):
            return Added(existing, "unchanged", picture.warning)
        if existing and existing.sha256 == sha256:
            image_id = existing.id
        else:
            image_id = store.edits.put(name, content, data, engine.model.generation)
        if metadata is not None:
            store.edits.set_metadata(image_id, metadata)
        image = store.images.get(image_id)
        if features is not None:
            store.keypoints.add([(image, features)])
        return Added(image, "replaced" if existing else "created", picture.warning)


def _local_features(decoder: Decoder, data: bytes) -> bytes:
    from indexer.search.local.stored import stored_features  # loads OpenCV

    with single_threaded():
        return stored_features(decoder, data)
