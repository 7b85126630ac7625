"""Every change that a job makes to images, and its count. A dry run only counts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from indexer.ingest.scan.forecast import Forecast
from indexer.ingest.scan.sections import enclosing
from indexer.ingest.scan.survey import Survey, Whereabouts
from indexer.records import Content, Image, Origin, RemovedImage
from indexer.store.store import Store
from ticnn.types.errors import Conflict, ModelChanged, SourceChanged
from ticnn.types.job_result import JobResult

PARKED = "\0"  # starts a name that no file or upload can have


class Writes:
    """Call its methods inside `transaction`, with images that were read inside it too."""

    def __init__(
        self, store: Store, generation: int, survey: Survey, result: JobResult, forecast: Forecast
    ) -> None:
        self.store = store
        self.survey = survey
        self.result = result
        self.forecast = forecast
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
        if not self._writes:
            if not isinstance(image, RemovedImage) and image.name != name:
                self.forecast.rename(image, name)
        elif (image.name, image.origin) != (name, origin) or image.missing:
            self.store.rename(image, name, origin)
        self.survey.settle(image.id)
        if isinstance(image, RemovedImage):
            self.result.excluded += image.excluded
        elif image.name == name:
            self.result.unchanged += 1
        else:
            self.result.count_move(image.name, name)

    def put(
        self, name: str, content: Content, origin: Origin, image: Image | None, parts: Sequence[str]
    ) -> None:
        """Store a file's content as a new image, or under the id and metadata of `image`.

        `parts` are its later pages or frames, which only a dry run knows by now.
        """
        store = self.store
        is_new = image is None or (isinstance(image, RemovedImage) and not image.excluded)
        if not self._writes and is_new:
            self.forecast.add(name, parts, image)
        if is_new or not isinstance(image, RemovedImage):
            self.result.parts += len(parts)
        if isinstance(image, RemovedImage):
            image = replace(image, name=name, size=content.size, sha256=content.sha256)
            if self._writes and image.excluded:
                store.removals.update(replace(image, origin=origin, pruned_at=None))
                store.removals.set_thumbnail(image.id, content.thumbnail)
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
        elif not isinstance(image, RemovedImage):
            self.forecast.rename(image, None)
        self.survey.settle(image.id)
        if not isinstance(image, RemovedImage):
            self.result.count_removal(image.name)

    def hide(self, image: Image) -> None:
        if self._writes:
            self.store.edits.set_missing(image.id, True)
        self.result.missing += 1

    def displace(self, image: Image, by: Image | None) -> None:
        """Prune an image whose file now holds another picture: a new one, or that of `by`."""
        self.prune(image)
        if not isinstance(image, RemovedImage):
            other = f"the picture that was {by.name}" if by else "another picture"
            self.result.warn(
                image.name,
                f"The file is now {other}. Image {image.id} was removed, "
                "and returns if its own picture does.",
            )

    def _check_premises(self) -> None:
        """Before anything is counted, so that the counts hold only what was committed."""
        if self.store.state().generation != self._generation:
            raise ModelChanged
        sources = self.store.sources.all()
        for record in {section.record for section in self.survey.sections}:
            current = sources.get(record.id)
            if current is None and enclosing(record.location, sources.values()):
                raise SourceChanged(f"The source {record.name} has just joined another. Try again.")
            if current is None or current.location != record.location:
                raise Conflict(f"The source {record.name} was removed or moved during the job.")
