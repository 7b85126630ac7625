"""Scoring a collection, through the same search as any query."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from indexer.backends.index import Index
from indexer.evaluation import metrics
from indexer.evaluation.cases import UNREADABLE, Case, QuerySet, QuerySets, identical_to
from indexer.evaluation.confirmed import DEPTH, ConfirmedRun
from indexer.evaluation.edits import STORED_SCENE
from indexer.evaluation.graded import GradedRun
from indexer.evaluation.graded_truth import is_graded
from indexer.evaluation.near_copies import NearCopies
from indexer.evaluation.query_pictures import QueryPictures
from indexer.evaluation.result import LISTED, ranked, scores
from indexer.evaluation.stored_scenes import OpenScratch, StoredScenes
from indexer.evaluation.thresholds import Answers, threshold_fields
from indexer.execution.threads import chunks, in_parallel
from indexer.search.searcher import Searcher
from indexer.search.types import Hit
from indexer.sources import Folder
from indexer.store.store import Store
from ticnn.types.errors import Conflict, InvalidInput, NotFound, Problem
from ticnn.types.evaluation import Evaluation, QueryResult
from ticnn.types.job_options import Allowed, anywhere
from ticnn.types.progress import Progress, Reporter
from ticnn.types.search_options import SearchOptions

PUBLISHED = ("ukbench", "holidays")
MOST_SCENES = 1000  # each takes about 450 kB of the temporary folder


@dataclass(frozen=True)
class EvaluationOptions:
    protocol: str = "ukbench"  # or holidays, folders, transforms, searches, or a .csv or .pkl file
    rerank: bool | None = None  # None is as `reranks` says
    exact: bool = False
    queries: Path | None = None  # a folder of photos that are not in the collection
    sample: int = 100  # images that the transforms protocol edits
    allowed: Allowed = anywhere  # which real paths it may read
    model: str | None = None  # of the collection's; None is the default one

    def __post_init__(self) -> None:
        if self.sample < 1:
            raise InvalidInput(f"The sample must be at least 1, not {self.sample}.")
        if self.queries and self.protocol in ("transforms", "searches"):
            raise InvalidInput(
                f"The {self.protocol} protocol makes its own queries. Leave --queries out."
            )

    @property
    def reranks(self) -> bool:
        """Unless asked, a published protocol measures the paper's method, and others a search."""
        if self.rerank is not None:
            return self.rerank
        return self.protocol not in PUBLISHED and not is_graded(self.protocol)


@dataclass(frozen=True)
class _Ranking:
    case: Case
    hits: list[Hit]
    hits_without_distractors: list[Hit]


