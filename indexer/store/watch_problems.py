"""Which sources the running servers cannot watch. It is stored, so that any process can tell."""

import uuid
from contextlib import suppress
from dataclasses import astuple

from indexer.store.backend import Backend
from indexer.store.preferences import Preferences
from ticnn.types.errors import Problem, TicnnError

_PREFERENCE = "watch_problems"  # by the server that has them


class WatchProblems:
    """A server holds a lock while it has problems, so those of a killed server do not linger."""

    def __init__(self, database: Backend) -> None:
        self._database = database
        self._preferences = Preferences(database)
        self._owner = uuid.uuid4().hex
        self._presence = database.presence(self._owner)
        self._published: list[Problem] = []

    def all(self) -> list[Problem]:
        pairs = (tuple(pair) for problems in self._of_living().values() for pair in problems)
        return [Problem(*pair) for pair in dict.fromkeys(pairs)]

    def publish(self, problems: list[Problem]) -> None:
        """Cheap unless they have changed. If the store fails, the next call tries again."""
        if problems == self._published:
            return
        with suppress(TicnnError, OSError):
            if problems:
                self._presence.hold()
            with self._database.write():
                own = {self._owner: list(map(astuple, problems))}
                self._preferences.set(_PREFERENCE, self._of_living() | own)
            self._published = problems

    def close(self) -> None:
        self._presence.release()

    def _of_living(self) -> dict[str, list[list[str]]]:
        return {
            owner: problems
            for owner, problems in self._preferences.get(_PREFERENCE, {}).items()
            if problems and (owner == self._owner or not self._presence.is_gone(owner))
        }
