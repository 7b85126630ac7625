"""Every /v1 route answers under /v1/collections/NAME too. Routes know only the first form."""

import re
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ticnn.types.names import DEFAULT_NAME, route_in

_NAMED = re.compile(r"/v1/collections/([^/]+)(/.+)", re.DOTALL)


class Addressing:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        named = _NAMED.fullmatch(scope.get("path", ""))
        name = named[1] if named else DEFAULT_NAME
        scope["collection"] = name  # as the client wrote it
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
