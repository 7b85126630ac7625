"""Limits on a request's body and on how many requests may wait."""

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.access import SEARCHES
from service.api.problems import problem
from service.settings import Settings

UPLOADS = (*SEARCHES, "/v1/images")


class Admission:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._under_way = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        upload = scope["method"] == "POST" and scope["path"] in UPLOADS
        heavy = upload or scope["path"].endswith(("/similar", "/duplicates", "/file"))
        limit, too_large = self._body_limit(upload)
        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            return await problem(413, too_large)(scope, receive, send)
        if heavy and self._under_way >= self._settings.max_queue:
            detail = (
                f"{self._under_way} requests are under way, which is the limit. Try again shortly."
            )
            return await problem(503, detail)(scope, receive, send)
        self._under_way += heavy
        try:
            return await self._app(scope, self._counting(receive, limit, too_large), send)
        finally:
            self._under_way -= heavy

    def _body_limit(self, upload: bool) -> tuple[int, str]:
        limit, setting = self._settings.max_body_bytes, "TICNN_MAX_BODY_BYTES"
        # JSON is parsed in memory, and its escapes take up to six bytes a character.
        if (
            not upload
            and (for_json := 16 * max(self._settings.max_metadata_bytes, 1 << 16)) < limit
        ):
            limit, setting = for_json, "TICNN_MAX_METADATA_BYTES"
        return (
            limit,
            f"The request is over the limit of {limit:,} bytes. Send less or raise {setting}.",
        )

    def _counting(self, receive: Receive, limit: int, too_large: str) -> Receive:
        """A chunked body declares no length, so it is counted as it arrives."""
        received, complete = 0, False

        async def counted() -> Message:
            nonlocal received, complete
            try:
                with anyio.fail_after(None if complete else self._settings.upload_timeout):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload stalled. Send it again.") from None
            received += len(message.get("body", b""))
            complete = not message.get("more_body")
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        return counted
