"""Thumbnails of the worst queries as they were searched for: edited, cropped or from outside."""

import base64
from collections.abc import Callable
from dataclasses import replace

from model.imaging import Picture
from ticnn.types.errors import TicnnError
from ticnn.types.evaluation import Evaluation, QueryResult

SIDE = 192


class QueryPictures:
    """Keeps the way to each picture, and reads only the few that a result shows."""

    def __init__(self) -> None:
        self._readers: dict[tuple[str, str, str | None], Callable[[], Picture]] = {}

    def add(self, query: QueryResult, read: Callable[[], Picture]) -> None:
        if query.average_precision < 1:
            self._readers[_key(query)] = read

    def put_into(self, evaluation: Evaluation) -> Evaluation:
        worst = [replace(q, thumbnail=self._thumbnail(q)) for q in evaluation.worst_queries]
        return replace(evaluation, worst_queries=worst)

    def _thumbnail(self, query: QueryResult) -> str | None:
        read = self._readers.get(_key(query))
        if read is None:
            return None
        try:
            return base64.b64encode(read().thumbnail(SIDE)).decode()
        except TicnnError:  # the file has gone since it was searched for
            return None


def _key(query: QueryResult) -> tuple[str, str, str | None]:
    return query.name, query.group, query.edit
