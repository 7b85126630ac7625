"""Every change that a job makes to images, and its count. A dry run only counts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from indexer.ingest.scopes import enclosing
from indexer.ingest.survey import JobSurvey, Whereabouts
from indexer.records import Content, Image, Origin, RemovedImage
from indexer.store.store import Store
from ticnn.types.errors import Conflict, ModelChanged, SourceChanged
from ticnn.types.job_result import JobResult

PARKED = "\0"  # starts a name that no file or upload can have


class JobWrites:
    """Call its methods inside `transaction`, with images that were read inside it too."""

    def __init__(self, store: Store, generation: int, survey: JobSurvey, result: JobResult) -> None:
        self.store = store
        self.survey = survey
        self.result = result
        self._generation = generation
        self._writes = not result.dry_run

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.store.transaction() if self._writes else self.store.snapshot():
            if self._writes:
                self._check_premises()
            yield

    def holder(self, name: str) -> Image | None:
        image = self.store.holder(name)
        if image and not self._writes:
            unmatched = self.survey.unmatched(image.id)
            if unmatched and unmatched.state is Whereabouts.SETTLED:
                return None  # a real run would have moved or pruned it by now
        return image

    def park(self, image: Image) -> None:
        """Free an image's name until `relocate` gives it another, in the same transaction."""
        if self._writes and image.origin:
            self.store.rename(image, f"{PARKED}{image.id}", image.origin)

    def relocate(self, image: Image, name: str, origin: Origin) -> None:
        """The image's bytes are in this file. The name must be free, or its own."""
        if self._writes and (image.name, image.origin) != (name, origin):
            self.store.rename(image, name, origin)
        self.survey.settle(image.id)
        if isinstance(image, RemovedImage):
            self.result.excluded += image.excluded
        elif image.name == name:
            self.result.unchanged += 1
        else:
            self.result.count_move(image.name, name)

    def put(self, name: str, content: Content, origin: Origin, image: Image | None) -> None:
        """Store a file's content as a new image, or under the id and metadata of `image`."""
        store = self.store
        if isinstance(image, RemovedImage):
            image = replace(image, name=name, size=content.size, sha256=content.sha256)
            if self._writes and image.excluded:
                store.removals.update(replace(image, origin=origin, pruned_at=None))
            elif self._writes:
                store.edits.put_back(image, content, origin, self._generation)
            self.result.excluded += image.excluded
            self.result.added += not image.excluded
            self.result.restored += not image.excluded
        else:
            if self._writes:
                store.edits.put(name, content, origin, self._generation)
            self.result.added += image is None
            self.result.updated += image is not None
        if image:
            self.survey.settle(image.id)

    def prune(self, image: Image) -> None:
        if self._writes:
            self.store.removals.prune(image)
        self.survey.settle(image.id)
        if not isinstance(image, RemovedImage):
            self.result.count_removal(image.name)

    def displace(self, image: Image, by: Image) -> None:
        """Prune an image whose file has been overwritten with another image's."""
        self.prune(image)
        if not isinstance(image, RemovedImage):
            self.result.warn(
                image.name,
                f"The file is now the picture that was {by.name}. Image {image.id} was removed, "
                "and returns if its own picture does.",
            )

    def _check_premises(self) -> None:
        """Before anything is counted, so that the counts hold only what was committed."""
        if self.store.state().generation != self._generation:
            raise ModelChanged
        sources = self.store.sources.all()
        for record in {scope.record for scope in self.survey.scopes}:
            current = sources.get(record.id)
            if current is None and enclosing(record.location, sources.values()):
                raise SourceChanged(f"The source {record.name} has just joined another. Try again.")
            if current is None or current.location != record.location:
                raise Conflict(f"The source {record.name} was removed or moved during the job.")
