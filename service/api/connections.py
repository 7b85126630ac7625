"""Dropping the connection of a client that has stopped reading."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol


def dropping_stalled_readers(seconds: float) -> type[H11Protocol]:
    """Uvicorn's HTTP protocol, with a limit on how long a client may read nothing.

    Uvicorn has none, and the application cannot supply it: a connection that the application
    closes stays open until its buffer has been sent.
    """

    class Protocol(H11Protocol):
        _check: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            transport.set_write_buffer_limits(high=0)  # writing pauses whenever bytes are unsent

        def pause_writing(self) -> None:
            super().pause_writing()
            self._schedule_check()

        def resume_writing(self) -> None:
            self._cancel_check()
            super().resume_writing()

        def connection_lost(self, exc: Exception | None) -> None:
            self._cancel_check()
            super().connection_lost(exc)

        def _schedule_check(self) -> None:
            unsent = self.transport.get_write_buffer_size()
            self._check = self.loop.call_later(seconds, self._drop_if_stalled, unsent)

        def _cancel_check(self) -> None:
            if self._check:
                self._check.cancel()

        def _drop_if_stalled(self, unsent_before: int) -> None:
            if self.transport.get_write_buffer_size() < unsent_before:
                self._schedule_check()
            else:
                self.transport.abort()

    return Protocol
