"""From the indexer's records to the public ones, which `Client` gives too."""

from collections.abc import Iterable
from datetime import UTC, datetime

from indexer import records
from indexer.search.types import Hit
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
