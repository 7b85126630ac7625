"""A collection behind `ticnn serve`. Nothing here may import `model`, `indexer` or `service`."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Self, SupportsFloat, SupportsIndex
from urllib.parse import quote

from ticnn.arguments import (
    Filters,
    Names,
    PathLike,
    Sources,
    corners,
    filter_texts,
    name_list,
    plain,
    plain_metadata,
    source_list,
    unmatched_notes,
    unused_notes,
    vector_names,
    vector_rows,
    whole_number,
    words,
)
from ticnn.connection import Connection
from ticnn.jobs import Job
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
    Outline,
    Record,
    Result,
    Results,
    id_of,
    ids_of,
)
from ticnn.types.errors import InvalidInput, TicnnWarning

PAGE_SIZE = 1000  # the most that the API gives
# A JSON body may have 1 MiB, and a number takes up to 24 bytes.
VALUES_A_REQUEST = 40_000
NAME_VALUES = 20  # numbers that a name counts as
JOBS = "/v1/jobs"
EVALUATIONS = "/v1/evaluations"

Reporter = Callable[[Record], None]


class Client:
    """The verbs of `Collection`, on a server. Several threads may share one.

    `key` is the server's API key. `timeout` is the seconds to wait for an answer. A request that
    gets 503 is sent again up to `retries` times, after the pause that the server asks for.
    """

    def __init__(
        self, url: str, key: str | None = None, *, timeout: float | None = 120, retries: int = 5
    ) -> None:
        seconds = None if timeout is None else float(timeout)
        self._connection = Connection(url, key, seconds, whole_number(retries, "retries"))

    def __repr__(self) -> str:
        return f"ticnn.Client({str(self._connection)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True  # without asking the server for its length

    def __iter__(self) -> Iterator[Image]:
        return self.images()

    def close(self) -> None:
        """Release the connections."""
        self._connection.close()

    # Searching

    def search(
        self, query: Picture, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """Find the images that show the same object or scene as `query`, best first.

        `query` is a path, bytes, a binary file, a Pillow image or an RGB array. `rerank` defaults
        to the server's setting. The options are those of `Collection.search`.
        """
        params = _parameters(k=k, rerank=rerank, **options)
        answer = self._ask("POST", "/v1/query", params=params, files=_upload(query))
        return self._results(answer.results, answer.get("warning"))

    def similar(
        self, image: ImageOrId, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """Search from a stored image, which is among the results unless `exclude_self` is set."""
        params = _parameters(k=k, rerank=rerank, **options)
        answer = self._ask("GET", f"{_route(image)}/similar", params=params)
        return self._results(answer.results, answer.get("warning"))

    def search_text(self, text: str, k: SupportsIndex = 10, **options: Any) -> Results:
        """Find images by words. It needs a model that reads text: `add_model("siglip2")`."""
        params = _parameters(text=words(text), k=k, **options)
        answer = self._ask("GET", "/v1/search", params=params)
        return self._results(answer.results, answer.get("warning"))

    def search_vector(self, vector: Any, k: SupportsIndex = 10, **options: Any) -> Results:
        """Find the images whose descriptors are nearest to `vector`, whatever its length."""
        rows = vector_rows(vector)
        if len(rows) != 1:
            raise InvalidInput(f"Search for one vector at a time, not {len(rows)}.")
        params = _parameters(k=k, **options)
        answer = self._ask("POST", "/v1/query/vector", params=params, json={"vector": rows[0]})
        return self._results(answer.results, answer.get("warning"))

    def detect(self, query: Picture, k: SupportsIndex = 10, **options: Any) -> Detections:
        """Find every object of the collection that `query` shows, once each, with its outline."""
        params = _parameters(k=k, **options)
        answer = self._ask("POST", "/v1/detect", params=params, files=_upload(query))
        return Detections(
            Detection(_outline(each.outline), self._results(each.results))
            for each in answer.objects
        )

    def duplicates(self, min_score: SupportsFloat | None = None) -> list[DuplicateGroup]:
        """Group the identical files and near-copies. `min_score` bounds the cosine to a keeper."""
        groups: list[Record] = []
        while True:
            params = _parameters(min_score=min_score, offset=len(groups), limit=PAGE_SIZE)
            page = self._ask("GET", "/v1/duplicates", params=params)
            if not page.complete:  # the server carries on comparing at the next request
                groups.clear()
                continue
            groups += page.groups
            if len(groups) >= page.total:
                _warn([f"Not compared: {problem.reason}" for problem in page.unread[:3]])
                return list(map(self._duplicate_group, groups))

    def choose_keeper(self, image: ImageOrId) -> None:
        """Make an image the keeper of its group of duplicates."""
        self._connection.send("POST", "/v1/duplicates/keeper", json={"id": id_of(image)})

    def remove_copies(self, keeper: ImageOrId, copies: Iterable[ImageOrId]) -> list[str]:
        """Remove copies as `remove` does, and return their names. The keeper gains their metadata.

        Raises `Conflict` if the keeper is gone or unreadable, or if one is no copy of it.
        """
        body = {"keeper": id_of(keeper), "copies": ids_of(copies)}
        return list(self._ask("POST", "/v1/duplicates/remove", json=body).removed)

    def mark_not_duplicates(
        self, images: Iterable[ImageOrId], others: Iterable[ImageOrId] = ()
    ) -> None:
        """Never group these images with one another, nor with `others`."""
        body = {"images": ids_of(images), "others": ids_of(others)}
        self._connection.send("POST", "/v1/duplicates/dismiss", json=body)

    def unmark_not_duplicates(self, images: Iterable[ImageOrId] | None = None) -> int:
        """Take that back for these images, or for all. Returns the number of decisions."""
        body = {"images": None if images is None else ids_of(images)}
        return int(self._ask("POST", "/v1/duplicates/reconsider", json=body).decisions)

    def evaluate(
        self, protocol: PathLike = "ukbench", *, progress: Reporter | None = None, **options: Any
    ) -> Record:
        """Score the search, and wait for the result. The options are `Collection.evaluate`'s."""
        return self.start_evaluation(protocol, **options).wait(progress=progress)

    # Adding and removing

    def index(
        self, sources: Sources | None = None, *, progress: Reporter | None = None, **options: Any
    ) -> Record:
        """Index folders or archives under the server's roots, and wait for the result.

        Without `sources` the server rescans all that it knows. The options are those of
        `Collection.index`, but for `ray`. To send a file from this machine, use `add`.
        """
        return self.start_index(sources, **options).wait(progress=progress)

    def add(
        self,
        picture: Picture,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        replace: bool = False,
    ) -> Image:
        """Upload a picture. It is searchable when this returns.

        The name defaults to the file's. If another picture has it, this raises `Conflict`, unless
        `replace` is set, which keeps the id.
        """
        data = file_bytes(picture)
        fields = {"name": upload_name(name, picture, data)}
        if metadata is not None:
            fields["metadata"] = json.dumps(plain_metadata(metadata))
        params = {"replace": bool(replace)}
        added = self._ask("POST", "/v1/images", params=params, data=fields, files=_upload(data))
        return self._image(added)

    def update_metadata(self, image: ImageOrId, changes: Mapping[str, Any]) -> Image:
        """Merge `changes` into an image's metadata. A None removes its field."""
        body = {"metadata": plain_metadata(changes)}
        return self._image(self._ask("PATCH", _route(image), json=body))

    def delete(self, image: ImageOrId, *, exclude: bool = False) -> None:
        """Forget one image. Its file stays, so a rescan adds it again unless `exclude` is set."""
        self._connection.send("DELETE", _route(image), params={"exclude": bool(exclude)})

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
        body = _selection(names, prefix, contains, filter)
        answer = self._ask("POST", "/v1/remove", json=body | {"dry_run": bool(dry_run)})
        _warn(unmatched_notes(body["names"], answer.names))
        return list(answer.names)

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
        body = _selection(names, prefix, contains, filter)
        answer = self._ask("POST", "/v1/restore", json=body)
        waiting = {each.name: each.reason for each in answer.waiting}
        notes = [f"{name}: {reason}" for name, reason in waiting.items()]
        _warn(notes + unmatched_notes(body["names"], [*answer.names, *waiting]))
        return list(answer.names)

    def excluded(
        self, *, prefix: str = "", contains: str = "", filter: Filters | None = None
    ) -> list[ExcludedImage]:
        """The images that `restore` can bring back."""
        images: list[ExcludedImage] = []
        while True:
            params = _parameters(
                prefix=prefix, contains=contains, filter=filter, offset=len(images), limit=PAGE_SIZE
            )
            page = self._ask("GET", "/v1/excluded", params=params)
            images += [ExcludedImage(e.id, e.name, dict(e.metadata)) for e in page.excluded]
            if len(images) >= page.total:
                return images

    def sources(self) -> list[Record]:
        """The folders and archives that have been indexed: `name`, `location` and `images`."""
        return list(self._ask("GET", "/v1/sources").sources)

    def remove_source(self, name: str) -> int:
        """Forget a source and its images, and return their number. No file is touched."""
        return int(self._ask("DELETE", f"/v1/sources/{quote(name, safe='')}").removed)

    # Models

    def models(self) -> list[Record]:
        """The default model and then the others: `name`, `dimensions`, `text` and `images`."""
        return list(self._ask("GET", "/v1/models").models)

    def add_model(
        self, model: PathLike, *, use_thumbnails: bool = False, progress: Reporter | None = None
    ) -> Record:
        """Have the server embed every image with one more model, and wait for the result.

        `model` is a name, hf:ORG/NAME, or a file or folder under the server's roots.
        """
        if not isinstance(model, str | os.PathLike):
            raise InvalidInput("A server cannot run a Python object. Use import_descriptors().")
        body = {"name": os.fspath(model), "use_thumbnails": bool(use_thumbnails)}
        job = Job(self._connection, JOBS, self._ask("POST", "/v1/models", json=body))
        return job.wait(progress=progress)

    def remove_model(self, name: str) -> None:
        """Forget a model that is not the default, and its descriptors."""
        self._connection.send("DELETE", f"/v1/models/{quote(name, safe='')}")

    def set_default_model(self, name: str) -> None:
        """Choose the model of searches that name none."""
        self._ask("PUT", "/v1/default-model", json={"name": name})

    def descriptors(self, model: str | None = None) -> Descriptors:
        """A model's stored descriptors, with their images' ids and names."""
        import numpy as np

        params = _parameters(model=model, limit=PAGE_SIZE)
        pages = []
        while True:
            page = self._ask("GET", "/v1/descriptors", params=params)
            pages.append((page.ids, page.names, np.array(page.descriptors, np.float32)))
            if page.next is None:
                return Descriptors._of(page.model, page.fingerprint, page.dimensions, pages)
            params |= {"model": page.model, "after": page.next}

    def import_descriptors(
        self, names: Names, vectors: Any, model: str, *, fingerprint: str | None = None
    ) -> int:
        """Store a vector for each named image, and return how many were stored.

        An unknown `model` is added, as descriptors only. To fill in a model that ticnn runs, give
        its `fingerprint`.
        """
        listed = vector_names(names)
        rows = vector_rows(vectors)
        if len(rows) != len(listed):
            raise InvalidInput(f"Give one vector for each name, not {len(rows)} for {len(listed)}.")
        step = max(1, VALUES_A_REQUEST // (len(rows[0]) + NAME_VALUES))
        imported = 0
        unused: list[str] = []
        for start in range(0, len(rows), step):
            body: dict[str, Any] = {
                "names": listed[start : start + step],
                "descriptors": rows[start : start + step],
            }
            body |= {"model": model, "fingerprint": fingerprint}
            answer = self._ask("PUT", "/v1/descriptors", json=body)
            imported += answer.imported
            unused += [problem.name for problem in answer.unmatched]
        _warn(unused_notes(unused))
        return imported

    # Reading

    def get(self, image: ImageOrId) -> Image:
        """The image with this id. Raises `NotFound` if there is none."""
        return self._image(self._ask("GET", _route(image)))

    def named(self, name: str) -> Image | None:
        """The image with this full name, or None."""
        page = self._ask("GET", "/v1/images", params={"name": name})
        fitting = sorted(page.images, key=lambda image: image.name != name) if name else []
        return self._image(fitting[0]) if fitting else None

    def count(self, *, prefix: str = "", contains: str = "", filter: Filters | None = None) -> int:
        """The number of images that pass `filter`, and whose names fit `prefix` and `contains`."""
        params = _parameters(prefix=prefix, contains=contains, filter=filter, limit=1)
        return int(self._ask("GET", "/v1/images", params=params).total)

    def images(
        self,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        newest_first: bool = False,
    ) -> Iterator[Image]:
        """Iterate over those images in the order of their ids, fetching a page at a time."""
        order = "newest" if newest_first else "oldest"
        params = _parameters(
            prefix=prefix, contains=contains, filter=filter, order=order, limit=PAGE_SIZE
        )
        while True:
            page = self._ask("GET", "/v1/images", params=params)
            yield from map(self._image, page.images)
            if page.next is None:
                return
            params["after"] = page.next

    def fields(self, values: SupportsIndex = 20) -> list[Record]:
        """What a filter can name: each field's `name`, `images` and `common` values."""
        return list(self._ask("GET", "/v1/fields", params=_parameters(values=values)).fields)

    def thumbnail(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 256 pixels a side."""
        return self._connection.send("GET", f"{_route(image)}/thumbnail").content

    def original(self, image: ImageOrId) -> bytes:
        """The bytes of the image's file."""
        return self._connection.send("GET", f"{_route(image)}/file").content

    def describe(self) -> Record:
        """The count of images, the sources, the model, the indexes and the device."""
        return self._ask("GET", "/v1/collection")

    def access(self) -> Record:
        """The kind of `key` in use, whether it `can_write`, and the `roots` that jobs may read."""
        return self._ask("GET", "/v1/access")

    # Background work

    def start_index(self, sources: Sources | None = None, **options: Any) -> Job:
        """As `index`, but return at once."""
        body = _body(options)
        if isinstance(body.get("image_columns"), str):
            body["image_columns"] = [body["image_columns"]]
        if sources is not None:
            body["paths"] = source_list(sources)
        return Job(self._connection, JOBS, self._ask("POST", JOBS, json=body))

    def start_evaluation(self, protocol: PathLike = "ukbench", **options: Any) -> Job:
        """As `evaluate`, but return at once."""
        body = _body(options | {"protocol": protocol})
        return Job(self._connection, EVALUATIONS, self._ask("POST", EVALUATIONS, json=body))

    def job(self, job_id: SupportsIndex) -> Job:
        """The indexing job with this id."""
        state = self._ask("GET", f"{JOBS}/{whole_number(job_id, 'job_id')}")
        return Job(self._connection, JOBS, state)

    def jobs(self, limit: SupportsIndex = 20, offset: SupportsIndex = 0) -> list[Job]:
        """The latest indexing jobs, newest first, after skipping `offset` of them."""
        listed = self._ask("GET", JOBS, params=_parameters(limit=limit, offset=offset))
        return [Job(self._connection, JOBS, state) for state in listed.jobs]

    def _ask(self, method: str, path: str, **request: Any) -> Record:
        answer = self._connection.json(method, path, **request)
        if answer.get("warning"):
            warnings.warn(answer.warning, TicnnWarning, stacklevel=3)
        return answer

    def _image(self, image: Record) -> Image:
        added_at = datetime.fromisoformat(image.added_at)
        return Image._of(image | _plain_dicts(image) | {"added_at": added_at}, self.thumbnail)

    def _result(self, result: Record) -> Result:
        converted = _plain_dicts(result)
        for name in ("outline", "query_outline"):
            if result.get(name):
                converted[name] = _outline(result[name])
        return Result._of(result | converted, self.thumbnail)

    def _duplicate_group(self, group: Record) -> DuplicateGroup:
        members = [
            DuplicateMember(m.id, m.keep, m.same_bytes_as, m.links, m.raw, m.drawbacks)
            for m in group.members
        ]
        images = list(map(self._image, group.images))
        facts = group.reason, group.bytes_to_gain, group.raw_and_jpeg
        return DuplicateGroup(group.kind, group.score, images, members, *facts)

    def _results(self, results: list[Record], warning: str | None = None) -> Results:
        return Results(map(self._result, results), warning)


def _plain_dicts(image: Record) -> dict[str, object]:
    return {name: dict(image.get(name, {})) for name in ("metadata", "file")}


def _route(image: ImageOrId) -> str:
    return f"/v1/images/{id_of(image)}"


def _upload(picture: Picture) -> dict[str, tuple[str, bytes]]:
    return {"image": ("picture", file_bytes(picture))}


def _outline(points: list[list[float]]) -> Outline:
    return [(x, y) for x, y in points]


def _parameters(**options: Any) -> dict[str, Any]:
    """The server checks them against its own declaration, so a new option needs nothing here."""
    params = {name: plain(value) for name, value in options.items() if value is not None}
    if "filter" in params:
        params["filter"] = filter_texts(params["filter"])
    if "box" in params:
        params["box"] = ",".join(map(str, corners(params["box"])))
    return params


def _selection(
    names: Names | None, prefix: str, contains: str, filter: Filters | None
) -> dict[str, Any]:
    return {
        "names": None if names is None else name_list(names),
        "prefix": prefix or "",
        "contains": contains or "",
        "filter": filter_texts(filter),
    }


def _warn(notes: list[str]) -> None:
    if notes:
        warnings.warn(" ".join(notes), TicnnWarning, stacklevel=3)


def _body(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else plain(value)
        for name, value in options.items()
        if value is not None
    }
