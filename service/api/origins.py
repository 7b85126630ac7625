"""Which web pages may call the server."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from service.settings import Settings
from ticnn.types.errors import Forbidden
from ticnn.types.keys import ANY_ORIGIN, Grant

EXPOSED_HEADERS = (
    *("Content-Range", "ETag", "Location", "Retry-After", "X-Request-ID"),
    *("X-Image-Width", "X-Image-Height"),
)


def readable_from(origins: list[str], app: ASGIApp) -> ASGIApp:
    """`app`, with the CORS headers by which pages of these origins may read its answer."""
    return CORSMiddleware(
        app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=EXPOSED_HEADERS
    )


def check_origin_of_key(headers: Headers, grant: Grant) -> None:
    if headers.get("sec-fetch-site") == "same-origin":  # also behind a proxy that changes the Host
        return
    origin = _foreign_origin(headers)
    if origin is not None and grant.origins and not {origin, ANY_ORIGIN} & set(grant.origins):
        raise Forbidden(
            f"This key is not for pages of {origin!r}. Make one for them with "
            "`ticnn keys add --origin`."
        )


def check_origin_without_key(headers: Headers, settings: Settings) -> None:
    origin = _foreign_origin(headers)
    if origin is not None and not {origin, ANY_ORIGIN} & set(settings.cors_origins):
        raise Forbidden("A page from another origin must be listed in TICNN_CORS_ORIGINS.")


def check_host(headers: Headers, settings: Settings) -> None:
    """DNS rebinding needs a name that its owner controls; an address is no such name."""
    host = ""
    with suppress(ValueError):
        host = urlsplit(f"//{headers.get('host', 'localhost')}").hostname or ""
        ipaddress.ip_address(host)
        return
    if host != "localhost" and host not in map(str.lower, settings.allowed_hosts):
        raise Forbidden(
            f"Without a key, the host name {host!r} must be listed in TICNN_ALLOWED_HOSTS."
        )


def _foreign_origin(headers: Headers) -> str | None:
    """That of the page that sent a request. None for the server's own page, and for programs."""
    origin = headers.get("origin")
    if origin is None:  # pictures and links come without one, but browsers mark them too
        if headers.get("sec-fetch-site") not in ("cross-site", "same-site"):
            return None
        return "/".join(headers.get("referer", "").split("/")[:3])
    return None if origin.partition("://")[2] == headers.get("host") else origin
