"""Adding, editing and removing images."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from indexer import records
from indexer.ingest.restore import restore
from indexer.maintenance.removal import exclude_images
from indexer.records import RemovedImage
from indexer.store.images import LAST_ID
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
from ticnn.types.errors import Outdated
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
        removed_id = self._removed_twin(added.image) if is_new else None
        return Upload(self._image(added.image), is_new, self._warn([added.warning]), removed_id)

    def update_metadata(
        self, image: ImageOrId, changes: Mapping[str, Any], *, version: str | None = None
    ) -> Image:
        """Merge `changes` into an image's metadata. A None removes its field.

        Given the image's `version`, it raises `Outdated` if the image has changed since.
        """
        image_id = id_of(image)
        with self._engine.store.transaction():
            self._require_version(image_id, version)
            return self._image(self._engine.update_metadata(image_id, native_metadata(changes)))

    def delete(
        self, image: ImageOrId, *, exclude: bool = False, version: str | None = None
    ) -> None:
        """Remove one image. Its file stays, so a rescan brings it back unless `exclude` is set.

        Given the image's `version`, it raises `Outdated` if the image has changed since.
        """
        with self._engine.store.transaction():
            self._require_version(id_of(image), version)
            self._engine.delete(id_of(image), exclude=bool(exclude))

    def remove(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        ids: Iterable[ImageOrId] | None = None,
        versions: Mapping[int, str] | None = None,
        dry_run: bool = False,
    ) -> ChangedNames:
        """Remove the images that meet all that is given, and return their names.

        Later scans leave their files out, until `restore`. An image whose id is in `versions` stays
        unless it still has that `version`. With `dry_run` nothing changes.
        """

        def is_meant(image: records.Image) -> bool:
            return self._has_version(image, (versions or {}).get(image.id))

        store = self._engine.store
        keep = filter_of(prefix, contains, filter)
        wanted = None if names is None else name_list(names)
        given = None if ids is None else ids_of(ids)
        among = None if given is None else _possible(given)
        removed = ChangedNames(warning=joined(self._engine.filter_warnings(keep, found=False)))
        for each in _per_name(keep, wanted):
            gone = exclude_images(store, each, dry_run=bool(dry_run), ids=among, is_meant=is_meant)
            removed += gone
            removed.ids += gone.ids
        removed.unmatched = _unmatched(wanted, removed)
        removed.unmatched_ids = sorted(set(given or ()) - set(removed.ids))
        self._warn(removed._notes())
        return removed

    def restore(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        ids: Iterable[ImageOrId] | None = None,
        dry_run: bool = False,
        progress: Reporter | None = None,
    ) -> ChangedNames:
        """Bring removed images back with their ids and metadata, and return their names.

        Without arguments it restores all. Several removed images can have one name, and `ids` tells
        them apart. With `dry_run` nothing changes.
        """
        store = self._engine.store
        wanted = None if names is None else name_list(names)
        given = None if ids is None else ids_of(ids)
        chosen = self._restorable(_per_name(filter_of(prefix, contains, filter), wanted), given)
        if dry_run:
            pages = [page for file in chosen for page in store.removals.current_parts(file)]
            restored = ChangedNames.of([*chosen, *(page for page in pages if not page.excluded)])
        else:
            result = restore(self._engine.schedule, chosen, progress or silent)
            with_pages = store.parts.with_later_parts(np.array(result.ids, np.int64))
            restored = ChangedNames.of(store.images.many(with_pages).values())
            restored.waiting = result.waiting
        restored.unmatched = _unmatched(wanted, [*restored, *(image.name for image in chosen)])
        selected = {*restored.ids, *(image.id for image in chosen)}
        restored.unmatched_ids = sorted(set(given or ()) - selected)
        self._warn(restored._notes())
        return restored

    def remove_source(self, name: str) -> int:
        """Forget a source and its images, and return their number. No file is touched."""
        return self._engine.remove_source(str(name))

    def _has_version(self, image: records.Image, version: str | None) -> bool:
        return version is None or version == self._image(image).version

    def _require_version(self, image_id: int, version: str | None) -> None:
        if not self._has_version(self._engine.store.images.get(image_id), version):
            raise Outdated(f"Image {image_id} has changed meanwhile. Fetch it again.")

    def _restorable(self, filters: list[Filter], ids: list[int] | None) -> list[RemovedImage]:
        """The excluded images that any of the filters selects."""
        store = self._engine.store
        if ids is None:
            lists = map(self._engine.excluded, filters)
            return list({image.id: image for images in lists for image in images}.values())
        among = store.removals.excluded_among(_possible(ids))
        kept = {image.id for keep in filters for image in store.items.kept(keep, among)}
        return [image for image in among if image.id in kept]

    def _removed_twin(self, upload: records.Image) -> int | None:
        """The excluded image with the same bytes. Of several, one of that name, and the newest."""
        twins = self._engine.store.removals.with_content(upload.sha256)
        ranked = [(twin.name == upload.name, twin.id) for twin in twins if twin.excluded]
        return max(ranked)[1] if ranked else None

    def _run_job(
        self, paths: Sequence[Path | str] | None, options: JobOptions, report: Reporter
    ) -> JobResult:
        """None for `paths` rescans every source."""
        if options.light is None:
            options = replace(options, light=self._light)
        if paths is None:
            return self._engine.rescan(options, report)
        return self._engine.index(paths, options, report)


def _possible(ids: list[int]) -> set[int]:
    """A database refuses a number that is too large for an id."""
    return {each for each in ids if 0 < each <= LAST_ID}


def _per_name(keep: Filter, names: list[str] | None) -> list[Filter]:
    return [keep] if names is None else [keep.named(name) for name in names]


def _unmatched(names: list[str] | None, matched: Iterable[str]) -> list[str]:
    found = set(map(composed, matched))
    return sorted(name for name in names or () if composed(name) not in found)
