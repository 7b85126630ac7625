"""Adding, editing and removing images."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ticnn.arguments import (
    Filters,
    ImageOrId,
    Names,
    Sources,
    expanded,
    id_of,
    ids_of,
    name_list,
    native_metadata,
    source_list,
)
from ticnn.collection.base import Base, filter_of
from ticnn.keywords import job_options, lists_options
from ticnn.pictures import Picture, upload_name
from ticnn.types.errors import NotFound, Outdated
from ticnn.types.filters import Filter
from ticnn.types.images import ChangedNames, Image, Upload
from ticnn.types.job_options import JobOptions
from ticnn.types.job_parameters import JOB_PARAMETERS
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import composed
from ticnn.types.progress import Reporter, silent
from ticnn.warning import joined


class Changing(Base):
    @lists_options(JOB_PARAMETERS)
    def index(
        self, sources: Sources | None = None, *, progress: Reporter | None = None, **options: Any
    ) -> JobResult:
        """Bring the collection up to date with a folder, an archive or a picture, or several.

        Without `sources` it rescans all that it knows. The files stay where they are. One that
        cannot be read is listed in the result's `failed`, and raises nothing.
        """
        paths = None if sources is None else list(map(expanded, source_list(sources)))
        return self._run_job(paths, job_options(options), progress or silent)

    def add(
        self,
        picture: Picture,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        replace: bool = False,
    ) -> Image:
        """Store a picture in the collection itself. It is searchable when this returns.

        The name defaults to the file's. If another picture has it, this raises `Conflict`, unless
        `replace` is set, which keeps the id.
        """
        return self.upload(picture, name, metadata, replace=replace).image

    def upload(
        self,
        picture: Picture,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        replace: bool = False,
    ) -> Upload:
        """As `add`, but it also says whether the `image` `is_new`, and gives any `warning`."""
        data = self._bytes(picture)
        added = self._engine.add(
            data,
            upload_name(name, picture, data),
            None if metadata is None else native_metadata(metadata),
            replace=bool(replace),
        )
        is_new = added.outcome == "created"
        return Upload(self._image(added.image), is_new, self._warn([added.warning]))

    def update_metadata(
        self, image: ImageOrId, changes: Mapping[str, Any], *, version: str | None = None
    ) -> Image:
        """Merge `changes` into an image's metadata. A None removes its field.

        Given the image's `version`, it raises `Outdated` if the image has changed since.
        """
        image_id = id_of(image)
        with self._engine.transaction():
            if version not in (None, self._image(self._engine.get(image_id)).version):
                raise Outdated(f"Image {image_id} has changed meanwhile. Fetch it again.")
            return self._image(self._engine.update_metadata(image_id, native_metadata(changes)))

    def delete(self, image: ImageOrId, *, exclude: bool = False) -> None:
        """Remove one image. Its file stays, so a rescan brings it back unless `exclude` is set."""
        self._engine.delete(id_of(image), exclude=bool(exclude))

    def remove(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        ids: Iterable[ImageOrId] | None = None,
        dry_run: bool = False,
    ) -> ChangedNames:
        """Remove the images that meet all that is given, and return their names.

        Later scans leave their files out, until `restore`. With `dry_run` nothing changes.
        """
        keep = filter_of(prefix, contains, filter)
        wanted = None if names is None else name_list(names)
        removed = ChangedNames(warning=joined(self._engine.filter_warnings(keep, found=False)))
        for each in _per_name(keep, wanted if ids is None else self._names_of(ids, wanted)):
            removed += self._engine.remove(each, dry_run=bool(dry_run))
        removed.unmatched = _unmatched(wanted, removed)
        self._warn(removed._notes())
        return removed

    def restore(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        dry_run: bool = False,
        progress: Reporter | None = None,
    ) -> ChangedNames:
        """Bring removed images back with their ids and metadata, and return their names.

        Without arguments it restores all. With `dry_run` nothing changes.
        """
        wanted = None if names is None else name_list(names)
        restored = ChangedNames()
        for each in _per_name(filter_of(prefix, contains, filter), wanted):
            if dry_run:
                restored += [image.name for image in self._engine.excluded(each)]
            else:
                result = self._engine.restore(each, progress or silent)
                restored += result.restored
                restored.waiting += result.waiting
        waiting = [problem.name for problem in restored.waiting]
        restored.unmatched = _unmatched(wanted, restored + waiting)
        self._warn(restored._notes())
        return restored

    def remove_source(self, name: str) -> int:
        """Forget a source and its images, and return their number. No file is touched."""
        return self._engine.remove_source(str(name))

    def _names_of(self, ids: Iterable[ImageOrId], among: list[str] | None) -> list[str]:
        """The present names of those of these images that still exist."""
        names = []
        for image_id in dict.fromkeys(ids_of(ids)):
            with suppress(NotFound):
                names.append(self._engine.get(image_id).name)
        allowed = set(map(composed, names if among is None else among))
        return [name for name in names if composed(name) in allowed]

    def _run_job(
        self, paths: Sequence[Path | str] | None, options: JobOptions, report: Reporter
    ) -> JobResult:
        """None for `paths` rescans every source."""
        if options.light is None:
            options = replace(options, light=self._light)
        if paths is None:
            return self._engine.rescan(options, report)
        return self._engine.index(paths, options, report)


def _per_name(keep: Filter, names: list[str] | None) -> list[Filter]:
    return [keep] if names is None else [keep.named(name) for name in names]


def _unmatched(names: list[str] | None, matched: Iterable[str]) -> list[str]:
    found = set(map(composed, matched))
    return sorted(name for name in names or () if composed(name) not in found)
