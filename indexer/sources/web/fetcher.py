"""Downloads with retries, redirects and conditional requests, within limits of size and time."""

import base64
import gzip
import hashlib
import io
import socket
import ssl
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import lru_cache
from http.client import responses
from typing import NamedTuple

import httpcore
import httpx

from indexer.sources.web import urls
from indexer.sources.web.connections import Clock, TooSlow, new_connection
from indexer.sources.web.guard import Guard
from indexer.store.feeds import Download
from ticnn.types.errors import Cancelled, SourceError

ATTEMPTS = 4
FIRST_PAUSE = 0.5  # seconds before the second attempt. It doubles
LONGEST_PAUSE = 60  # a server that asks for more is left alone until the next sync
MOST_REDIRECTS = 8
SILENT_DOWNLOADS = 20  # in a row without an answer, after which a host is given up
GZIP_SIGNATURE = b"\x1f\x8b"

_REDIRECTS = (301, 302, 303, 307, 308)
_PASSING = (408, 425, 429, 500, 502, 503, 504)
_HEADERS = {
    "User-Agent": "ticnn",
    "Accept": "*/*",
    "Accept-Encoding": "gzip",
}


class Allowance(NamedTuple):
    """For one download."""

    size: int  # bytes, both as sent and unpacked
    seconds: float  # for one attempt, with its redirects


class Answer(NamedTuple):
    download: Download
    data: bytes | None  # None if it has not changed
    final_url: httpx.URL  # after redirects


@dataclass
class _Host:
    paused_until: float = 0.0
    silent: int = 0  # downloads in a row
    idle: list[httpcore.HTTPConnection] = field(default_factory=list)


class _TryAgain(Exception):
    def __init__(self, reason: str, silent_host: _Host | None = None) -> None:
        super().__init__(reason)
        self.silent_host = silent_host


