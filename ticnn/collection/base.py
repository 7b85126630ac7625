"""Opening and closing a collection, and what all its verbs share."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from indexer import records
from indexer.backends.index_options import IndexOptions
from indexer.engine import Engine
from indexer.store.place import Place, PostgresUrl, place_of
from model.external.python_object import ImageEncoder
from model.runtime import Compute
from ticnn.arguments import Filters, ImageOrId, PathLike, expanded, filter_texts, id_of
from ticnn.pictures import Picture, file_bytes
from ticnn.types.environment import chosen
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.images import Image
from ticnn.types.limits import Limits
from ticnn.types.names import DEFAULT_NAME, route_prefix
from ticnn.warning import joined, warn_caller

_OPTIONS = ("_place", "_rerank", "_light", "_search_log", "_warns")  # which a sibling takes over


class Base:
    def __init__(
        self,
        path: PathLike | Place,
        *,
        name: str | None = None,
        model: PathLike | ImageEncoder | None = None,
        encoders: Iterable[ImageEncoder] = (),
        device: Literal["auto", "cpu", "cuda"] = "auto",
        runtime: Literal["auto", "torch", "onnx"] = "auto",
        limits: Limits = Limits(),
        index: IndexOptions = IndexOptions(),
        ray_device: Literal["auto", "cpu", "cuda"] | None = None,
        rerank: bool | None = None,
        light: bool | None = None,
        search_log: bool | None = None,
        warn: bool = True,
    ) -> None:
        if str(path).startswith(("http://", "https://")):
            raise InvalidInput("That is a server's URL. Open it with ticnn.Client.")
        place = path if isinstance(path, PostgresUrl) else place_of(expanded(path))
        # Files are opened later too, when the caller may have changed its working directory.
        self._place = place.absolute() if isinstance(place, Path) else place
        self._rerank = chosen("rerank", rerank) is not False
        self._light = chosen("light", light)
        self._search_log = chosen("search_log", search_log)
        self._warns = warn
        self._engine = Engine(
            self._place,
            name=DEFAULT_NAME if name is None else name,
            model=None if model is None else model_of(model),
            compute=Compute(runtime, device, ray_device),
            limits=limits,
            index=index,
            encoders=encoders,
            light=self._light,
        )

    def __repr__(self) -> str:
        named = "" if self.name == DEFAULT_NAME else f", name={self.name!r}"
        return f"ticnn.Collection({str(self._place)!r}{named})"

    @property
    def name(self) -> str:
        """Its name among the collections of its directory or database, or `default`."""
        return self._engine.name

    def sibling(self, name: str) -> Self:
        """Open another collection of the same place. The two share their loaded models."""
        other = object.__new__(type(self))
        vars(other).update({option: getattr(self, option) for option in _OPTIONS})
        other._engine = self._engine.sibling(name, self._light)
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the files and connections. Every change is on the disk already."""
        self._engine.close()

    def thumbnail(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 256 pixels a side."""
        return self._engine.thumbnail(id_of(image))

    def _bytes(self, picture: Picture) -> bytes:
        return file_bytes(picture, self._engine.limits.check_file_size)

    def _image(self, image: records.Image) -> Image:
        state = json.dumps([image.sha256, image.metadata], sort_keys=True)
        version = hashlib.sha256(state.encode()).hexdigest()[:16]
        made = Image(**fields_for(Image, image_values(image, self.name)), version=version)
        return made._shown_by(self.thumbnail)

    def _warn(self, notes: Iterable[str | None]) -> str | None:
        text = joined(notes)
        if self._warns:
            warn_caller(text)
        return text


def image_values(image: records.Image, collection: str) -> dict[str, Any]:
    """All that `Image` and `Result` say of a stored image, by the names of their fields."""
    route = f"{route_prefix(collection)}/images/{image.id}"
    return vars(image) | {
        "uploaded": image.origin is None,
        "added_at": datetime.fromtimestamp(image.added_at, UTC),
        "thumbnail_url": f"{route}/thumbnail",
        "file_url": f"{route}/file" + (f"#{image.part}" if image.part else ""),
        "location": image.location,
    }


def fields_for(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Those of the values that a dataclass has a field for."""
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}


def filter_of(prefix: str, contains: str, conditions: Filters | Filter | None) -> Filter:
    keep = conditions if isinstance(conditions, Filter) else Filter.parse(filter_texts(conditions))
    return replace(keep, prefix=str(prefix or ""), contains=str(contains or ""))


def model_of(model: PathLike | ImageEncoder) -> str | ImageEncoder:
    return expanded(model) if isinstance(model, str | os.PathLike) else model
