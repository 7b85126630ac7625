"""Items."""

from fastapi import APIRouter

from service.api.ignored import WarningRoute

router = APIRouter(prefix="/v1", tags=["Items"], route_class=WarningRoute)
