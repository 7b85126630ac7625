"""Requests to a server: the key, retries, and its errors as exceptions."""

import random
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import httpx
from pydantic import TypeAdapter

from ticnn.types import errors
from ticnn.types.names import checked_name, route_in
from ticnn.warning import warn_caller

FIRST_PAUSE = 0.25  # seconds; it doubles with each retry, unless the server names a time
LONGEST_PAUSE = 30.0
BY_STATUS: dict[int, type[errors.TicnnError]] = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    422: errors.InvalidInput,
    429: errors.Busy,
    503: errors.Busy,
    507: errors.DiskFull,
}

Kind = TypeVar("Kind")

_reader: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def parsed(kind: type[Kind], answer: Any) -> Kind:
    """JSON as a result's class. What a newer server sends besides its fields is dropped."""
    return cast(Kind, _reader(kind).validate_python(answer))


class Connection:
    """It takes routes as the default collection has them, and sends them to its own."""

    def __init__(
        self, url: str, key: str | None, timeout: float | None, retries: int, collection: str
    ) -> None:
        self.collection = checked_name(collection)
        self._url = _checked_url(url)
        self._headers = {"X-API-Key": _checked_key(key)} if key else {}
        self._timeout = timeout
        self._retries = retries
        self._http = self._new_pool()

    def __str__(self) -> str:
        return str(self._url.copy_with(userinfo=b""))

    def to(self, collection: str) -> "Connection":
        key = self._headers.get("X-API-Key")
        return Connection(str(self._url), key, self._timeout, self._retries, collection)

    def close(self) -> None:
        """A later request opens a new connection: a result's thumbnail may still be asked for."""
        self._http.close()

    def json(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        """The answer's JSON. Any `warning` in it is also given as a `TicnnWarning`."""
        response = self.send(method, path, **request)
        try:
            answer: dict[str, Any] = response.json()
        except ValueError:
            raise errors.TicnnError(f"{self} did not answer with JSON. Check the URL.") from None
        warn_caller(answer.get("warning"))
        return answer

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        """Only a 429 or a 503 is retried. After any other failure, a write may have happened."""
        path = route_in(self.collection, path)
        response = self._send_once(method, path, request)
        for attempt in range(self._retries):
            if response.status_code not in (429, 503):
                break
            time.sleep(_pause(response, attempt))
            response = self._send_once(method, path, request)
        if not response.is_success:
            raise self._error(response)
        return response

    def _new_pool(self) -> httpx.Client:
        return httpx.Client(base_url=self._url, headers=self._headers, timeout=self._timeout)

    def _send_once(self, method: str, path: str, request: dict[str, Any]) -> httpx.Response:
        try:
            if self._http.is_closed:
                with self._new_pool() as http:
                    return http.request(method, path, **request)
            return self._http.request(method, path, **request)
        except httpx.TimeoutException as error:
            raise errors.Unreachable(
                f"{self} did not answer within {self._timeout} s. Try again, or raise `timeout`."
            ) from error
        except httpx.RequestError as error:
            raise errors.Unreachable(
                f"{self} cannot be reached ({error}). Check the URL, and that `ticnn serve` runs."
            ) from error

    def _error(self, response: httpx.Response) -> errors.TicnnError:
        status = response.status_code
        if response.headers.get("content-type", "").startswith("application/problem+json"):
            problem = response.json()
        else:  # a proxy's page, or another program's
            problem = {"detail": f"{self} answered {status} {response.reason_phrase}."}
        if response.has_redirect_location:
            problem = {"detail": f"{self} redirects to {response.headers['location']}. Use that."}
        kind = errors.BY_NAME.get(problem.get("error"), BY_STATUS.get(status, errors.TicnnError))
        remedy = " In Python, pass it as ticnn.Client(url, key=...)." if status == 401 else ""
        error = kind(f"{problem.get('detail')}{remedy}")
        error.status = status
        return error


def _pause(response: httpx.Response, attempt: int) -> float:
    asked = response.headers.get("retry-after", "")
    seconds = int(asked) if asked.isdecimal() else FIRST_PAUSE * 2 ** min(attempt, 10)
    # Spread out, so that clients that were refused together do not return together.
    return float(min(seconds, LONGEST_PAUSE)) * random.uniform(1, 1.25)


def _checked_url(url: str) -> httpx.URL:
    text = str(url)
    advice = "Write it as http://localhost:8000. For a local collection, use ticnn.Collection."
    try:
        parsed = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL:
        raise errors.InvalidInput(f"The server's URL cannot be read. {advice}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host.strip("."):
        raise errors.InvalidInput(f"The server's URL needs http or https, and a host. {advice}")
    return parsed


def _checked_key(key: str) -> str:
    key = key.strip()  # one that was read from a file ends in a line break
    if not (key.isascii() and key.isprintable()):
        raise errors.InvalidInput("An API key holds only printable ASCII. Copy it again.")
    return key
