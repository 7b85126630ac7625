"""Matches."""

from fastapi import APIRouter

from service.api.ignored import WarningRoute

router = APIRouter(prefix="/v1", tags=["Matches"], route_class=WarningRoute)
