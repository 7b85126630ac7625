"""The protocol `searches`: the log's confirmed searches are asked again."""

import numpy as np

from indexer.evaluation import metrics
from indexer.evaluation.result import ranked
from indexer.evaluation.thresholds import Answers
from indexer.execution.threads import in_parallel
from indexer.search.query_builder import QueryBuilder
from indexer.search.searcher import Searcher
from indexer.search.types import Hit
from indexer.store.searches import SearchTable, StoredSearch
from indexer.store.store import Store
from ticnn.types.errors import Conflict, NotFound, Problem
from ticnn.types.evaluation import QueryResult
from ticnn.types.progress import Progress, Reporter
from ticnn.types.search_options import SearchOptions

DEPTH = 10
ENOUGH = 30  # searches, for figures that are more than a hint


class ConfirmedRun:
    """A search that was confirmed as "none of these" counts as one for something absent."""

    def __init__(self, store: Store, searcher: Searcher, builder: QueryBuilder) -> None:
        self._table = SearchTable(store.database)
        self._searcher = searcher
        self._builder = builder
        self._searches = [each for each in self._table.all() if each.status == "confirmed"]
        self._visits = {each.view_id: each.visit for each in self._searches if each.view_id}
        if not self._visits:
            raise Conflict(
                "No search has been confirmed as a product yet. Name the right product of some "
                "searches in the search log, or with `ticnn feedback`."
            )
        self._present = store.images.present()
        self._views, self._descriptors = searcher.neighbours.table.fetch(self._visits)
        self.results: list[QueryResult] = []  # of those that name an item
        self.answers: list[Answers] = []
        self.skipped: list[Problem] = []

    def run(self, options: SearchOptions, report: Reporter) -> None:
        found = in_parallel(lambda search: self._hits(search, options), self._searches)
        for done, (search, hits) in enumerate(zip(self._searches, found, strict=True), start=1):
            if hits is None:
                self.skipped.append(Problem(_name(search), "It was deleted meanwhile."))
            else:
                self._score(search, hits, rerank=options.rerank)
            report(Progress("searching", done, len(self._searches)))

    def warnings(self) -> list[str]:
        if len(self.answers) >= ENOUGH:
            return []
        return [f"With under {ENOUGH} confirmed searches, the figures and the threshold are rough."]

    def _hits(self, search: StoredSearch, options: SearchOptions) -> list[Hit] | None:
        """Without the views that give the answer away: the same person's, and copies of its own."""
        from indexer.search.rankings import RESAVED  # which loads OpenCV

        try:
            query = self._builder.of_file(self._table.photo(search.id), bulk=True)
        except NotFound:
            return None
        own = [view for view, visit in self._visits.items() if visit == search.visit]
        copies = self._views[self._descriptors @ query.descriptor >= RESAVED]
        among = np.setdiff1d(self._present, np.array([*own, *copies], np.int64))
        return self._searcher.search([query], options, among)[0]

    def _score(self, search: StoredSearch, hits: list[Hit], *, rerank: bool) -> None:
        relevant = [hit.item is not None and hit.item.id == search.item for hit in hits]
        values = [(hit.confidence or 0.0) if rerank else hit.score for hit in hits]
        self.answers.append(Answers(values, relevant, absent=search.item is None))
        if search.item is None:
            return
        # It names the view and holds no picture, so the photo goes when the view does.
        result = QueryResult(
            id=search.view_id,
            name=_name(search),
            group=search.item,
            edit=None,
            ns_score=metrics.ns_score(relevant),
            ns_score_without_distractors=metrics.ns_score(relevant),
            average_precision=metrics.average_precision(relevant, 1),
            first_correct=relevant.index(True) + 1 if any(relevant) else None,
            results=ranked(hits, relevant),
        )
        self.results.append(result)


def _name(search: StoredSearch) -> str:
    return f"search {search.id}"
