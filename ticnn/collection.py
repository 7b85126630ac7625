"""A collection that this process opens itself."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, SupportsFloat, SupportsIndex

from numpy.typing import ArrayLike

from indexer import collection as internal
from indexer.backends.index_options import IndexOptions
from indexer.duplicates.finder import ANY_SCORE
from indexer.evaluation.result import Evaluation
from indexer.evaluation.run import EvaluationOptions
from indexer.ingest.reindex import ReindexResult
from indexer.maintenance.check import CheckResult
from indexer.maintenance.description import Description, ModelState, SourceInfo
from indexer.maintenance.descriptor_files import NamedVectors
from indexer.store.lookups import FieldSummary
from indexer.store.place import place_of
from model.encoders.external.python_object import ImageEncoder
from model.runtime import Compute
from ticnn.arguments import (
    Filters,
    Names,
    PathLike,
    Sources,
    filter_texts,
    name_list,
    plain,
    plain_metadata,
    source_list,
    unmatched_notes,
    unused_notes,
    vector_names,
    whole_number,
    words,
)
from ticnn.environment import chosen, evaluation_rerank
from ticnn.keywords import job_options, lists_options, read_options
from ticnn.pictures import Picture, file_bytes, upload_name
from ticnn.results import (
    Descriptors,
    Detection,
    Detections,
    DuplicateGroup,
    DuplicateMember,
    ExcludedImage,
    Image,
    ImageOrId,
    Results,
    id_of,
    ids_of,
)
from ticnn.translation import public_image, public_results
from ticnn.types.errors import InvalidInput, TicnnWarning
from ticnn.types.filters import Filter
from ticnn.types.job_result import JobResult
from ticnn.types.limits import Limits
from ticnn.types.progress import Reporter, silent
from ticnn.types.search_options import SearchOptions

PAGE_SIZE = 1000


class Collection:
    """Images to search among, kept in a directory or in a PostgreSQL database.

    A missing or empty place becomes a new collection, with `model` or the default one. Several
    threads may share a `Collection`, and several processes may open the same place.

    A model that was added as a Python object is not stored. To embed with it again, pass it as
    `model` if it is the default, and else among `encoders`.

    `ray_device` takes the place of `device` for the actors of a job on a Ray cluster.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        model: PathLike | ImageEncoder | None = None,
        encoders: Iterable[ImageEncoder] = (),
        device: Literal["auto", "cpu", "cuda"] = "auto",
        runtime: Literal["auto", "torch", "onnx"] = "auto",
        limits: Limits = Limits(),
        index: IndexOptions = IndexOptions(),
        ray_device: Literal["auto", "cpu", "cuda"] | None = None,
    ) -> None:
        if str(path).startswith(("http://", "https://")):
            raise InvalidInput("That is a server's URL. Open it with ticnn.Client.")
        place = place_of(_expanded(path))
        # Files are opened later too, when the caller may have changed its working directory.
        self._place = place.absolute() if isinstance(place, Path) else place
        self._inner = internal.Collection(
            self._place,
            model=None if model is None else _model(model),
            compute=Compute(runtime, device, ray_device),
            limits=limits,
            index=index,
            encoders=encoders,
        )

    def __repr__(self) -> str:
        return f"ticnn.Collection({str(self._place)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True  # even when it is empty

    def __iter__(self) -> Iterator[Image]:
        return self.images()

    def close(self) -> None:
        """Release the files and connections. Every change is on the disk already."""
        self._inner.close()

    # Searching

    @lists_options("query")
    def search(
        self, query: Picture, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """Find the images that show the same object or scene as `query`, best first.

        `query` is a path, bytes, a binary file, a Pillow image or an RGB array.
        """
        asked, box = read_options("query", k=k, rerank=chosen("rerank", rerank), **options)
        notes: list[str] = []
        hits = self._inner.search(self._bytes(query), asked, box=box, warn=notes.append)
        return public_results(hits, self.thumbnail, _warn(notes + self._doubts(asked, hits)))

    @lists_options("similar")
    def similar(
        self, image: ImageOrId, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """Search from a stored image, which is among the results unless `exclude_self` is set."""
        asked, box = read_options("similar", k=k, rerank=chosen("rerank", rerank), **options)
        notes: list[str] = []
        hits = self._inner.similar(id_of(image), asked, box=box, warn=notes.append)
        return public_results(hits, self.thumbnail, _warn(notes + self._doubts(asked, hits)))

    @lists_options("text")
    def search_text(self, text: str, k: SupportsIndex = 10, **options: Any) -> Results:
        """Find images by words. It needs a model that reads text: `add_model("siglip2")`."""
        asked, _ = read_options("text", k=k, **options)
        asked = replace(asked, rerank=False)
        notes: list[str] = []
        hits = self._inner.search_text(words(text), asked, warn=notes.append)
        return public_results(hits, self.thumbnail, _warn(notes + self._doubts(asked, hits)))

    @lists_options("vector")
    def search_vector(self, vector: ArrayLike, k: SupportsIndex = 10, **options: Any) -> Results:
        """Find the images whose descriptors are nearest to `vector`, whatever its length."""
        asked, _ = read_options("vector", k=k, **options)
        asked = replace(asked, rerank=False)
        notes: list[str] = []
        hits = self._inner.search_vector(plain(vector), asked, warn=notes.append)
        return public_results(hits, self.thumbnail, _warn(notes + self._doubts(asked, hits)))

    @lists_options("detect")
    def detect(self, query: Picture, k: SupportsIndex = 10, **options: Any) -> Detections:
        """Find every object of the collection that `query` shows, once each, with its outline."""
        asked, _ = read_options("detect", k=k, **options)
        notes: list[str] = []
        found = self._inner.detect(self._bytes(query), asked, warn=notes.append)
        _warn(notes + self._doubts(asked, found))
        return Detections(
            Detection(each.outline, public_results(each.hits, self.thumbnail)) for each in found
        )

    def duplicates(
        self, min_score: SupportsFloat = ANY_SCORE, *, progress: Reporter | None = None
    ) -> list[DuplicateGroup]:
        """Group the identical files and near-copies. `min_score` bounds the cosine to a keeper."""
        found = self._inner.duplicates(float(min_score), progress or silent)
        _warn([f"Not compared: {problem.reason}" for problem in found.unread[:3]])
        return [
            DuplicateGroup(
                group.kind,
                round(group.score, 6),
                [public_image(image, self.thumbnail) for image in group.images],
                [DuplicateMember(**member.summary()) for member in group.members],
                group.reason,
                group.bytes_to_gain,
                group.raw_and_jpeg,
            )
            for group in found.groups
        ]

    def choose_keeper(self, image: ImageOrId) -> None:
        """Make an image the keeper of its group of duplicates."""
        self._inner.copies.choose(id_of(image))

    def remove_copies(self, keeper: ImageOrId, copies: Iterable[ImageOrId]) -> list[str]:
        """Remove copies as `remove` does, and return their names. The keeper gains their metadata.

        Raises `Conflict` if the keeper is gone or unreadable, or if one is no copy of it.
        """
        return self._inner.copies.remove(id_of(keeper), ids_of(copies))

    def mark_not_duplicates(
        self, images: Iterable[ImageOrId], others: Iterable[ImageOrId] = ()
    ) -> None:
        """Never group these images with one another, nor with `others`."""
        self._inner.copies.dismiss(ids_of(images), ids_of(others))

    def unmark_not_duplicates(self, images: Iterable[ImageOrId] | None = None) -> int:
        """Take that back for these images, or for all. Returns the number of decisions."""
        return self._inner.copies.reconsider(None if images is None else ids_of(images))

    def evaluate(
        self,
        protocol: PathLike = "ukbench",
        *,
        rerank: bool | None = None,
        exact: bool = False,
        queries: PathLike | None = None,
        sample: SupportsIndex = EvaluationOptions.sample,
        model: str | None = None,
        progress: Reporter | None = None,
    ) -> Evaluation:
        """Score the search by `ukbench`, `holidays`, `folders`, `transforms` or a .csv or .pkl.

        `queries` is a folder of photos from outside the collection. `sample` is the number of
        images that `transforms` edits.
        """
        options = EvaluationOptions(
            protocol=_expanded(protocol),
            rerank=evaluation_rerank(rerank, chosen("rerank")),
            exact=bool(exact),
            queries=None if queries is None else Path(_expanded(queries)),
            sample=whole_number(sample, "sample"),
            model=model,
        )
        return self._inner.evaluate(options, progress or silent)

    # Adding and removing

    def index(
        self, sources: Sources | None = None, *, progress: Reporter | None = None, **options: Any
    ) -> JobResult:
        """Bring the collection up to date with a folder, an archive or a picture, or several.

        Without `sources` it rescans all that it knows. The files stay where they are. One that
        cannot be read is listed in the result's `failed`, and raises nothing.

        Options:
            source_name: What the images' names start with. By default the folder's name
            metadata: The path of a CSV file of metadata
            image_columns: Its columns that hold file names or URLs, in place of `name`
            key_column: Or its column that holds a folder's name, or the start of a file's
            replace_metadata: Make it the whole truth for the fields that it has ever set
            without_ending: Take pictures that have no ending. The collection remembers the choice
            prune: Remove the images whose files are gone
            force: Prune even if the source looks unmounted
            rehash: Compare the files' bytes, not their size and time
            dry_run: Say what would change, and change nothing
            local_features: False makes descriptors only. The collection remembers the choice
            ray: The cluster that reads and embeds: HOST:PORT, or "local"
        """
        job = job_options(options | {"light": chosen("light", options.get("light"))})
        if sources is None:
            return self._inner.rescan(job, progress or silent)
        paths = [_expanded(source) for source in source_list(sources)]
        return self._inner.index(paths, job, progress or silent)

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
        data = self._bytes(picture)
        added = self._inner.add(
            data,
            upload_name(name, picture, data),
            None if metadata is None else plain_metadata(metadata),
            replace=bool(replace),
        )
        _warn([added.warning] if added.warning else [])
        return public_image(added.image, self.thumbnail)

    def update_metadata(self, image: ImageOrId, changes: Mapping[str, Any]) -> Image:
        """Merge `changes` into an image's metadata. A None removes its field."""
        updated = self._inner.update_metadata(id_of(image), plain_metadata(changes))
        return public_image(updated, self.thumbnail)

    def delete(self, image: ImageOrId, *, exclude: bool = False) -> None:
        """Forget one image. Its file stays, so a rescan adds it again unless `exclude` is set."""
        self._inner.delete(id_of(image), exclude=bool(exclude))

    def remove(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        dry_run: bool = False,
    ) -> list[str]:
        """Remove the images that meet all that is given, and return their names.

        Later scans leave their files out, until `restore`. With `dry_run` nothing changes.
        """
        keep = _filter(prefix, contains, filter)
        notes = self._doubts(SearchOptions(filter=keep))
        wanted = None if names is None else name_list(names)
        removed: list[str] = []
        for each in _per_name(keep, wanted):
            removed += self._inner.remove(each, dry_run=bool(dry_run))
        _warn(notes + unmatched_notes(wanted, removed))
        return removed

    def restore(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
    ) -> list[str]:
        """Bring removed images back with their ids and metadata, and return their names.

        Without arguments it restores all.
        """
        wanted = None if names is None else name_list(names)
        results = list(
            map(self._inner.restore, _per_name(_filter(prefix, contains, filter), wanted))
        )
        restored = [name for result in results for name in result.restored]
        waiting = {each.name: each.reason for result in results for each in result.waiting}
        notes = [f"{name}: {reason}" for name, reason in waiting.items()]
        _warn(notes + unmatched_notes(wanted, [*restored, *waiting]))
        return restored

    def excluded(
        self, *, prefix: str = "", contains: str = "", filter: Filters | None = None
    ) -> list[ExcludedImage]:
        """The images that `restore` can bring back."""
        images = self._inner.excluded(_filter(prefix, contains, filter))
        return [ExcludedImage(image.id, image.name, image.metadata) for image in images]

    def sources(self) -> list[SourceInfo]:
        """The folders and archives that have been indexed: `name`, `location` and `images`."""
        return self._inner.sources()

    def remove_source(self, name: str) -> int:
        """Forget a source and its images, and return their number. No file is touched."""
        return self._inner.remove_source(str(name))

    # Models

    def models(self) -> list[ModelState]:
        """The default model and then the others: `name`, `dimensions`, `text` and `images`."""
        return self._inner.models.all()

    def add_model(
        self,
        model: PathLike | ImageEncoder,
        *,
        use_thumbnails: bool = False,
        ray: str | None = None,
        progress: Reporter | None = None,
    ) -> JobResult:
        """Embed every image with one more model, and from then on every new one too.

        `model` is a name, hf:ORG/NAME, a file, a folder or an `ImageEncoder`. A call that is
        interrupted keeps its work. `use_thumbnails` stands in for originals that are gone.
        """
        add = partial(self._inner.models.add, use_thumbnails=use_thumbnails, ray=ray)
        return add(_model(model), progress or silent)

    def remove_model(self, name: str) -> None:
        """Forget a model that is not the default, and its descriptors."""
        self._inner.models.remove(str(name))

    def set_default_model(self, name: str) -> None:
        """Choose the model of searches that name none."""
        self._inner.models.set_default(str(name))

    def descriptors(self, model: str | None = None) -> Descriptors:
        """A model's stored descriptors, with their images' ids and names."""
        found = self._inner.models.named(model)
        pages = [(p.ids, p.names, p.descriptors) for p in self._inner.models.pages(found)]
        return Descriptors._of(found.name, found.fingerprint, found.dimensions, pages)

    def import_descriptors(
        self, names: Names, vectors: ArrayLike, model: str, *, fingerprint: str | None = None
    ) -> int:
        """Store a vector for each named image, and return how many were stored.

        An unknown `model` is added, as descriptors only. To fill in a model that ticnn runs, give
        its `fingerprint`.
        """
        given = NamedVectors.of(vector_names(names), vectors, str(model), fingerprint)
        result = self._inner.models.import_vectors(given)
        _warn(unused_notes([problem.name for problem in result.unmatched]))
        return result.imported

    # Reading

    def get(self, image: ImageOrId) -> Image:
        """The image with this id. Raises `NotFound` if there is none."""
        return public_image(self._inner.get(id_of(image)), self.thumbnail)

    def named(self, name: str) -> Image | None:
        """The image with this full name, or None."""
        image = self._inner.named(str(name))
        return None if image is None else public_image(image, self.thumbnail)

    def count(self, *, prefix: str = "", contains: str = "", filter: Filters | None = None) -> int:
        """The number of images that pass `filter`, and whose names fit `prefix` and `contains`."""
        keep = _filter(prefix, contains, filter)
        _warn(self._doubts(SearchOptions(filter=keep)))
        return self._inner.count(keep)

    def images(
        self,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        newest_first: bool = False,
    ) -> Iterator[Image]:
        """Iterate over those images in the order of their ids, fetching a page at a time."""
        keep = _filter(prefix, contains, filter)
        _warn(self._doubts(SearchOptions(filter=keep)), frames=1)
        fetch = partial(self._inner.images, keep, limit=PAGE_SIZE, newest_first=newest_first)
        page = fetch()
        while page:
            yield from (public_image(image, self.thumbnail) for image in page)
            page = fetch(after=page[-1].id)

    def fields(self, values: SupportsIndex = 20) -> list[FieldSummary]:
        """What a filter can name: each field's `name`, `images` and `common` values."""
        return self._inner.fields(whole_number(values, "values"))

    def thumbnail(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 256 pixels a side."""
        return self._inner.thumbnail(id_of(image))

    def original(self, image: ImageOrId) -> bytes:
        """The bytes of the image's file."""
        return self._inner.original(id_of(image))

    def describe(self) -> Description:
        """The count of images, the sources, the model, the indexes and the device."""
        return self._inner.describe()

    # Maintenance, which a server does not offer

    def reindex(
        self,
        model: PathLike | ImageEncoder,
        *,
        use_thumbnails: bool = False,
        progress: Reporter | None = None,
    ) -> ReindexResult:
        """Replace the default model. `use_thumbnails` stands in for originals that are gone."""
        report = progress or silent
        return self._inner.reindex(_model(model), report, use_thumbnails=use_thumbnails)

    def check(self, *, originals: bool = False, progress: Reporter | None = None) -> CheckResult:
        """Verify the store and the indexes, and with `originals` every image's file."""
        return self._inner.check(progress or silent, originals=originals)

    def backup(self, directory: PathLike) -> int:
        """Write a consistent copy, itself a collection, and return its count of images."""
        return self._inner.backup(_expanded(directory))

    def _bytes(self, picture: Picture) -> bytes:
        return file_bytes(picture, self._inner.limits.check_file_size)

    def _doubts(self, options: SearchOptions, found: Sized | None = None) -> list[str]:
        """Why an answer may not mean what it seems to."""
        if found is not None and not len(found) and not self._inner.count():
            return [f"The collection in {self._place} is empty. Fill it with index() or add()."]
        has_found = found is not None and len(found) > 0
        return self._inner.filter_warnings(options.filter, options.group_by, found=has_found)


def _filter(prefix: str, contains: str, conditions: Filters | None) -> Filter:
    return Filter.parse(filter_texts(conditions), str(prefix or ""), str(contains or ""))


def _per_name(keep: Filter, names: list[str] | None) -> list[Filter]:
    return [keep] if names is None else [keep.named(name) for name in names]


def _expanded(path: PathLike) -> str:
    """No shell stands between the caller and us to expand a ~."""
    return os.path.expanduser(os.fsdecode(path))


def _model(model: PathLike | ImageEncoder) -> str | ImageEncoder:
    return _expanded(model) if isinstance(model, str | os.PathLike) else model


def _warn(notes: list[str], frames: int = 2) -> str | None:
    """`frames` counts those between here and the caller: a method's, and its decorator's."""
    if not notes:
        return None
    warnings.warn(" ".join(notes), TicnnWarning, stacklevel=frames + 2)
    return " ".join(notes)
