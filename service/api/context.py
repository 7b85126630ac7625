"""What the routes are given: the collection, its host, the settings, and the client's presence."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request, UploadFile

from service.settings import Settings
from ticnn import Collection
from ticnn.hosting import Host

CLIENT_CLOSED = 499  # nginx's status. Only the log and the metrics see it


@dataclass(frozen=True)
class Context:
    collection: Collection
    host: Host
    settings: Settings

    @contextmanager
    def bytes_of(self, upload: UploadFile) -> Iterator[bytes]:
        """An upload waits on disk until there is room for it in memory."""
        with self.host.upload_memory.claim(upload.size or 0):
            yield upload.file.read()


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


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
