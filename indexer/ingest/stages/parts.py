"""The stage that embeds the later pages and frames of files."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from indexer.execution.threads import chunks, in_parallel
from indexer.ingest.reader import Reader, content_of, embedded
from indexer.ingest.stages.revision import Revision
from indexer.ingest.stages.stage import Stage, StageFactory, Subject
from indexer.records import Content, Ids, Image, ModelInfo
from indexer.sources.base import FileData
from indexer.store.images import Pending
from indexer.store.store import Store
from ticnn.types.errors import BadImage, TooLarge
from ticnn.types.job_result import JobResult

CHUNK_PARTS = 8


@dataclass
class PartsRead:
    """Some of a file's later parts, by their fragments."""

    contents: dict[str, Content] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # "" stands for the rest of the file
    is_last: bool = False


def read_parts(
    reader: Reader, file: FileData, sha256: str, known: Container[str] = ()
) -> Iterator[PartsRead | None]:
    """Those that are not `known`. Listing a video takes long, so that yields None now and then."""
    last = PartsRead(is_last=True)
    wanted = []
    try:
        for part in reader.decoder.later_parts(file):
            if part not in known:
                wanted.append(part)
            yield None
    except (BadImage, TooLarge) as error:
        last.errors[""] = str(error)
    work = partial(_read_chunk, reader, file, sha256)
    yield from in_parallel(work, chunks(wanted, CHUNK_PARTS), reader.threads)
    yield last


def _read_chunk(reader: Reader, file: FileData, sha256: str, parts: list[str]) -> PartsRead:
    read = PartsRead()
    pixels = []
    for part in parts:
        try:
            picture = replace(reader.decoder.decode(file, reader.side, part=part), has_parts=False)
            prepared = reader.prepare(picture)
            read.contents[part] = content_of(file, sha256, picture)
            pixels.append(prepared)
        except (BadImage, TooLarge) as error:
            read.errors[part] = str(error)
    for part, embedding in zip(read.contents, reader.embed(pixels), strict=True):
        read.contents[part] = embedded(read.contents[part], embedding)
    return read


class PartStage(Stage[PartsRead]):
    """A file with a part that failed stays pending, so the next scan tries it again."""

    title = "pages and frames"
    product = "later pages or frames"
    uses_model = True
    streams = True
    cluster_from = 20

    def __init__(
        self,
        model: ModelInfo,
        reader: Reader,
        covers: Callable[[str], bool] = lambda _: True,
        settled: Callable[[Image], Container[str]] = lambda _: (),
    ) -> None:
        """`covers` picks files by name. `settled` gives a file's parts that need no work."""
        self._model = model
        self._reader = reader
        self._covers = covers
        self._settled = settled
        self._revisions: dict[tuple[int, str], Revision] = {}  # of the files under way
        self._failed: set[int] = set()

    def lacking(self, store: Store, among: Ids | None) -> Ids:
        return store.parts.pending(Pending.PARTS, among, self._covers)

    def compute(self, subject: Subject) -> Iterator[PartsRead | None]:
        image = subject.image
        return read_parts(self._reader, subject.file, image.sha256, self._settled(image))

    def save(self, store: Store, made: list[tuple[Image, PartsRead]], result: JobResult) -> None:
        for file, read in made:
            key = file.id, file.sha256
            revision = self._revisions.get(key) or Revision(store, file, self._model.generation)
            self._revisions[key] = revision
            errors = dict(read.errors)
            for part, content in read.contents.items():
                holder = store.images.named(f"{file.name}#{part}")
                if holder and holder.parent_id != file.id:
                    errors[part] = "An upload has this name. Delete it."
                else:
                    result.parts += revision.add(file, part, content)
            for part, reason in errors.items():
                result.fail(f"{file.name}#{part}" if part else file.name, reason)
                self._failed.add(file.id)
            if read.is_last:
                result.parts += self._revisions.pop(key).finish(file)
                if file.id not in self._failed or file.origin is None:
                    store.parts.set_pending(file.id, None)

    def for_workers(self, store: Store) -> StageFactory:
        model = self._model
        reader = self._reader.for_workers(store, model)
        return lambda *worker: PartStage(model, reader(*worker))
