"""Running the application on a socket."""

import gc
import ipaddress
import logging
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from uvicorn.server import HANDLED_SIGNALS

from service import logs
from service.api.allocator import limit_arenas
from service.api.app import create_app
from service.api.connections import dropping_stalled_readers
from service.settings import Settings
from ticnn.standalone import check_job, holds_collection
from ticnn.types.errors import InvalidInput
from ticnn.types.job_options import JobOptions

log = logging.getLogger(__name__)

GRACE_SECONDS = 20


def serve(settings: Settings, sources: Sequence[Path | str], job: JobOptions) -> None:
    limit_arenas()
    logs.configure(settings.log_format)
    check_job(sources, job)
    with _listen(settings) as listener, settings.open_collection() as collection:
        config = uvicorn.Config(
            create_app(collection, settings, sources, job),
            http=dropping_stalled_readers(settings.download_timeout),
            log_config=None,
            access_log=False,
            server_header=False,
            forwarded_allow_ips=settings.trusted_proxies,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Serving %s on http://%s:%d", settings.collection, host, listener.getsockname()[1])
        # Uvicorn repeats the signal once it has stopped; the collection must still be closed.
        # On Windows, Ctrl-Break takes the place of SIGTERM.
        for number in set(HANDLED_SIGNALS) - {signal.SIGINT}:
            signal.signal(number, lambda *_: sys.exit(0))
        gc.freeze()  # so that freeing an idle collection need not search the libraries' objects
        uvicorn.Server(config).run([listener])


def _is_guarded(settings: Settings) -> bool:
    if settings.has_keys or settings.allow_no_key:
        return True
    if not holds_collection(settings.collection):
        return False
    with settings.open_collection() as collection:
        return collection.needs_keys()


def _listen(settings: Settings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(
            settings.host or None, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or _is_guarded(settings)):
            raise InvalidInput(
                f"Listening on {settings.host} would open the collection to the network. "
                "Set a key in TICNN_API_KEY, make one with `ticnn keys add`, or pass "
                "--allow-no-key if something else guards the port."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
        # Accepted sockets inherit this. Without it, small answers wait 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except OSError as error:
        raise InvalidInput(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from error
    return listener
