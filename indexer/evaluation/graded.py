"""The Revisited Oxford and Paris protocol: three setups, each scored over the whole ranking."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np

from indexer.evaluation import metrics
from indexer.evaluation.cases import UNREADABLE, QuerySets, outside_photos
from indexer.evaluation.graded_truth import GradedQuery, graded_truth
from indexer.evaluation.query_pictures import QueryPictures
from indexer.evaluation.result import ranked
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Ids
from indexer.search.searcher import Searcher
from indexer.search.types import Hit, Query
from indexer.sources import Folder
from indexer.store.descriptors import DescriptorTable
from indexer.store.store import Store
from model.imaging import Picture
from ticnn.types.errors import InvalidInput, NotFound, Problem
from ticnn.types.evaluation import QueryResult, SetupScore
from ticnn.types.progress import Progress, Reporter
from ticnn.types.search_options import SearchOptions

# The grades that count as right in each setup. The other graded images leave the ranking.
SETUPS = {"easy": {"easy"}, "medium": {"easy", "hard"}, "hard": {"hard"}}
HEADLINE = "medium"
QUERIES_A_PASS = 32  # over the descriptors; each takes four bytes for every image


@dataclass(frozen=True)
class _Searched:
    graded: GradedQuery
    query: Query
    hits: list[Hit]  # the head of the ranking, from the ordinary search


def ranks_of_right(ranking: Ids, grades: dict[int, str], setup: str) -> list[int]:
    """Ascending from 0, in the ranking without the images that the setup ignores."""
    right = [image_id for image_id, grade in grades.items() if grade in SETUPS[setup]]
    ignored = [image_id for image_id, grade in grades.items() if grade not in SETUPS[setup]]
    counted = ranking[~np.isin(ranking, ignored)]
    return np.flatnonzero(np.isin(counted, right)).tolist()


def average_precision(ranks: list[int]) -> float:
    return metrics.precision_area(ranks, trapezoid=True) / len(ranks)


def setup_score(name: str, ranks_by_query: list[list[int]]) -> SetupScore:
    def precision(depth: int) -> float:
        return round(fmean(metrics.precision_at(ranks, depth) for ranks in ranks_by_query), 4)

    mean = round(fmean(map(average_precision, ranks_by_query)), 4)
    return SetupScore(name, len(ranks_by_query), mean, precision(1), precision(5), precision(10))


class GradedRun:
    def __init__(
        self,
        store: Store,
        table: DescriptorTable,
        sets: QuerySets,
        protocol: str,
        folder: Folder | None,
    ) -> None:
        """`folder` holds query photos that are not in the collection."""
        self._store = store
        self._table = table
        self._sets = sets
        self.skipped: list[Problem] = []
        self._outside, outside = outside_photos(folder, self.skipped) if folder else ({}, {})
        stored = list(store.images.names(only_shown=True))
        self._names = dict(stored) | outside
        self.truth = graded_truth(protocol, stored, list(outside.items()))
        graded = {image_id for query in self.truth.queries for image_id in query.grades}
        # As in the protocol, a photo that is only a query is in no ranking.
        only_queries = [q.image_id for q in self.truth.queries if q.image_id not in graded]
        present = np.intersect1d(table.ids(), store.images.shown())
        self._among = np.setdiff1d(present, only_queries).astype(np.int64)
        self.distractors = len(np.setdiff1d(self._among, list(graded)))
        self.results: list[QueryResult] = []  # in the headline setup
        self.pictures = QueryPictures()
        self._ranks: dict[str, list[list[int]]] = {setup: [] for setup in SETUPS}

    def run(self, searcher: Searcher, options: SearchOptions, report: Reporter) -> list[SetupScore]:
        def search(graded: GradedQuery) -> _Searched | None:
            try:
                query = self._query(graded)
                return _Searched(graded, query, searcher.search([query], options, self._among)[0])
            except (*UNREADABLE, InvalidInput) as error:
                self.skipped.append(Problem(self._names[graded.image_id], str(error)))
                return None

        total = len(self.truth.queries)
        with closing(in_parallel(search, self.truth.queries)) as searches:
            for batch in chunks(enumerate(searches, start=1), QUERIES_A_PASS):
                readable = [searched for _, searched in batch if searched]
                for searched, ranking in zip(readable, self._rankings(readable), strict=True):
                    self._score(searched, ranking)
                report(Progress("searching", batch[-1][0], total))
        return [setup_score(name, ranks) for name, ranks in self._ranks.items() if ranks]

    def _query(self, graded: GradedQuery) -> Query:
        if graded.image_id in self._outside:
            return self._sets.of_entry(self._outside[graded.image_id], graded.box)
        image = self._store.images.get(graded.image_id)
        box = graded.box.within(image.width, image.height) if graded.box else None
        return self._sets.builder.of_image(image, box, bulk=True)

    def _picture(self, graded: GradedQuery) -> Picture:
        file = self._outside.get(graded.image_id) or self._store.images.get(graded.image_id)
        return self._sets.picture_of(file, graded.box)

    def _rankings(self, batch: list[_Searched]) -> Iterator[Ids]:
        """Each query's hits, and then every other image in the order of its cosine."""
        if not batch:
            return
        queries = np.stack([searched.query.descriptor for searched in batch])
        pages = [(ids, queries @ descriptors.T) for ids, descriptors in self._table.pages()]
        if not pages:
            raise NotFound("The model has described no image.")
        ids = np.concatenate([ids for ids, _ in pages])
        is_ranked = np.isin(ids, self._among)
        for row, searched in enumerate(batch):
            cosines = np.concatenate([scores[row] for _, scores in pages])
            rest = ids[is_ranked][np.argsort(-cosines[is_ranked], kind="stable")]
            head = np.array([hit.image.id for hit in searched.hits], np.int64)
            yield np.concatenate([head, rest[~np.isin(rest, head)]])

    def _score(self, searched: _Searched, ranking: Ids) -> None:
        graded = searched.graded
        name = self._names[graded.image_id]
        grades = graded.grades | {graded.image_id: "junk"}  # it may answer another query
        ranks = {setup: ranks_of_right(ranking, grades, setup) for setup in SETUPS}
        if not ranks[HEADLINE]:
            self.skipped.append(Problem(name, "The collection holds none of its answers."))
            return
        for setup in filter(ranks.get, SETUPS):
            self._ranks[setup].append(ranks[setup])
        shown = [hit for hit in searched.hits if grades.get(hit.image.id) != "junk"]
        result = QueryResult(
            id=None if graded.image_id in self._outside else graded.image_id,
            name=name,
            group=graded.group,
            edit=None,
            ns_score=0,
            ns_score_without_distractors=0,
            average_precision=average_precision(ranks[HEADLINE]),
            first_correct=ranks[HEADLINE][0] + 1,
            results=ranked(shown, [hit.image.id in grades for hit in shown]),
        )
        self.results.append(result)
        if graded.box or result.id is None:
            self.pictures.add(result, partial(self._picture, graded))
