"""Which key may use which route. A route is written as the default collection has it.

A new route is closed to search keys. It is open to read keys if it is a GET, and else closed.
"""

from fnmatch import fnmatchcase

from ticnn.types.errors import Forbidden
from ticnn.types.keys import Grant

PROBES = ("* /healthz", "* /readyz")
# These hold nothing of a collection.
PAGES = ("* /", "* /docs", "* /openapi.json", "* /favicon.ico", "* /static/*")
# Any page may load these without a key. A picture's route checks the token in its address.
EMBEDDED = ("GET /widget.js", "GET /v1/pictures/*")

FOR_SEARCH_KEYS = ("POST /v1/query", "GET /v1/search", "POST /v1/feedback")
FOR_READ_KEYS = (
    *FOR_SEARCH_KEYS,
    "GET *",
    "POST /v1/query/batch",
    "POST /v1/query/vector",
    "POST /v1/detect*",
    "POST /v1/preview",
)
NOT_FOR_READ_KEYS = ("* /v1/searches*", "GET /v1/feedback*", "* /v1/keys*")

# A key for some collections may use these, and is told only of its own.
ABOUT_ALL_COLLECTIONS = ("* /v1/collections*", "* /v1/keys*")
NOT_FOR_SCOPED_KEYS = ("* /metrics*", "POST /v1/collections*", "DELETE /v1/collections*")


def is_among(route: str, patterns: tuple[str, ...]) -> bool:
    """`route` is a method and a path, as in "GET /v1/images"."""
    return any(fnmatchcase(route, pattern) for pattern in patterns)


def check_route(grant: Grant, route: str) -> None:
    if grant.role == "search" and not is_among(route, FOR_SEARCH_KEYS):
        raise Forbidden("A search key may only search and send feedback. Use a read or write key.")
    only_reads = is_among(route, FOR_READ_KEYS) and not is_among(route, NOT_FOR_READ_KEYS)
    if grant.role == "read" and not only_reads:
        raise Forbidden("This key is read-only. Use a read-write key.")
    if grant.collections is not None and is_among(route, NOT_FOR_SCOPED_KEYS):
        raise Forbidden("This concerns the whole server, so it needs a key for all collections.")
