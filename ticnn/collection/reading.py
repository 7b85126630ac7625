"""Looking at what a collection holds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO, SupportsIndex

from indexer.store.images import LAST_ID
from ticnn.arguments import Filters, ImageOrId, id_of, whole_number
from ticnn.collection.base import Base, filter_of
from ticnn.types.description import Description, FieldSummary, SourceInfo
from ticnn.types.errors import NotFound
from ticnn.types.images import ExcludedImage, Image, ImagePage

PAGE_SIZE = 1000


class Reading(Base):
    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True  # even when it is empty

    def __iter__(self) -> Iterator[Image]:
        return self.images()

    def get(self, image: ImageOrId) -> Image:
        """The image with this id. Raises `NotFound` if there is none."""
        return self._image(self._engine.get(id_of(image)))

    def named(self, name: str) -> Image | None:
        """The image with this full name, or None."""
        image = self._engine.named(str(name))
        return None if image is None else self._image(image)

    def count(self, *, prefix: str = "", contains: str = "", filter: Filters | None = None) -> int:
        """The number of images that pass `filter`, and whose names fit `prefix` and `contains`."""
        keep = filter_of(prefix, contains, filter)
        total = self._engine.count(keep)
        self._warn(self._engine.filter_warnings(keep, found=total > 0))
        return total

    def images(
        self,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        newest_first: bool = False,
    ) -> Iterator[Image]:
        """Iterate over those images in the order of their ids, fetching a page at a time."""
        keep = filter_of(prefix, contains, filter)
        fetch = partial(self._engine.images, keep, limit=PAGE_SIZE, newest_first=newest_first)
        page = fetch()
        self._warn(self._engine.filter_warnings(keep, found=bool(page)))
        while page:
            yield from map(self._image, page)
            page = fetch(after=page[-1].id)

    def page(
        self,
        *,
        name: str | None = None,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        newest_first: bool = False,
        limit: int = 100,
        after: int | None = None,
        offset: int = 0,
        up_to: int | None = None,
    ) -> ImagePage:
        """One page of those images, with their `total`.

        `after` is the previous page's `next`. `up_to` is the highest id to list, so that images
        that arrive meanwhile shift no page.
        """
        keep = filter_of(prefix, contains, filter).named(name)
        if up_to is not None and newest_first:
            after = min(after or LAST_ID, up_to + 1)
        found = self._engine.images(
            keep, after=after, offset=offset, limit=limit + 1, newest_first=newest_first
        )
        if up_to is None:
            total = self._engine.count(keep)
            newer = None
        else:
            found = [image for image in found if image.id <= up_to]
            total, newer = self._engine.count_split(keep, up_to)
        return ImagePage(
            images=list(map(self._image, found[:limit])),
            total=total,
            next=found[limit - 1].id if len(found) > limit else None,
            newer=newer,
            warning=self._warn(self._engine.filter_warnings(keep, found=total > 0)),
        )

    def excluded(
        self,
        *,
        name: str | None = None,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
    ) -> list[ExcludedImage]:
        """The images that `restore` can bring back."""
        images = self._engine.excluded(filter_of(prefix, contains, filter).named(name))
        parts = self._engine.store.removals.later_part_counts()
        return [
            ExcludedImage(image.id, image.name, image.metadata, parts.get(image.id, 0))
            for image in images
        ]

    def excluded_thumbnail(self, image_id: SupportsIndex) -> bytes:
        """As `thumbnail`, for one of the `excluded` images."""
        number = whole_number(image_id, "An image's id")
        data = self._engine.store.removals.thumbnail(number) if 0 < number <= LAST_ID else None
        if data is None:
            raise NotFound(f"There is no thumbnail of a removed image {number}.")
        return data

    def fields(self, values: SupportsIndex = 20) -> list[FieldSummary]:
        """What a filter can name: each field's `name`, `images` and `common` values."""
        return self._engine.fields(whole_number(values, "values"))

    def sources(self) -> list[SourceInfo]:
        """The folders and archives that have been indexed: `name`, `location` and `images`."""
        return self._engine.sources()

    def describe(self) -> Description:
        """The count of images, the sources, the model, the indexes and the device."""
        return replace(self._engine.describe(), rerank_by_default=self._rerank)

    def preview(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 1,600 pixels a side, made from the original."""
        return self._engine.preview(id_of(image))

    def rendering(self, image: ImageOrId) -> bytes:
        """An upright PNG at full size, up to 6,000 pixels a side."""
        return self._engine.rendering(id_of(image))

    def original(self, image: ImageOrId) -> bytes:
        """The bytes of the image's file."""
        return self._engine.original(id_of(image))

    def open_original(self, image: ImageOrId) -> BinaryIO:
        """The same bytes as a seekable file, which the caller closes."""
        return self._engine.open_original(id_of(image))

    def first_part(self, image: ImageOrId) -> Image:
        """For a later page or frame, the image that stands for its file. For any other, itself."""
        stored = self._engine.get(id_of(image))
        return self.get(stored.parent_id) if stored.parent_id else self._image(stored)
