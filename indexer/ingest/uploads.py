"""Adding one picture whose bytes the collection keeps."""

import hashlib
from dataclasses import dataclass

from indexer.ingest.reader import Reader, content_of, embedded
from indexer.records import Image
from indexer.search.descriptors import DescriptorExtractor
from indexer.store.store import Store
from ticnn.types.errors import Conflict
from ticnn.types.metadata import Metadata, check_metadata, check_name


@dataclass(frozen=True)
class Added:
    image: Image
    outcome: str  # "created", "replaced" or "unchanged"
    warning: str | None = None


def store_upload(
    store: Store,
    extractor: DescriptorExtractor,
    data: bytes,
    name: str | None,
    metadata: Metadata | None,
    *,
    replace: bool,
) -> Added:
    sha256 = hashlib.sha256(data).hexdigest()
    name = f"upload-{sha256[:16]}" if name is None else check_name(name)
    if metadata is not None:
        metadata = check_metadata(metadata, extractor.limits.max_metadata_bytes)

    def is_repeat(existing: Image) -> bool:
        """True if nothing is to change. It raises if the name is taken."""
        if existing.part:
            raise Conflict(f"{name!r} is a page or frame of another file. Choose another name.")
        if existing.sha256 == sha256:
            return not replace or metadata in (None, existing.metadata)
        if not replace:
            raise Conflict(
                f"Image {existing.id} has the name {name!r} and other content. "
                "Choose another name, or set replace=true."
            )
        return False

    picture, pixels = extractor.decode(data)  # a repeat gets the same warning as the first time
    existing = store.images.named_in_any_form(name)
    if existing and is_repeat(existing):
        return Added(existing, "unchanged", picture.warning)
    with extractor.timer("embed"):
        (embedding,) = Reader.of(extractor).embed([pixels], bulk=False)
    content = embedded(content_of(data, sha256, picture), embedding)
    with extractor.timer("store"), store.transaction():
        # Again, now that nobody else can write.
        existing = store.images.named_in_any_form(name)
        if existing and is_repeat(existing):
            return Added(existing, "unchanged", picture.warning)
        if existing and existing.sha256 == sha256:
            image_id = existing.id
        else:
            stored_name = existing.name if existing else name
            image_id = store.edits.put(stored_name, content, data, extractor.model.generation)
        if metadata is not None:
            store.edits.set_metadata(image_id, metadata)
        image = store.images.get(image_id)
        return Added(image, "replaced" if existing else "created", picture.warning)
