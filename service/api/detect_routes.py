"""Finding the objects of the collection in a photo."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, File, UploadFile

from service.api.context import RequireClient, Shared
from service.api.ignored import WarningRoute
from service.api.search_parameters import AskedDetect
from service.schemas import DetectionAnswer
from ticnn import Detections
from ticnn.hosting.turns import MOST_RESULTS_AT_ONCE

router = APIRouter(prefix="/v1", tags=["Search"], route_class=WarningRoute)

Picture = Annotated[UploadFile, File(description="The picture")]


@router.post("/detect")
def detect(
    context: Shared, options: AskedDetect, image: Picture, check: RequireClient
) -> DetectionAnswer:
    """Name every object of the collection that a photo shows, and outline each of its units."""

    def find() -> Detections:
        with context.bytes_of(image) as data:
            return context.collection.detect(data, **options)

    is_bulk = options.get("k", 0) > MOST_RESULTS_AT_ONCE
    return context.host.turns.one(partial(DetectionAnswer.timed, find), check, is_bulk=is_bulk)
