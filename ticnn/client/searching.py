"""Searching."""

from typing import Any

from ticnn.client.base import Base, query_parameters, upload_field
from ticnn.connection import parsed
from ticnn.searches import Searches, SearchKind, Subject
from ticnn.types.environment import chosen
from ticnn.types.results import Result, Results


class Searching(Base, Searches):
    def _find(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Results:
        answer = self._search(kind, subject, options)
        results = Results(parsed(list[Result], answer["results"]), answer.get("warning"))
        results.search_id = answer.get("search_id")
        return self._shown(results)

    def _search(
        self, kind: SearchKind, subject: Subject, options: dict[str, Any]
    ) -> dict[str, Any]:
        if "rerank" in options:
            options["rerank"] = chosen("rerank", options["rerank"])
        params = query_parameters(**options)
        if isinstance(subject, bytes):
            return self._ask("POST", kind.route, params=params, files=upload_field(subject))
        if isinstance(subject, int):
            return self._ask("GET", kind.route.format(id=subject), params=params)
        if isinstance(subject, str):
            return self._ask("GET", kind.route, params=params | {"text": subject})
        return self._ask("POST", kind.route, params=params, json={"vector": subject})

    def _shown(self, results: Results) -> Results:
        for result in results:
            result._shown_by(self.thumbnail)
        return results
