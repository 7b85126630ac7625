"""The job's stage that embeds the later pages and frames of files."""

from collections.abc import Callable, Container, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial

from indexer.execution.threads import chunks, in_parallel
from indexer.ingest.reading import Reader, content_of, embed
from indexer.records import Content, Ids, Image, RemovedImage
from indexer.sources.originals import Originals
from indexer.sources.rereading import Original
from indexer.store.store import Store
from model.runtime import Compute
from ticnn.types.errors import BadImage, NotFound, TooLarge
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Progress, Reporter

STAGE = "pages and frames"
CHUNK_PARTS = 8
FEW_FILES = 20  # up to this many are done sooner than a cluster's actors start


@dataclass
class PartsRead:
    """Some of a file's later parts, by their fragments."""

    contents: dict[str, Content] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # "" stands for the rest of the file
    is_last: bool = False

    @property
    def has_news(self) -> bool:
        return bool(self.contents or self.errors or self.is_last)


Deliveries = Generator[tuple[Image, PartsRead], None, None]


def read_parts(
    reader: Reader, data: bytes, sha256: str, known: Container[str] = ()
) -> Iterator[PartsRead]:
    """Those that are not `known`. While a video is listed, empty results come now and then."""
    last = PartsRead(is_last=True)
    wanted = []
    try:
        for part in reader.decoder.later_parts(data):
            if part not in known:
                wanted.append(part)
            yield PartsRead()
    except (BadImage, TooLarge) as error:
        last.errors[""] = str(error)
    work = partial(_read_chunk, reader, data, sha256)
    yield from in_parallel(work, chunks(wanted, CHUNK_PARTS), reader.threads)
    yield last


def _read_chunk(reader: Reader, data: bytes, sha256: str, parts: list[str]) -> PartsRead:
    read = PartsRead()
    unfinished = {}
    pixels = []
    for part in parts:
        try:
            picture = replace(reader.decoder.decode(data, reader.side, part=part), has_parts=False)
            prepared = reader.embedder.prepare(picture, reader.side)
            unfinished[part] = content_of(data, sha256, picture)
            pixels.append(prepared)
        except (BadImage, TooLarge) as error:
            read.errors[part] = str(error)
    if not pixels:
        return read
    descriptors = embed(reader.embedder, pixels)
    for (part, with_descriptor), descriptor in zip(unfinished.items(), descriptors, strict=True):
        read.contents[part] = with_descriptor(descriptor)
    return read


def parts_of_originals(
    reader: Reader,
    originals: Iterable[Original],
    known: Callable[[Image], Container[str]] = lambda _: (),
) -> Deliveries:
    """A file that is out of reach or has changed is left for the scan that finds it."""
    for original in originals:
        image = original.image
        try:
            data = original.read()
        except NotFound:
            continue
        for read in read_parts(reader, data, image.sha256, known(image)):
            yield image, read


class PartsStage:
    """It commits as it goes. A file with a part that failed is tried again by the next scan."""

    def __init__(
        self,
        store: Store,
        originals: Originals,
        reader: Reader,
        generation: int,
        result: JobResult,
        report: Reporter,
    ) -> None:
        self._store = store
        self._originals = originals
        self._reader = reader
        self._generation = generation
        self._result = result
        self._report = report
        self._failed: set[int] = set()
        self._finished: set[int] = set()

    def run(self, ids: Ids) -> None:
        left = ids[[image_id not in self._finished for image_id in ids.tolist()]]
        with closing(self._originals.each(left)) as originals:
            self._save(parts_of_originals(self._reader, originals, self._settled), len(ids))

    def run_on_cluster(self, ids: Ids, address: str, compute: Compute) -> None:
        """Uploads, and what the workers cannot read, are left for `run`."""
        groups = self._originals.by_source(ids).items()
        by_source = {source: group for source, group in groups if source is not None}
        if sum(map(len, by_source.values())) > FEW_FILES:
            from indexer.ingest.ray.parts import PartsSetup, parts_on_cluster

            checkpoint = self._store.models.checkpoint(self._generation).to_bytes()
            setup = PartsSetup(checkpoint, compute, self._reader.limits)
            self._save(parts_on_cluster(address, self._originals, by_source, setup), len(ids))

    def _settled(self, parent: Image) -> set[str]:
        parts = self._store.parts.of(parent.id)
        return {part for part, image in parts.items() if _is_settled(image, parent)}

    def _save(self, deliveries: Deliveries, total: int) -> None:
        with closing(deliveries):
            for image, read in deliveries:
                if read.has_news:
                    self._commit(image, read)
                self._report(Progress(STAGE, len(self._finished), total))

    def _commit(self, image: Image, read: PartsRead) -> None:
        store = self._store
        with store.transaction():
            parent = store.images.many([image.id]).get(image.id)
            if parent is None or parent.sha256 != image.sha256:  # it has changed meanwhile
                return
            errors = dict(read.errors)
            for part, content in read.contents.items():
                former = store.parts.one(parent.id, part)
                holder = store.images.named(f"{parent.name}#{part}")
                if holder and holder.parent_id != parent.id:
                    errors[part] = "An upload has this name. Delete it."
                elif former is None or not _is_settled(former, parent):
                    store.parts.put(parent, part, content, former, self._generation)
                    self._result.parts += 1
            for part, reason in errors.items():
                self._result.fail(f"{parent.name}#{part}" if part else parent.name, reason)
                self._failed.add(parent.id)
            if read.is_last:
                self._finish(parent)

    def _finish(self, parent: Image) -> None:
        store = self._store
        for image in store.images.parts_of(parent.id):
            if image.sha256 != parent.sha256:  # the file's earlier bytes had this part
                store.removals.prune(image)
        if parent.id not in self._failed or parent.origin is None:
            store.parts.set_pending(parent.id, None)
        self._finished.add(parent.id)


def _is_settled(part: Image, parent: Image) -> bool:
    return part.excluded if isinstance(part, RemovedImage) else part.sha256 == parent.sha256
