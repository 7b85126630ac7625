"""Telling a client which of its parameters had no effect."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic_core import to_json
from starlette.datastructures import FormData

from service.disclosure import disclosed

NAMED = 10  # warnings in one answer
NAME_LENGTH = 100


@dataclass(frozen=True)
class Accepted:
    """The names that one route reads."""

    query: frozenset[str]
    form: frozenset[str]  # empty if the route takes no form


def accepted_by_route(schema: dict[str, Any]) -> dict[str, Accepted]:
    """From the OpenAPI schema, by the routes' names."""
    accepted = {}
    for operations in schema["paths"].values():
        for operation in operations.values():
            parameters = operation.get("parameters", [])
            query = frozenset(each["name"] for each in parameters if each["in"] == "query")
            body = operation.get("requestBody", {}).get("content", {}).get("multipart/form-data")
            form: frozenset[str] = frozenset()
            if body:
                model = schema["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
                form = query.union(model["properties"])
            accepted[operation["operationId"]] = Accepted(query, form)
    return accepted


class JsonAnswer(JSONResponse):
    """What a route returned, as the request's key may see it. A warning can still be added."""

    def render(self, content: Any) -> bytes:
        self._content = disclosed(content)
        return to_json(self._content, inf_nan_mode="null")

    def add_warning(self, warning: str) -> None:
        body = self._content
        for answer in [body, *body.get("answers", [])]:  # a batch's answers are read one by one
            answer["warning"] = " ".join(filter(None, [answer.get("warning"), warning]))
        self.body = to_json(body, inf_nan_mode="null")
        self.headers["Content-Length"] = str(len(self.body))


class WarningRoute(APIRoute):
    """Adds to a JSON answer a `warning` that names the parameters that were ignored."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_and_warn(request: Request) -> Response:
            response = await handle(request)
            if isinstance(response, JsonAnswer) and response.body:
                warnings = await _ignored(request, request.app.state.accepted[self.name])
                if warnings:
                    response.add_warning(" ".join(warnings))
            return response

        return handle_and_warn


async def _ignored(request: Request, accepted: Accepted) -> list[str]:
    query = request.query_params
    form = await request.form() if accepted.form else FormData()  # Starlette has kept it
    warnings = _unknown("parameter", query, accepted.query) + _unknown("field", form, accepted.form)
    for name in sorted(accepted.query - {"filter", "replace"}):  # those two add up
        if name in query and form.get(name) and query[name] != form[name]:
            warnings.append(f"The field {name!r} was ignored, as the URL has it too.")
    return warnings


def _unknown(kind: str, given: Iterable[str], known: frozenset[str]) -> list[str]:
    warnings = []
    unknown = [name[:NAME_LENGTH] for name in given if name not in known]
    for name in unknown[:NAMED]:
        close = get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "/docs lists what this route takes."
        warnings.append(f"The unknown {kind} {name!r} was ignored. {hint}")
    return warnings
