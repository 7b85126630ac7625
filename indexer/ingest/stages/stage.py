"""What a stage is: something that is computed from each stored image's file, and then stored.

A runner does the rest: it reads and decodes each file once for all the stages that are due,
spreads the work over threads or a cluster, commits as it goes, and keeps track of failures.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from indexer.records import Ids, Image
from indexer.sources.base import FileData
from indexer.store.store import Store
from model.imaging import Box, Decoder, Picture
from model.runtime import Compute
from ticnn.types.job_result import JobResult

Made = TypeVar("Made")
StageFactory = Callable[[Compute, int], "Stage[Any]"]  # from a worker's device and its threads


class SharedDecoder(Decoder):
    """Decodes one picture once, at the largest side that any of its stages has declared."""

    def __init__(self, decoder: Decoder, side: int) -> None:
        self._decoder = decoder
        self._side = side
        self._picture: Picture | None = None

    def decode(
        self, data: FileData, side: int | None = None, box: Box | None = None, *, part: str = ""
    ) -> Picture:
        if side is None or side > self._side or box is not None:
            return self._decoder.decode(data, side, box, part=part)
        self._picture = self._picture or self._decoder.decode(data, self._side, part=part)
        return self._picture


@dataclass(frozen=True)
class Subject:
    """A stored image, with its file."""

    image: Image
    file: FileData
    decoder: SharedDecoder

    def picture(self) -> Picture:
        return self.decoder.decode(self.file, 1, part=self.image.part)


class Stage(ABC, Generic[Made]):
    title: str  # for reports of progress
    product: str  # what an image has afterwards, for warnings
    side = 1  # pixels to which decoding may reduce the picture
    uses_model = False  # whether a cluster gives it GPUs
    streams = False  # whether one file takes so long that each result is committed as it comes
    cluster_from = 1000  # up to this many images are done sooner than a cluster's actors start

    @abstractmethod
    def lacking(self, store: Store, among: Ids | None) -> Ids:
        """The images that need this stage, ascending. `among` is None for all images."""

    @abstractmethod
    def compute(self, subject: Subject) -> Iterator[Made | None]:
        """Runs in a worker, without the store. A long wait may yield None, to allow a stop."""

    @abstractmethod
    def save(self, store: Store, made: list[tuple[Image, Made]], result: JobResult) -> None:
        """Runs in a transaction, and only for images that have not changed meanwhile."""

    def stored(self, store: Store, ids: Ids) -> dict[int, Made]:
        """What these images have already. Identical files then get it without being read."""
        return {}

    def takes_thumbnail(self, store: Store, image: Image) -> bool:
        """Whether the thumbnail may stand in for an original that cannot be read."""
        return False

    def for_workers(self, store: Store) -> StageFactory | None:
        """How a cluster's worker gets this stage. None keeps it in this process."""
        return lambda _compute, _threads: self
