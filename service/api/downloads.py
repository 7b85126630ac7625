"""Sending an open file a piece at a time: all of it, or the range that a client asks for."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

CHUNK_BYTES = 128 << 10
_ONE_RANGE = re.compile(r"bytes=([0-9]{0,100})-([0-9]{0,100})", re.IGNORECASE)


def requested_range(header: str, size: int) -> range | None:
    """The bytes that a Range header selects, or None for the whole file.

    RFC 9110 lets a server ignore the header, which this does for a malformed range or several.
    """
    parts = _ONE_RANGE.fullmatch(header.strip())
    if parts is None or not any(parts.groups()):
        return None
    first, last = parts.groups()
    if not first:  # the last so many bytes
        selected = range(max(0, size - int(last)), size)
    elif not last:
        selected = range(int(first), size)
    elif int(last) >= int(first):
        selected = range(int(first), min(int(last) + 1, size))
    else:
        return None
    if not selected:
        raise HTTPException(
            416,
            f"The range lies outside the file's {size:,} bytes. Ask for bytes=0-{size - 1}.",
            {"Content-Range": f"bytes */{size}"},
        )
    return selected


class Download(StreamingResponse):
    """Closes `file` once the response has ended, however it ends."""

    def __init__(
        self, file: BinaryIO, part: range | None, media_type: str, headers: Mapping[str, str]
    ) -> None:
        self._file = file
        size = file.seek(0, os.SEEK_END)
        sent = range(size) if part is None else part
        super().__init__(self._chunks(sent), 200 if part is None else 206, headers, media_type)
        self.headers["Accept-Ranges"] = "bytes"
        self.headers["Content-Length"] = str(len(sent))
        if part is not None:
            self.headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{size}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)

    def _chunks(self, sent: range) -> Iterator[bytes]:
        self._file.seek(sent.start)
        for position in sent[::CHUNK_BYTES]:
            yield self._file.read(min(CHUNK_BYTES, sent.stop - position))
