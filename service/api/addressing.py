"""Every /v1 route answers under /v1/collections/NAME too. Routes know only the first form."""

import re
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ticnn.types.names import DEFAULT_NAME, route_in

# The name of the collection that the present request is for, as the client wrote it.
addressed = ContextVar("addressed", default=DEFAULT_NAME)

_NAMED = re.compile(r"/v1/collections/([^/]+)(/.+)", re.DOTALL)
_NOT_OURS = ("metadata", "fields", "descriptors")  # the user's own text, or plain numbers


class Addressing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        named = _NAMED.fullmatch(scope.get("path", ""))
        name = named[1] if named else DEFAULT_NAME
        addressed.set(name)
        if named is None:
            return await self._app(scope, receive, send)
        scope["path"] = f"/v1{named[2]}"

        async def relocating(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if "location" in headers:
                    url = urlsplit(headers["location"])
                    path = route_in(quote(name), url.path)
                    headers["location"] = url._replace(path=path).geturl()
            await send(message)

        return await self._app(scope, receive, relocating)


def readdressed(answer: Any) -> Any:
    """JSON whose fields such as `thumbnail_url` point into the collection that was asked."""
    name = addressed.get()
    return answer if name == DEFAULT_NAME else _within(name, "", answer)


def _within(name: str, key: str, value: Any) -> Any:
    if key in _NOT_OURS:
        return value
    if isinstance(value, dict):
        return {key: _within(name, key, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_within(name, key, each) for each in value]
    is_url = isinstance(value, str) and key.endswith(("_url", "_urls"))
    return route_in(name, value) if is_url else value
