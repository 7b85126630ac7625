"""Feeds."""

from fastapi import APIRouter

from service.api.ignored import WarningRoute

router = APIRouter(prefix="/v1", tags=["Feeds"], route_class=WarningRoute)
