"""Who may ask what. Decided from the headers alone, before any of the body is read."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from service.api.caller import Caller
from service.api.problems import problem
from service.disclosure import shows_locations
from service.settings import Settings
from ticnn.types.keys import Grant
from ticnn.types.serving import KeyKind

PROBES = ("/healthz", "/readyz")
PAGES = ("/", "/docs", "/openapi.json", "/favicon.ico")  # they hold nothing of the collection
SEARCHES = ("/v1/query", "/v1/query/batch", "/v1/detect", "/v1/preview")
VECTOR_SEARCH = "/v1/query/vector"


class Access:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        if scope["type"] == "http" and self._settings.has_keys:
            shows_locations.set(_is_among(_key_in(Headers(scope=scope)), self._settings.api_key))
        if scope["type"] == "http":
            kind = key_kind(Headers(scope=scope), self._settings)
            grant = Grant("read" if kind == "read" else "write")
            scope.setdefault("state", {})["caller"] = Caller(grant, has_key=kind != "none")
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        path = scope["path"]
        headers = Headers(scope=scope)
        public = path in PAGES or path.startswith("/static/")
        if path in PROBES or (public and self._settings.has_keys):
            return None
        if self._settings.has_keys:
            only_reads = scope["method"] in ("GET", "HEAD") or path in (*SEARCHES, VECTOR_SEARCH)
            return self._check_key(headers, only_reads)
        return self._check_host(headers) or (None if public else self._check_origin(headers))

    def _check_key(self, headers: Headers, only_reads: bool) -> Response | None:
        key = _key_in(headers)
        if _is_among(key, self._settings.api_key):
            return None
        if _is_among(key, self._settings.read_key):
            if only_reads:
                return None
            return problem(403, "This key is read-only. Use a read-write key.")
        detail = "The API key is wrong." if key else "This server needs an API key."
        remedy = "Send it as 'Authorization: Bearer KEY' or 'X-API-Key: KEY'."
        return problem(401, f"{detail} {remedy}", {"WWW-Authenticate": "Bearer"})

    def _check_host(self, headers: Headers) -> Response | None:
        """DNS rebinding needs a name that its owner controls; an address is no such name."""
        host = ""
        with suppress(ValueError):
            host = urlsplit(f"//{headers.get('host', 'localhost')}").hostname or ""
            ipaddress.ip_address(host)
            return None
        if host == "localhost" or host in map(str.lower, self._settings.allowed_hosts):
            return None
        return problem(
            403, f"Without a key, the host name {host!r} must be listed in TICNN_ALLOWED_HOSTS."
        )

    def _check_origin(self, headers: Headers) -> Response | None:
        origin = headers.get("origin")
        if origin is None:  # pictures and links come without one, but browsers mark them too
            if headers.get("sec-fetch-site") not in ("cross-site", "same-site"):
                return None
            origin = "/".join(headers.get("referer", "").split("/")[:3])
        elif origin.partition("://")[2] == headers.get("host"):
            return None
        if {origin, "*"} & set(self._settings.cors_origins):
            return None
        return problem(403, "A page from another origin must be listed in TICNN_CORS_ORIGINS.")


def key_kind(headers: Headers, settings: Settings) -> KeyKind:
    """Of a request that has been let in."""
    if not settings.has_keys:
        return "none"
    return "write" if _is_among(_key_in(headers), settings.api_key) else "read"


def _key_in(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else "")


def _is_among(key: str, keys: list[str]) -> bool:
    return any(secrets.compare_digest(key.encode("latin-1"), known.encode()) for known in keys)
