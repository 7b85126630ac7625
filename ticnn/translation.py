"""From the indexer's records and errors to the public ones, which `Client` gives too."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache

from indexer import records
from indexer.search.types import Hit
from model.errors import TicnnError as InternalError
from ticnn.errors import BY_NAME, TicnnError
from ticnn.results import Image, Result, Results, ThumbnailLoader


def public_image(image: records.Image, load_thumbnail: ThumbnailLoader) -> Image:
    return Image._of(_image_fields(image), load_thumbnail)


def public_results(
    hits: Iterable[Hit], load_thumbnail: ThumbnailLoader, warning: str | None = None
) -> Results:
    return Results((Result._of(_hit_fields(hit), load_thumbnail) for hit in hits), warning)


def _image_fields(image: records.Image) -> dict[str, object]:
    return vars(image) | {
        "uploaded": image.origin is None,
        "added_at": datetime.fromtimestamp(image.added_at, UTC),
        "thumbnail_url": f"/v1/images/{image.id}/thumbnail",
        "file_url": f"/v1/images/{image.id}/file" + (f"#{image.part}" if image.part else ""),
        "location": image.location,
    }


def _hit_fields(hit: Hit) -> dict[str, object]:
    match = vars(hit.match) if hit.match else {}
    rounded = {"score": round(hit.score, 6), "distance": round(hit.distance, 6)}
    return vars(hit) | match | _image_fields(hit.image) | rounded


@contextmanager
def public_errors() -> Iterator[None]:
    """Raise each of the indexer's errors as one that its namesake in `ticnn.errors` catches too."""
    try:
        yield
    except InternalError as error:
        if isinstance(error, TicnnError):
            raise
        public = _public_error(type(error), str(error))
        raise public.with_traceback(error.__traceback__) from error.__cause__


def _public_error(internal: type, message: str) -> Exception:
    return _joint_class(internal)(message)


@cache
def _joint_class(internal: type) -> type[Exception]:
    """A subclass of the nearest class that has a public namesake, and of that namesake."""
    nearest = next(kind for kind in internal.__mro__ if kind.__name__ in BY_NAME)
    members = {
        "__module__": "ticnn.errors",
        # Pickle cannot find a class that is made here, and a process pool pickles exceptions.
        "__reduce__": lambda error: (_public_error, (internal, str(error))),
    }
    return type(nearest.__name__, (BY_NAME[nearest.__name__], nearest), members)
