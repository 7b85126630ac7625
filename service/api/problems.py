"""Errors become RFC 9457 problem details here, and only here."""

from collections.abc import Mapping
from http.client import responses
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from service.disclosure import disclosed
from ticnn.types.errors import (
    BadImage,
    Busy,
    Conflict,
    DiskFull,
    Forbidden,
    ModelError,
    NotFound,
    Outdated,
    StorageError,
    TicnnError,
    TooLarge,
    Unauthorized,
)

MEDIA_TYPE = "application/problem+json"
STATUSES: dict[type, int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Outdated: 412,
    TooLarge: 413,
    BadImage: 422,
    Busy: 503,
    StorageError: 503,
    ModelError: 503,
    DiskFull: 507,
    TicnnError: 422,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["The file is empty. Copy or download it again."])
    error: str | None = Field(None, description="Its class in Python", examples=["BadImage"])


_DOCUMENTED = {
    "description": "A problem, with its cause and remedy in `detail`",
    "content": {MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}},
}
RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": _DOCUMENTED, "5XX": _DOCUMENTED}


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, error: str | None = None
) -> JSONResponse:
    detail = detail.encode(errors="backslashreplace").decode()  # JSON input may hold half a pair
    title = responses.get(status, "Client Closed Request")
    body = ProblemDetails(title=title, status=status, detail=disclosed(detail), error=error)
    content = body.model_dump(exclude_none=True)
    return JSONResponse(
        content, status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE
    )


def problem_of(error: TicnnError) -> JSONResponse:
    status = next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
    return problem(status, str(error), error=type(error).__name__)


def install(app: FastAPI) -> None:
    @app.exception_handler(TicnnError)
    async def named(_: Request, error: TicnnError) -> JSONResponse:
        return problem_of(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, " ".join(map(_explain, error.errors()[:5])))

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, RecursionError):
            return problem(422, "The JSON is nested too deeply. Metadata must be flat.")
        if isinstance(error.__cause__, OSError):
            return problem(
                507,
                f"The upload cannot be buffered on the disk "
                f"({error.__cause__.strerror}). Free some space.",
            )
        if error.status_code in (404, 405):
            detail = f"There is no route {request.method} {request.url.path}. /docs lists them."
            return problem(error.status_code, detail, error.headers)
        return problem(error.status_code, error.detail, error.headers)


def _explain(error: Mapping[str, Any]) -> str:
    place, *path = error["loc"]
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON: {error['ctx']['error']}."
    if path[:1] == ["image"]:
        return "Send the picture as a file in the multipart field 'image': curl -F image=@a.jpg."
    if not path:
        return "The body must be a JSON object, sent with Content-Type: application/json."
    kind = "field" if place == "body" else "parameter"
    return f"The {kind} {path[0]!r}: {error['msg']}."
