"""The folders under which a server's clients may have it read."""

import os
from collections.abc import Iterable
from pathlib import Path

from indexer.sources import printable
from indexer.sources.locations import is_web
from ticnn.types.errors import Forbidden, InvalidInput


class Roots:
    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = list(dict.fromkeys(Path(os.path.realpath(each)) for each in folders))

    def __bool__(self) -> bool:
        return bool(self._folders)

    def shown(self) -> list[str]:
        return [printable(os.fsencode(folder)) for folder in self._folders]

    def allow(self, real_path: Path) -> bool:
        return any(real_path.is_relative_to(folder) for folder in self._folders)

    def find_source(self, text: str) -> Path | str:
        """The same as `find`, but a feed's URL passes. Its job guards what it connects to."""
        return text if is_web(text) else self.find(text)

    def find(self, text: str) -> Path:
        """A client's path, absolute or relative to a root. Links are resolved before the check."""
        if "://" in text:
            raise InvalidInput(
                "The server fetches no URL but a feed's. Give a path under one of its roots."
            )
        try:
            candidates = [Path(os.path.realpath(folder / text)) for folder in self._folders]
        except ValueError as error:
            raise InvalidInput(f"{text!r} is not a valid path.") from error
        allowed = list(filter(self.allow, candidates))
        if allowed:
            return next(filter(os.path.exists, allowed), allowed[0])
        raise Forbidden(f"{text!r} is outside the server's roots. Add its folder to TICNN_ROOTS.")
