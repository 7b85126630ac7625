"""Limits on a request's body, and on how many requests may be under way."""

import math

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.problems import problem
from service.api.rules import is_among
from service.settings import Settings

UPLOADS = (
    *("POST /v1/query", "POST /v1/query/batch", "POST /v1/detect*"),
    *("POST /v1/preview", "POST /v1/images"),
)
SEARCH_KEY_BYTES = 25 << 20  # such a key is public, and any phone's photo is smaller
HEAVY = (
    *("/similar", "/search", "/vector", "/duplicates", "/descriptors"),
    *("/remove", "/restore", "/preview", "/fields"),
    *("/duplicates/list", "/remove-identical", "/rendering", "/searches"),
    *("/groups", "/matches", "/matches/list", "/matches/report"),
)
TOLERATED_LAG = 5  # seconds: an upload that is further behind loses its place in a full queue


class Body:
    """Receives one request's body, within a size limit and a deadline.

    The deadline starts `upload_timeout` seconds away. Each `min_upload_rate` bytes put it off by a
    second, but never to more than `upload_timeout` from now. So a body may neither stall for
    longer than that, nor take longer in all than that plus its size over the rate.
    """

    def __init__(
        self, receive: Receive, settings: Settings, *, is_upload: bool, is_public: bool = False
    ) -> None:
        self._receive = receive
        self._settings = settings
        self._is_upload = is_upload
        self._is_public = is_public
        self._received = 0
        self._complete = False
        self._deadline = math.inf  # until the route asks for the body
        self._waiting = anyio.CancelScope()

    @property
    def lag(self) -> float:
        """Seconds by which a body that is on its way is behind the lowest rate."""
        return 0 if self._complete else max(0, self._latest_deadline() - self._deadline)

    def expire(self) -> None:
        self._deadline = -math.inf
        self._waiting.cancel()

    def check_size(self, size: int) -> None:
        if self._is_public and size > SEARCH_KEY_BYTES:
            raise HTTPException(
                413, f"A search key may send {SEARCH_KEY_BYTES:,} bytes. Send a smaller picture."
            )
        limit = self._settings.max_body_bytes
        setting = "TICNN_MAX_BODY_BYTES"
        # JSON is parsed in memory, and its escapes take up to six bytes a character.
        json_limit = 16 * max(self._settings.max_metadata_bytes, 1 << 16)
        if not self._is_upload and json_limit < limit:
            limit = json_limit
            setting = "TICNN_MAX_METADATA_BYTES"
        if size > limit:
            raise HTTPException(
                413,
                f"The request is over the limit of {limit:,} bytes. Send less or raise {setting}.",
            )

    async def receive(self) -> Message:
        if self._complete:  # only a disconnection can follow
            return await self._receive()
        self._deadline = min(self._deadline, self._latest_deadline())
        self._waiting = anyio.CancelScope(deadline=self._deadline)
        with self._waiting:
            message = await self._receive()
            self._count(message)
            return message
        raise HTTPException(
            408,
            f"The upload stalled, or came at under {self._settings.min_upload_rate:,} bytes a "
            "second. Send it again, or lower TICNN_MIN_UPLOAD_RATE.",
            {"Connection": "close"},
        )

    def _count(self, message: Message) -> None:
        size = len(message.get("body", b""))
        self._received += size
        self.check_size(self._received)  # a chunked body declares no length
        self._complete = not message.get("more_body")
        self._deadline += size / self._settings.min_upload_rate

    def _latest_deadline(self) -> float:
        return anyio.current_time() + self._settings.upload_timeout


class Places:
    """The requests of one kind that are under way."""

    def __init__(self, kind: str, limit: float) -> None:
        self._kind = kind
        self._limit = limit
        self._holders: set[Body] = set()

    def take(self, body: Body) -> None:
        if len(self._holders) >= self._limit:
            slowest = max(self._holders, key=lambda holder: holder.lag)
            if slowest.lag <= TOLERATED_LAG:
                under_way = f"{len(self._holders)} {self._kind} are under way"
                raise HTTPException(503, f"{under_way}, which is the limit. Try again shortly.")
            slowest.expire()
            self.leave(slowest)
        self._holders.add(body)

    def leave(self, body: Body) -> None:
        self._holders.discard(body)


class Admission:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._queue = Places("requests", settings.max_queue)
        # A download lasts as long as its client likes, so it takes no search's place.
        self._downloads = Places("downloads", settings.max_downloads)
        self._others = Places("light requests", math.inf)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_upload = is_among(f"{scope['method']} {scope['path']}", UPLOADS)
        is_public = scope["state"]["caller"].role == "search"
        body = Body(receive, self._settings, is_upload=is_upload, is_public=is_public)
        places = self._queue if is_upload else self._places_for(scope["path"])
        try:
            body.check_size(int(Headers(scope=scope).get("content-length", 0)))
            places.take(body)
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail)(scope, receive, send)
        try:
            return await self._app(scope, body.receive, send)
        finally:
            places.leave(body)

    def _places_for(self, path: str) -> Places:
        if path.endswith(HEAVY):
            return self._queue
        return self._downloads if path.endswith("/file") else self._others