class Evaluator:
    def __init__(
        self,
        store: Store,
        index: Index,
        searcher: Searcher,
        sets: QuerySets,
        open_scratch: OpenScratch | None = None,
    ) -> None:
        """`open_scratch` gives an empty collection with the same model, for the stored scenes."""
        self._store = store
        self._index = index
        self._searcher = searcher
        self._sets = sets
        self._open_scratch = open_scratch

    def run(self, options: EvaluationOptions, report: Reporter) -> Evaluation:
        if is_graded(options.protocol):
            return self._run_graded(options, report)
        if options.protocol == "searches":
            return self._run_confirmed(options, report)
        started = time.monotonic()
        store = self._store
        tally = _Tally(store, options, NearCopies(store, self._index))
        queries = self._queries(options)
        search = _Search(store, self._searcher, options, queries)
        for ranking in search.rankings(report):
            tally.add(ranking, queries)
        if options.protocol == "transforms" and self._open_scratch is not None:
            for ranking in self._stored_scenes(self._open_scratch, options, queries, report):
                tally.add(ranking, queries)
        _require_results(tally.results, queries.skipped)
        set_aside = [*queries.truth.set_aside.values(), *queries.skipped]
        evaluation = Evaluation(
            **self._facts(options, started, set_aside),
            **scores(tally.results, with_ns=queries.stored),
            distractors=search.distractors,
            unmatched_rows=queries.truth.unmatched_rows,
            **threshold_fields(tally.answers, rerank=options.reranks),
            warnings=queries.truth.warnings,
        )
        return tally.pictures.put_into(evaluation)

    def _run_graded(self, options: EvaluationOptions, report: Reporter) -> Evaluation:
        started = time.monotonic()
        folder = Folder(options.queries, options.allowed) if options.queries else None
        run = GradedRun(self._store, self._index.table, self._sets, options.protocol, folder)
        search = replace(_search_options(options), k=metrics.MAP_DEPTH)
        setups = run.run(self._searcher, search, report)
        truth = run.truth
        _require_results(run.results, run.skipped + truth.unmatched)
        if truth.unmatched:
            truth.warnings.append(
                f"{len(truth.unmatched):,} of the ground truth's images were not found, so the "
                "scores cannot be compared with published ones."
            )
        evaluation = Evaluation(
            **self._facts(options, started, run.skipped),
            **scores(run.results, with_ns=False),
            distractors=run.distractors,
            unmatched_rows=truth.unmatched[:LISTED],
            setups=setups,
            warnings=truth.warnings,
        )
        return run.pictures.put_into(evaluation)

    def _run_confirmed(self, options: EvaluationOptions, report: Reporter) -> Evaluation:
        started = time.monotonic()
        run = ConfirmedRun(self._store, self._searcher, self._sets.builder)
        run.run(SearchOptions(DEPTH, rerank=options.reranks, exact=options.exact), report)
        _require_results(run.results, run.skipped)
        return Evaluation(
            **self._facts(options, started, run.skipped),
            **scores(run.results, with_ns=False),
            **threshold_fields(run.answers, rerank=options.reranks),
            distractors=0,
            warnings=run.warnings(),
        )

    def _facts(
        self, options: EvaluationOptions, started: float, set_aside: list[Problem]
    ) -> dict[str, Any]:
        """The fields of `Evaluation` that say how it was run."""
        distinct = list(dict.fromkeys(set_aside))
        index = self._index.info()
        return {
            "protocol": options.protocol,
            "model": self._index.table.model.facts(),
            "search": {"rerank": options.reranks, "exact": options.exact, "index": index.type},
            "seconds": round(time.monotonic() - started, 2),
            "set_aside_count": len(distinct),
            "set_aside": distinct[:LISTED],
        }

    def _queries(self, options: EvaluationOptions) -> QuerySet:
        if options.protocol == "transforms":
            return self._sets.edited(options.sample)
        if options.queries:
            return self._sets.outside(options.protocol, Folder(options.queries, options.allowed))
        return self._sets.stored(options.protocol)

    def _stored_scenes(
        self,
        open_scratch: OpenScratch,
        options: EvaluationOptions,
        queries: QuerySet,
        report: Reporter,
    ) -> Iterator[_Ranking]:
        """The sampled photos as queries, against scenes that hold them."""
        images = self._store.images
        photos = list(images.many(list(queries.truth.groups)[:MOST_SCENES]).values())
        sampled = {photo.id for photo in photos}
        read = partial(self._sets.read_picture, queries.skipped)
        if len(photos) < 2:  # a single scene would come first whatever it showed
            return
        with open_scratch() as scratch:
            scenes = StoredScenes(scratch, read)
            scenes.add(photos, report)
            for done, (photo, hits) in enumerate(
                scenes.rankings(_search_options(options)), start=1
            ):
                positives = identical_to(photo, images) & sampled
                query = partial(self._sets.builder.of_image, photo, bulk=True)
                case = Case(
                    photo.name, str(photo.id), positives, query, photo.id, STORED_SCENE.label
                )
                yield _Ranking(case, hits, hits)
                report(Progress("searching the scenes", done, len(photos)))


def _require_results(results: list[QueryResult], skipped: list[Problem]) -> None:
    if not results:
        first = skipped[0] if skipped else Problem("The sample", "It was deleted.")
        raise Conflict(f"No query could be read. {first.name}: {first.reason}")


def _search_options(options: EvaluationOptions) -> SearchOptions:
    """One more result than the metrics need, since a stored query finds itself.

    The metrics count pictures, so those of one item are not merged.
    """
    depth = metrics.MAP_DEPTH + 1
    return SearchOptions(depth, rerank=options.reranks, exact=options.exact, by_item=False)


