"""Checking URLs, and naming what they lead to without their secrets."""

import hashlib
import re
from pathlib import PurePosixPath

import httpx

from ticnn.types.errors import SourceError

LONGEST_URL = 8000
LONGEST_NAME = 400

_TOKEN = re.compile(
    r"(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{20,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE
)
# Parameters that give a version or a signature, and so change while the picture stays.
_PASSING = re.compile(
    r"_|v|ver|version|t|ts|timestamp|updated(_?at)?|cb|token|sig|signature|expires|policy"
    r"|key-pair-id|x-(amz|goog)-.*",
    re.IGNORECASE,
)
_UNFIT_FOR_A_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f#]")


def parse(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Its errors leave out the text, which may hold a password."""
    try:
        url = base.join(text) if base else httpx.URL(text)
        is_valid = bool(url.host) and 0 < port_of(url) < 65536 and len(text) <= LONGEST_URL
    except (httpx.InvalidURL, ValueError):
        raise SourceError("It is not a valid URL.") from None
    if url.scheme not in ("http", "https"):
        raise SourceError("Only http and https URLs are fetched.")
    if not is_valid:
        raise SourceError("It is not a valid URL.")
    return url


def host_of(url: httpx.URL) -> str:
    """In ASCII, as a resolver takes it."""
    return url.raw_host.decode("ascii")


def port_of(url: httpx.URL) -> int:
    return (443 if url.scheme == "https" else 80) if url.port is None else url.port


def without_login(url: httpx.URL) -> httpx.URL:
    return url.copy_with(userinfo=b"")


def origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode('ascii')}"


def masked(url: httpx.URL) -> str:
    """Without the password. Short hashes stand for tokens, the query and the user's name.

    So two feeds that differ only in those are still told apart.
    """
    path = url.raw_path.partition(b"?")[0].decode("ascii")
    path = _TOKEN.sub(lambda token: f"~{_hash(token[0])}", path)
    hidden = url.username + url.query.decode("ascii")
    return origin_of(url) + path + (f"?~{_hash(hidden)}" if hidden else "")


def file_name(url: httpx.URL) -> str | None:
    """None if the URL has none, or if that may be a secret."""
    name = PurePosixPath(url.path).name
    return None if _TOKEN.search(name) else fit_for_a_name(name) or None


def picture_path(url: httpx.URL) -> str:
    """What a picture is called in its source: its host and path, which a new version keeps."""
    query = [pair for pair in url.params.multi_items() if not _PASSING.fullmatch(pair[0])]
    path = PurePosixPath(url.netloc.decode("ascii") + url.path)
    if query:
        path = path.parent / f"{path.stem}~{_hash(repr(sorted(query)))}{path.suffix}"
    return fit_for_a_name(str(path))


def fit_for_a_name(text: str) -> str:
    name = _UNFIT_FOR_A_NAME.sub(lambda found: f"%{ord(found[0]):02X}", text)
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[: LONGEST_NAME - 70]}~{_hash(name)}~{name[-50:]}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
