"""The part of running stages that needs no store: originals in, outcomes out."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from indexer.execution.threads import chunks_by_bytes, in_parallel, thread_count
from indexer.ingest.stages.stage import SharedDecoder, Stage, Subject
from indexer.records import Image
from indexer.sources.rereading import Original, size_of
from model.imaging import Decoder
from model.runtime.blas import single_threaded
from ticnn.types.errors import BadImage, ModelChanged, ModelError, NotFound, TicnnError, TooLarge
from ticnn.types.limits import Limits

CHUNK_IMAGES = 4
STAGE_FAULTS = (ModelError, ModelChanged)  # which end a stage, and are not about one image


@dataclass(frozen=True)
class Outcome:
    """What one stage made of one image."""

    stage: int  # its position among the worker's
    image: Image
    made: list[Any] = field(default_factory=list, repr=False)
    error: TicnnError | None = None  # if something was made all the same, it is from the thumbnail
    is_last: bool = True


@dataclass(frozen=True)
class Worker:
    stages: Sequence[Stage[Any]]
    decoder: Decoder
    limits: Limits
    threads: int = field(default_factory=thread_count)
    stand_in: Callable[[Stage[Any], Image], bytes | None] = lambda *_: None  # a thumbnail

    def outcomes(self, originals: Iterable[Original]) -> Generator[Outcome, None, None]:
        if any(stage.streams for stage in self.stages):  # it uses the threads itself
            for original in originals:
                yield from self._of_image(original)
            return
        batches = chunks_by_bytes(originals, CHUNK_IMAGES, size_of, self.threads)
        results = in_parallel(self._of_chunk, batches, self.threads, size=_total_size)
        with single_threaded(), closing(results):
            for outcomes in results:
                yield from outcomes

    def _of_chunk(self, originals: list[Original]) -> list[Outcome]:
        return [outcome for original in originals for outcome in self._of_image(original)]

    def _of_image(self, original: Original) -> Iterator[Outcome]:
        image = original.image
        try:
            file = original.load()
            if isinstance(file, bytes):
                self.limits.check_file_size(len(file))
        except (NotFound, TooLarge) as error:
            yield from (self._failed(number, image, error) for number in range(len(self.stages)))
            return
        subject = Subject(image, file, self._shared_decoder())
        for number, stage in enumerate(self.stages):
            try:
                yield from _computed(number, stage, subject)
            except (BadImage, TooLarge, OSError) as error:
                unreadable = BadImage(f"{image.name} cannot be read any more. {error}")
                yield self._failed(number, image, unreadable)

    def _failed(self, number: int, image: Image, error: TicnnError) -> Outcome:
        stage = self.stages[number]
        thumbnail = self.stand_in(stage, image)
        if thumbnail is None:
            return Outcome(number, image, error=error)
        subject = Subject(replace(image, part=""), thumbnail, self._shared_decoder())
        (outcome,) = _computed(number, stage, subject)
        return replace(outcome, image=image, error=outcome.error or error)

    def _shared_decoder(self) -> SharedDecoder:
        return SharedDecoder(self.decoder, max(stage.side for stage in self.stages))


def _computed(number: int, stage: Stage[Any], subject: Subject) -> Iterator[Outcome]:
    made = []
    try:
        for each in stage.compute(subject):
            made += [] if each is None else [each]
            if stage.streams:
                yield Outcome(number, subject.image, made, is_last=False)
                made = []
    except STAGE_FAULTS as error:
        yield Outcome(number, subject.image, error=error)
    else:
        yield Outcome(number, subject.image, made)


def _total_size(originals: list[Original]) -> int:
    return sum(map(size_of, originals))
