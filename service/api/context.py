"""What the routes are given: the collection, its host, the settings, and the client's presence."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated

import anyio.to_thread
from fastapi import Depends, HTTPException, Request, UploadFile

from service.api.caller import NO_PICTURE, Caller, Calling
from service.settings import Settings
from ticnn import Collection
from ticnn.hosting import Host, Hosts
from ticnn.types.errors import NotFound
from ticnn.types.names import DEFAULT_NAME

CLIENT_CLOSED = 499  # nginx's status. Only the log and the metrics see it


@dataclass(frozen=True)
class Context:
    collection: Collection
    host: Host
    settings: Settings
    caller: Caller
    hosts: Hosts

    @contextmanager
    def sibling(self, name: str) -> Iterator[Collection]:
        """Another collection of the server, if the caller's key covers it."""
        self.caller.require(name)
        with self.hosts.lend(name) as host:
            yield host.collection

    @contextmanager
    def bytes_of(self, upload: UploadFile) -> Iterator[bytes]:
        """An upload waits on disk until there is room for it in memory."""
        with self.host.upload_memory.claim(upload.size or 0):
            yield upload.file.read()


async def _context(request: Request, caller: Calling) -> AsyncIterator[Context]:
    """That of the collection which the request is for. It stays open until the answer is sent."""
    hosts: Hosts = request.app.state.hosts
    with ExitStack() as lent:
        host = hosts.default
        if caller.is_scoped or caller.collection != DEFAULT_NAME:
            host = await anyio.to_thread.run_sync(_host_for, caller, hosts, lent)
        yield Context(host.collection, host, request.app.state.settings, caller, hosts)


def _host_for(caller: Caller, hosts: Hosts, lent: ExitStack) -> Host:
    try:
        host = lent.enter_context(hosts.lend(caller.collection))
    except NotFound:
        if caller.role == "search" and not caller.has_key:
            raise NotFound(NO_PICTURE) from None
        raise
    return host.scoped() if caller.is_scoped else host


Shared = Annotated[Context, Depends(_context)]


async def _collection(context: Shared) -> Collection:
    return context.collection


async def _host(context: Shared) -> Host:
    return context.host


async def _presence(request: Request) -> Callable[[], None]:
    """Gives a function, for any worker thread, that raises once the client has gone."""
    loop = asyncio.get_running_loop()

    def require_client() -> None:
        if asyncio.run_coroutine_threadsafe(request.is_disconnected(), loop).result():
            raise HTTPException(CLIENT_CLOSED, "The client has closed the connection.")

    return require_client


Opened = Annotated[Collection, Depends(_collection)]
Hosting = Annotated[Host, Depends(_host)]
RequireClient = Annotated[Callable[[], None], Depends(_presence)]
