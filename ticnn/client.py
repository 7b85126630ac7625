"""A collection behind `ticnn serve`. Nothing here may import `model`, `indexer` or `service`."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, SupportsFloat, SupportsIndex
from urllib.parse import quote

import numpy as np

from ticnn.arguments import (
    Filters,
    ImageOrId,
    Names,
    PathLike,
    Sources,
    corners,
    filter_texts,
    id_of,
    ids_of,
    name_list,
    native,
    native_metadata,
    source_list,
    vector_names,
    vector_rows,
    whole_number,
)
from ticnn.connection import Connection, parsed
from ticnn.jobs import Job
from ticnn.keywords import lists_options
from ticnn.pictures import Picture, file_bytes, upload_name
from ticnn.searches import Searches, SearchKind, Subject
from ticnn.types.description import Description, FieldSummary, ModelState, SourceInfo
from ticnn.types.descriptors import Descriptors
from ticnn.types.duplicates import DuplicateGroup
from ticnn.types.environment import chosen, evaluation_rerank
from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.evaluation import Evaluation
from ticnn.types.images import ChangedNames, ExcludedImage, Image
from ticnn.types.job_parameters import SERVER_JOB_PARAMETERS
from ticnn.types.job_result import JobResult
from ticnn.types.results import Detection, Detections, Result, Results
from ticnn.types.serving import EvaluationState, JobState, Permissions, TaskProgress
from ticnn.warning import joined, unused_names, warn_caller

PAGE_SIZE = 1000  # the most that the API gives
# A JSON body may have 1 MiB, and a number takes up to 24 bytes.
VALUES_A_REQUEST = 40_000
NAME_VALUES = 20  # numbers that a name counts as
JOBS = "/v1/jobs"
EVALUATIONS = "/v1/evaluations"

Reporter = Callable[[TaskProgress], None]


class Client(Searches):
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

    # Duplicates and evaluation

    def duplicates(self, min_score: SupportsFloat | None = None) -> list[DuplicateGroup]:
        """Group the identical files and near-copies. `min_score` bounds the cosine to a keeper."""
        groups: list[dict[str, Any]] = []
        while True:
            params = _parameters(min_score=min_score, offset=len(groups), limit=PAGE_SIZE)
            page = self._ask("GET", "/v1/duplicates", params=params)
            if not page["complete"]:  # the server carries on comparing at the next request
                groups.clear()
                continue
            groups += page["groups"]
            if len(groups) >= page["total"]:
                unread = page["unread"][:3]
                warn_caller(joined(f"Not compared: {each['reason']}" for each in unread))
                return list(map(self._duplicate_group, groups))

    def choose_keeper(self, image: ImageOrId) -> None:
        """Make an image the keeper of its group of duplicates."""
        self._connection.send("POST", "/v1/duplicates/keeper", json={"id": id_of(image)})

    def remove_copies(self, keeper: ImageOrId, copies: Iterable[ImageOrId]) -> list[str]:
        """Remove copies as `remove` does, and return their names. The keeper gains their metadata.

        Raises `Conflict` if the keeper is gone or unreadable, or if one is no copy of it.
        """
        body = {"keeper": id_of(keeper), "copies": ids_of(copies)}
        return list(self._ask("POST", "/v1/duplicates/remove", json=body)["removed"])

    def mark_not_duplicates(
        self, images: Iterable[ImageOrId], others: Iterable[ImageOrId] = ()
    ) -> None:
        """Never group these images with one another, nor with `others`."""
        body = {"images": ids_of(images), "others": ids_of(others)}
        self._connection.send("POST", "/v1/duplicates/dismiss", json=body)

    def unmark_not_duplicates(self, images: Iterable[ImageOrId] | None = None) -> int:
        """Take that back for these images, or for all. Returns the number of decisions."""
        body = {"images": None if images is None else ids_of(images)}
        return int(self._ask("POST", "/v1/duplicates/reconsider", json=body)["decisions"])

    def evaluate(
        self, protocol: PathLike = "ukbench", *, progress: Reporter | None = None, **options: Any
    ) -> Evaluation:
        """Score the search, and wait for the `Evaluation`. See `Collection.evaluate`."""
        result: Evaluation = self.start_evaluation(protocol, **options).wait(progress=progress)
        return result

    # Adding and removing

    @lists_options(SERVER_JOB_PARAMETERS)
    def index(
        self, sources: Sources | None = None, *, progress: Reporter | None = None, **options: Any
    ) -> JobResult:
        """Index folders or archives under the server's roots, and wait for the result.

        Without `sources` the server rescans all that it knows. To send a file from this machine,
        use `add`.
        """
        result: JobResult = self.start_index(sources, **options).wait(progress=progress)
        return result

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
            fields["metadata"] = json.dumps(native_metadata(metadata))
        params = {"replace": bool(replace)}
        added = self._ask("POST", "/v1/images", params=params, data=fields, files=_upload(data))
        return self._image(added)

    def update_metadata(
        self, image: ImageOrId, changes: Mapping[str, Any], *, version: str | None = None
    ) -> Image:
        """Merge `changes` into an image's metadata. A None removes its field.

        Given the image's `version`, it raises `Outdated` if the image has changed since.
        """
        body = {"metadata": native_metadata(changes)}
        headers = {} if version is None else {"If-Match": f'"{version}"'}
        return self._image(self._ask("PATCH", _route(image), json=body, headers=headers))

    def delete(self, image: ImageOrId, *, exclude: bool = False) -> None:
        """Remove one image. Its file stays, so a rescan brings it back unless `exclude` is set."""
        self._connection.send("DELETE", _route(image), params={"exclude": bool(exclude)})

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
        body = _selection(names, prefix, contains, filter)
        if ids is not None:
            body["ids"] = ids_of(ids)
        body["dry_run"] = bool(dry_run)
        return _changed_names(self._ask("POST", "/v1/remove", json=body))

    def restore(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
    ) -> ChangedNames:
        """Bring removed images back with their ids and metadata, and return their names.

        Without arguments it restores all.
        """
        body = _selection(names, prefix, contains, filter)
        return _changed_names(self._ask("POST", "/v1/restore", json=body))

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
            images += parsed(list[ExcludedImage], page["excluded"])
            if len(images) >= page["total"]:
                return images

    def sources(self) -> list[SourceInfo]:
        """The folders and archives that have been indexed: `name`, `location` and `images`."""
        listed = self._ask("GET", "/v1/sources")["sources"]
        return [parsed(SourceInfo, source) for source in listed]

    def remove_source(self, name: str) -> int:
        """Forget a source and its images, and return their number. No file is touched."""
        return int(self._ask("DELETE", f"/v1/sources/{quote(name, safe='')}")["removed"])

    # Models

    def models(self) -> list[ModelState]:
        """The default model and then the others: `name`, `dimensions`, `text` and `images`."""
        listed = self._ask("GET", "/v1/models")["models"]
        return [parsed(ModelState, model) for model in listed]

    def add_model(
        self, model: PathLike, *, use_thumbnails: bool = False, progress: Reporter | None = None
    ) -> JobResult:
        """Have the server embed every image with one more model, and wait for the result.

        `model` is a name, hf:ORG/NAME, or a file or folder under the server's roots.
        """
        if not isinstance(model, str | os.PathLike):
            raise InvalidInput("A server cannot run a Python object. Use import_descriptors().")
        body = {"name": os.fspath(model), "use_thumbnails": bool(use_thumbnails)}
        job = self._job(self._ask("POST", "/v1/models", json=body))
        result: JobResult = job.wait(progress=progress)
        return result

    def remove_model(self, name: str) -> None:
        """Forget a model that is not the default, and its descriptors."""
        self._connection.send("DELETE", f"/v1/models/{quote(name, safe='')}")

    def set_default_model(self, name: str) -> None:
        """Choose the model of searches that name none."""
        self._ask("PUT", "/v1/default-model", json={"name": name})

    def descriptors(self, model: str | None = None) -> Descriptors:
        """A model's stored descriptors, with their images' ids and names."""
        params = _parameters(model=model, limit=PAGE_SIZE)
        pages = []
        while True:
            page = self._ask("GET", "/v1/descriptors", params=params)
            pages.append((page["ids"], page["names"], np.array(page["descriptors"], np.float32)))
            if page["next"] is None:
                model_facts = page["model"], page["fingerprint"], page["dimensions"]
                return Descriptors._of(*model_facts, pages)
            params |= {"model": page["model"], "after": page["next"]}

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
        unused: list[Problem] = []
        for start in range(0, len(rows), step):
            body: dict[str, Any] = {
                "names": listed[start : start + step],
                "descriptors": rows[start : start + step],
            }
            body |= {"model": model, "fingerprint": fingerprint}
            answer = self._ask("PUT", "/v1/descriptors", json=body)
            imported += answer["imported"]
            unused += parsed(list[Problem], answer["unmatched"])
        warn_caller(unused_names(unused))
        return imported

    # Reading

    def get(self, image: ImageOrId) -> Image:
        """The image with this id. Raises `NotFound` if there is none."""
        return self._image(self._ask("GET", _route(image)))

    def named(self, name: str) -> Image | None:
        """The image with this full name, or None."""
        page = self._ask("GET", "/v1/images", params={"name": name})
        fitting = sorted(page["images"], key=lambda image: image["name"] != name) if name else []
        return self._image(fitting[0]) if fitting else None

    def count(self, *, prefix: str = "", contains: str = "", filter: Filters | None = None) -> int:
        """The number of images that pass `filter`, and whose names fit `prefix` and `contains`."""
        params = _parameters(prefix=prefix, contains=contains, filter=filter, limit=1)
        return int(self._ask("GET", "/v1/images", params=params)["total"])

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
            yield from map(self._image, page["images"])
            if page["next"] is None:
                return
            params["after"] = page["next"]

    def fields(self, values: SupportsIndex = 20) -> list[FieldSummary]:
        """What a filter can name: each field's `name`, `images` and `common` values."""
        listed = self._ask("GET", "/v1/fields", params=_parameters(values=values))["fields"]
        return [parsed(FieldSummary, field) for field in listed]

    def thumbnail(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 256 pixels a side."""
        return self._connection.send("GET", f"{_route(image)}/thumbnail").content

    def preview(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 1,600 pixels a side, made from the original."""
        return self._connection.send("GET", f"{_route(image)}/preview").content

    def rendering(self, image: ImageOrId) -> bytes:
        """An upright PNG at full size, up to 6,000 pixels a side."""
        return self._connection.send("GET", f"{_route(image)}/rendering").content

    def original(self, image: ImageOrId) -> bytes:
        """The bytes of the image's file."""
        return self._connection.send("GET", f"{_route(image)}/file").content

    def describe(self) -> Description:
        """The count of images, the sources, the model, the indexes and the device."""
        return parsed(Description, self._ask("GET", "/v1/collection"))

    def access(self) -> Permissions:
        """The kind of `key` in use, whether it `can_write`, and the `roots` that jobs may read."""
        return parsed(Permissions, self._ask("GET", "/v1/access"))

    # Background work

    def start_index(self, sources: Sources | None = None, **options: Any) -> Job:
        """As `index`, but return at once."""
        body = _body(options | {"light": chosen("light", options.get("light"))})
        if isinstance(body.get("image_columns"), str):
            body["image_columns"] = [body["image_columns"]]
        if sources is not None:
            body["paths"] = source_list(sources)
        return self._job(self._ask("POST", JOBS, json=body))

    def start_evaluation(self, protocol: PathLike = "ukbench", **options: Any) -> Job:
        """As `evaluate`, but return at once."""
        rerank = evaluation_rerank(options.get("rerank"), chosen("rerank"))
        body = _body(options | {"protocol": protocol, "rerank": rerank})
        state = parsed(EvaluationState, self._ask("POST", EVALUATIONS, json=body))
        return Job(self._connection, EVALUATIONS, state)

    def job(self, job_id: SupportsIndex) -> Job:
        """The indexing job with this id."""
        state = self._ask("GET", f"{JOBS}/{whole_number(job_id, 'job_id')}")
        return self._job(state)

    def jobs(self, limit: SupportsIndex = 20, offset: SupportsIndex = 0) -> list[Job]:
        """The latest indexing jobs, newest first, after skipping `offset` of them."""
        listed = self._ask("GET", JOBS, params=_parameters(limit=limit, offset=offset))
        return list(map(self._job, listed["jobs"]))

    def _ask(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        return self._connection.json(method, path, **request)

    def _bytes(self, picture: Picture) -> bytes:
        return file_bytes(picture)

    def _find(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Results:
        answer = self._search(kind, subject, options)
        return self._shown(Results(parsed(list[Result], answer["results"]), answer.get("warning")))

    def _find_objects(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Detections:
        answer = self._search(kind, subject, options)
        objects = parsed(list[Detection], answer["objects"])
        for each in objects:
            self._shown(each.results)
        return Detections(objects, answer.get("warning"))

    def _search(
        self, kind: SearchKind, subject: Subject, options: dict[str, Any]
    ) -> dict[str, Any]:
        if "rerank" in options:
            options["rerank"] = chosen("rerank", options["rerank"])
        params = _parameters(**options)
        if isinstance(subject, bytes):
            return self._ask("POST", kind.route, params=params, files=_upload(subject))
        if isinstance(subject, int):
            return self._ask("GET", kind.route.format(id=subject), params=params)
        if isinstance(subject, str):
            return self._ask("GET", kind.route, params=params | {"text": subject})
        return self._ask("POST", kind.route, params=params, json={"vector": subject})

    def _shown(self, results: Results) -> Results:
        for result in results:
            result._shown_by(self.thumbnail)
        return results

    def _image(self, image: dict[str, Any]) -> Image:
        return parsed(Image, image)._shown_by(self.thumbnail)

    def _duplicate_group(self, group: dict[str, Any]) -> DuplicateGroup:
        return parsed(DuplicateGroup, group | {"images": list(map(self._image, group["images"]))})

    def _job(self, state: dict[str, Any]) -> Job:
        return Job(self._connection, JOBS, parsed(JobState, state))


def _changed_names(answer: dict[str, Any]) -> ChangedNames:
    waiting = parsed(list[Problem], answer.get("waiting", []))
    names = ChangedNames(answer["names"], answer["unmatched"], waiting)
    warn_caller(joined(names._notes()))
    names.warning = answer.get("warning")  # which the connection has given already
    return names


def _route(image: ImageOrId) -> str:
    return f"/v1/images/{id_of(image)}"


def _upload(data: bytes) -> dict[str, tuple[str, bytes]]:
    return {"image": ("picture", data)}


def _parameters(**options: Any) -> dict[str, Any]:
    """The server checks them against its own declaration, so a new option needs nothing here."""
    params = {name: native(value) for name, value in options.items() if value is not None}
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


def _body(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else native(value)
        for name, value in options.items()
        if value is not None
    }
