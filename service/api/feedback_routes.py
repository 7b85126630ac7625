"""Search log."""

from fastapi import APIRouter

from service.api.ignored import WarningRoute

router = APIRouter(prefix="/v1", tags=["Search log"], route_class=WarningRoute)