class Fetcher:
    """Threads may share it. Every failure is a `SourceError` that names only the host.

    The credentials in `login` are sent to that URL's origin, and nowhere else.
    """

    def __init__(self, guard: Guard, connections: int, login: httpx.URL | None = None) -> None:
        self._guard = guard
        self._connections = connections
        self._login = login
        self._stopping = threading.Event()
        self._clock = Clock(self._stopping)
        self._hosts: dict[str, _Host] = defaultdict(_Host)  # by origin
        self._lock = threading.Lock()

    def get(self, known: Download, allowance: Allowance) -> Answer:
        """The request is conditional if `known` has an ETag or a time."""
        url = urls.parse(known.url)
        attempt = 0
        while True:
            try:
                return self._follow(url, known, allowance)
            except _TryAgain as failure:
                attempt += 1
                if attempt == ATTEMPTS:
                    if failure.silent_host:
                        failure.silent_host.silent += 1
                    raise SourceError(str(failure)) from None
            self._sleep(FIRST_PAUSE * 2 ** (attempt - 1))

    def stop(self) -> None:
        """Make the downloads that are under way raise `Cancelled`."""
        self._stopping.set()

    def close(self) -> None:
        with self._lock:
            for host in self._hosts.values():
                while host.idle:
                    host.idle.pop().close()

    def _follow(self, url: httpx.URL, known: Download, allowance: Allowance) -> Answer:
        seconds = allowance.seconds
        login = url if url.userinfo else self._login
        for _ in range(MOST_REDIRECTS + 1):
            with self._turn(url) as host:
                self._clock.deadline = time.monotonic() + seconds
                request = _request(url, known, login)
                status, headers, data = self._exchange(url, host, request, allowance.size)
                seconds = self._clock.deadline - time.monotonic()
            if status == 200:
                return Answer(_download(known.url, headers, data), data, url)
            if status == 304 and (known.etag or known.modified):
                return Answer(known, None, url)
            if status not in _REDIRECTS or "location" not in headers:
                raise _failure(url, host, status, headers)
            url = urls.without_login(urls.parse(headers["location"], url))
        raise SourceError(f"It redirects more than {MOST_REDIRECTS} times.")

    @contextmanager
    def _turn(self, url: httpx.URL) -> Iterator[_Host]:
        """Wait for one of the host's connections, and for any pause that it has asked for."""
        with self._lock:
            host = self._hosts[urls.origin_of(url)]
        with _slots(urls.host_of(url), self._connections):
            if host.silent >= SILENT_DOWNLOADS:
                raise SourceError(f"{url.host} does not answer, so it was not asked for this.")
            while (pause := host.paused_until - time.monotonic()) > 0:
                if pause > LONGEST_PAUSE:
                    raise SourceError(f"{url.host} has asked for a long pause (Retry-After).")
                self._sleep(pause)
            yield host

    def _exchange(
        self, url: httpx.URL, host: _Host, request: httpcore.Request, limit: int
    ) -> tuple[int, httpx.Headers, bytes]:
        connection = self._idle_connection(host) or new_connection(url, self._guard, self._clock)
        with _explained(url, host):
            response = connection.handle_request(request)
            try:
                headers = httpx.Headers(response.headers)
                # Reading to the end keeps the connection open. An error page is not worth it.
                data = _body(response, headers, limit) if response.status in (200, 304) else b""
            finally:
                response.close()
        with self._lock:
            host.silent = 0
            if connection.is_available():
                host.idle.append(connection)
        return response.status, headers, data

    def _idle_connection(self, host: _Host) -> httpcore.HTTPConnection | None:
        with self._lock:
            while host.idle:
                connection = host.idle.pop()
                if not connection.has_expired():
                    return connection
                connection.close()
        return None

    def _sleep(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Cancelled("The download was stopped.")


def gunzip(data: bytes, limit: int) -> bytes:
    """It unpacks no more than `limit` bytes, however well they were compressed."""
    unpacked = bytearray()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while block := file.read(1 << 20):
                unpacked += block
                check_size(len(unpacked), limit)
    except (EOFError, OSError, zlib.error):
        raise SourceError("Its gzip data is cut off or damaged.") from None
    return bytes(unpacked)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise SourceError(f"It is larger than the limit of {limit:,} bytes.")


@lru_cache(maxsize=1024)
def _slots(_host: str, connections: int) -> threading.Semaphore:
    """The limit for a host holds across all the feeds and collections of this process."""
    return threading.Semaphore(connections)


def _request(url: httpx.URL, known: Download, login: httpx.URL | None) -> httpcore.Request:
    headers = {"Host": url.netloc.decode("ascii"), **_HEADERS}
    if known.etag:
        headers["If-None-Match"] = known.etag
    elif known.modified:
        headers["If-Modified-Since"] = known.modified
    if login and login.userinfo and urls.origin_of(login) == urls.origin_of(url):
        secret = base64.b64encode(f"{login.username}:{login.password}".encode()).decode()
        headers["Authorization"] = f"Basic {secret}"
    target = httpcore.URL(
        scheme=url.raw_scheme, host=url.raw_host, port=urls.port_of(url), target=url.raw_path
    )
    return httpcore.Request("GET", target, headers=list(headers.items()))


def _body(response: httpcore.Response, headers: httpx.Headers, limit: int) -> bytes:
    length = headers.get("content-length", "")
    check_size(int(length) if length.isdecimal() else 0, limit)
    data = bytearray()
    for block in response.iter_stream():
        data += block
        check_size(len(data), limit)
    is_packed = "gzip" in headers.get("content-encoding", "").lower()
    return gunzip(bytes(data), limit) if is_packed and data else bytes(data)


def _download(url: str, headers: httpx.Headers, data: bytes) -> Download:
    etag, modified = (
        value if value.isascii() and len(value) < 500 else ""
        for value in (headers.get("etag", ""), headers.get("last-modified", ""))
    )
    if modified == headers.get("date"):  # it may change again within this second
        modified = ""
    return Download(url, etag, modified, hashlib.sha256(data).hexdigest(), len(data))


def _failure(url: httpx.URL, host: _Host, status: int, headers: httpx.Headers) -> Exception:
    reason = f"{url.host} answered {status} {responses.get(status, '')}".strip() + "."
    if status not in _PASSING:
        return SourceError(reason)
    pause = _retry_after(headers.get("retry-after", ""))
    host.paused_until = max(host.paused_until, time.monotonic() + pause)
    return _TryAgain(reason)


def _retry_after(text: str) -> float:
    """The header gives seconds or a date."""
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0.0


@contextmanager
def _explained(url: httpx.URL, host: _Host) -> Iterator[None]:
    """Without the library's own text, which can quote what the other side sent."""
    try:
        yield
    except TooSlow:
        host.silent += 1
        raise SourceError(f"{url.host} took too long to send it.") from None
    except socket.gaierror as error:
        reason = f"The host {url.host} was not found."
        if error.errno == socket.EAI_AGAIN:
            raise _TryAgain(reason, host) from None
        raise SourceError(reason) from None
    except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
        cause = error.__cause__
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = f"The certificate of {url.host} is not valid: {cause.verify_message}"
            raise SourceError(f"{reason.rstrip('.')}.") from None
        raise _TryAgain(f"{url.host} does not answer.", host) from None
    except (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError, OSError):
        raise _TryAgain(f"The answer from {url.host} was cut off.") from None