class _Search:
    """Runs the queries against the collection."""

    def __init__(
        self, store: Store, searcher: Searcher, options: EvaluationOptions, queries: QuerySet
    ) -> None:
        self._searcher = searcher
        self._options = _search_options(options)
        self._queries = queries
        set_aside = list(queries.truth.set_aside)
        searched = np.setdiff1d(store.images.shown(), set_aside).astype(np.int64)
        self._among = searched if set_aside else None
        self._labelled = np.array(sorted(queries.truth.groups), np.int64)
        self.distractors = len(np.setdiff1d(searched, self._labelled))

    def rankings(self, report: Reporter) -> Iterator[_Ranking]:
        done = 0
        for batch in in_parallel(self._rank, chunks(self._queries.cases, self._batch_size())):
            yield from batch
            done += len(batch)
            report(Progress("searching", done, self._queries.total))

    def _batch_size(self) -> int:
        if self._options.rerank or not self._queries.stored:
            return 1
        return 256 if self._options.exact else 32  # an exact search may read the whole store

    def _rank(self, cases: list[Case]) -> list[_Ranking]:
        readable = []
        queries = []
        for case in cases:
            try:
                queries.append(case.probe())
                readable.append(case)
            except UNREADABLE as error:
                self._queries.skipped.append(Problem(case.name, str(error)))
        if not queries:
            return []
        try:
            hits = self._searcher.search(queries, self._options, self._among)
            without_distractors = hits
            if self._queries.stored and self.distractors:
                top_four = replace(self._options, k=4)
                without_distractors = self._searcher.search(queries, top_four, self._labelled)
        except NotFound as error:  # rerank reads a stored query's local features only now
            self._queries.skipped.extend(Problem(case.name, str(error)) for case in readable)
            return []
        return list(map(_Ranking, readable, hits, without_distractors))


class _Tally:
    """Scores each ranking. An image that is deleted meanwhile does not count as missed."""

    def __init__(self, store: Store, options: EvaluationOptions, copies: NearCopies) -> None:
        self._store = store
        self._options = options
        self._copies = copies
        self._first_sequence = store.state().sequence
        self.results: list[QueryResult] = []  # of the queries whose object is in the collection
        self.answers: list[Answers] = []  # of all queries from outside
        self.pictures = QueryPictures()

    def add(self, ranking: _Ranking, queries: QuerySet) -> None:
        case = ranking.case
        if case.positives:
            itself = case.id if queries.stored else None
            deleted = self._deleted(case.positives - {hit.image.id for hit in ranking.hits})
            to_find = case.positives - deleted - {itself}
            if case.id in deleted or not to_find:
                reason = "It, or all that it should find, was deleted meanwhile."
                queries.skipped.append(Problem(case.name, reason))
                return
            result = self._result(ranking, itself, len(to_find))
            self.results.append(result)
            if case.picture:
                self.pictures.add(result, case.picture)
        if self._options.queries:
            rerank = self._options.reranks
            self.answers.append(Answers.of(ranking.hits, case.positives, rerank=rerank))

    def _deleted(self, ids: frozenset[int]) -> frozenset[int]:
        if not ids or self._store.state().sequence == self._first_sequence:
            return frozenset()
        return ids.difference(self._store.images.many(ids))

    def _result(self, ranking: _Ranking, itself: int | None, to_find: int) -> QueryResult:
        case = ranking.case
        hits = ranking.hits
        # A near-copy may stand in for an edited query's original, but need not be found as well.
        copies = self._copies.of(case.id) - case.positives if case.edit and case.id else frozenset()
        right = case.positives | copies if copies else case.positives
        relevant = [hit.image.id in right for hit in hits]
        others = [hit.image.id in right for hit in hits if hit.image.id != itself]
        counted = _up_to_match(others, to_find) if copies else others
        clean = [hit.image.id in case.positives for hit in ranking.hits_without_distractors]
        trapezoid = self._options.protocol == "holidays"
        return QueryResult(
            id=case.id,
            name=case.name,
            group=case.group,
            edit=case.edit,
            ns_score=metrics.ns_score(relevant),
            ns_score_without_distractors=metrics.ns_score(clean),
            average_precision=metrics.average_precision(counted, to_find, trapezoid=trapezoid),
            first_correct=others.index(True) + 1 if any(others) else None,
            results=ranked(hits, relevant, copies),
        )


def _up_to_match(relevant: list[bool], number: int) -> list[bool]:
    """The ranking as far as its right result of that number, counted from 1."""
    ranks = np.flatnonzero(relevant)
    return relevant[: ranks[number - 1] + 1] if len(ranks) >= number else relevant
