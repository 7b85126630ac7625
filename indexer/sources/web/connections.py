"""HTTP connections that go only where a guard allows, and end on time.

They are made with httpcore, below httpx. So no proxy, cookie or `.netrc` of the environment
applies, and no URL is logged. A proxy would choose the address itself, out of the guard's sight.
"""

import math
import ssl
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import httpcore
import httpx

from indexer.sources.web.guard import Guard
from indexer.sources.web.urls import host_of, port_of
from ticnn.types.errors import Cancelled

CONNECT_SECONDS = 10
STALL_SECONDS = 30
KEEP_ALIVE_SECONDS = 4  # Apache closes an idle connection after five
_POLL_SECONDS = 0.25


class TooSlow(Exception):
    """The server has stalled, or its answer has taken too long."""


class Clock(threading.local):
    """Each thread's deadline for its request. A timeout on each read would let a slow drip last."""

    deadline = math.inf

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping

    def left(self, most: float) -> float:
        if self._stopping.is_set():
            raise Cancelled("The download was stopped.")
        seconds = min(self.deadline - time.monotonic(), most)
        if seconds <= 0:
            raise TooSlow
        return seconds


def new_connection(url: httpx.URL, guard: Guard, clock: Clock) -> httpcore.HTTPConnection:
    """It connects at its first request. A certificate is checked against the host's name."""
    return httpcore.HTTPConnection(
        httpcore.Origin(url.raw_scheme, host_of(url).encode(), port_of(url)),
        ssl_context=_certificates() if url.scheme == "https" else None,
        keepalive_expiry=KEEP_ALIVE_SECONDS,
        network_backend=_GuardedNetwork(guard, clock),
    )


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class _GuardedNetwork(httpcore.NetworkBackend):
    def __init__(self, guard: Guard, clock: Clock) -> None:
        self._guard = guard
        self._clock = clock

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        *first, last = self._guard.addresses(host, port)
        for address in first:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return self._connect(address, port)
        return self._connect(last, port)

    def _connect(self, address: str, port: int) -> httpcore.NetworkStream:
        seconds = self._clock.left(CONNECT_SECONDS)
        return _TimedStream(httpcore.SyncBackend().connect_tcp(address, port, seconds), self._clock)


class _TimedStream(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream, clock: Clock) -> None:
        self._stream = stream
        self._clock = clock

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        """It waits in short steps, so that a job can stop at once."""
        stalled_at = time.monotonic() + STALL_SECONDS
        while time.monotonic() < stalled_at:
            with suppress(httpcore.ReadTimeout):
                return self._stream.read(max_bytes, self._clock.left(_POLL_SECONDS))
        raise TooSlow

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, self._clock.left(STALL_SECONDS))

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        seconds = self._clock.left(CONNECT_SECONDS)
        secure = self._stream.start_tls(ssl_context, server_hostname, seconds)
        return _TimedStream(secure, self._clock)

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
