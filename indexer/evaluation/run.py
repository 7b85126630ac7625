"""Scoring a collection, through the same search as any query."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from indexer.engine import Engine
from indexer.errors import Conflict, SourceError
from indexer.evaluation import metrics
from indexer.evaluation.cases import Case, Plan, edited_queries, outside_queries, stored_queries
from indexer.evaluation.result import LISTED, Evaluation, Outcome, ranked, scores
from indexer.execution.progress import Progress, Reporter
from indexer.execution.threads import chunks, in_parallel
from indexer.metadata.filters import Filter
from indexer.records import Ids, Problem
from indexer.search.options import SearchOptions
from indexer.search.types import Hit
from indexer.sources import Allowed, Folder, anywhere
from model.errors import BadImage, InvalidInput, TooLarge


@dataclass(frozen=True)
class EvaluationOptions:
    protocol: str = "ukbench"  # or holidays, folders, transforms, or the path of a CSV file
    rerank: bool = False
    exact: bool = False
    queries: Path | None = None  # a folder of photos that are not in the collection
    sample: int = 100  # images that the transforms protocol edits
    allowed: Allowed = anywhere  # which real paths it may read

    def __post_init__(self) -> None:
        if self.sample < 1:
            raise InvalidInput(f"The sample must be at least 1, not {self.sample}.")
        if self.queries and self.protocol == "transforms":
            raise InvalidInput(
                "The transforms protocol makes its own queries. Leave --queries out."
            )


def evaluate(engine: Engine, options: EvaluationOptions, report: Reporter) -> Evaluation:
    started, plan = time.monotonic(), _plan(engine, options)
    everything = engine.shop.store.images.ids(Filter())
    searched = np.setdiff1d(everything, list(plan.truth.set_aside)).astype(np.int64)
    labelled = np.array(sorted(plan.truth.groups), np.int64)
    scorer = _Scorer(
        engine,
        options,
        plan,
        among=searched if plan.truth.set_aside else None,
        without_distractors=labelled if plan.stored and len(labelled) < len(searched) else None,
    )
    outcomes: list[Outcome] = []
    # An exact search may read the whole store for each batch.
    size = (256 if options.exact else 32) if plan.stored and not options.rerank else 1
    for batch in in_parallel(scorer.score, chunks(plan.cases, size)):
        outcomes += batch
        report(Progress("searching", len(outcomes), plan.total))
    if not outcomes:
        raise Conflict(f"No query could be read. {plan.skipped[0].name}: {plan.skipped[0].reason}")
    aside = [*plan.truth.set_aside.values(), *plan.skipped]
    index = engine.index.info()
    return Evaluation(
        protocol=options.protocol,
        **scores(outcomes, with_ns=plan.stored),
        distractors=len(searched) - len(labelled),
        model=engine.model,
        search={"rerank": options.rerank, "exact": options.exact, "index": index.type},
        seconds=round(time.monotonic() - started, 2),
        set_aside_count=len(aside),
        set_aside=aside[:LISTED],
        unmatched_rows=plan.truth.unmatched_rows,
    )


def _plan(engine: Engine, options: EvaluationOptions) -> Plan:
    if options.protocol == "transforms":
        return edited_queries(engine, options.sample)
    if options.queries:
        return outside_queries(engine, options.protocol, Folder(options.queries, options.allowed))
    return stored_queries(engine, options.protocol)


@dataclass(frozen=True)
class _Scorer:
    engine: Engine
    options: EvaluationOptions
    plan: Plan
    among: Ids | None
    without_distractors: Ids | None

    def score(self, cases: list[Case]) -> list[Outcome]:
        readable, probes = [], []
        for case in cases:
            try:
                probes.append(case.probe())
                readable.append(case)
            except (BadImage, TooLarge, SourceError) as error:
                self.plan.skipped.append(Problem(case.name, str(error)))
        if not probes:
            return []
        search = partial(self.engine.searcher.search, probes)
        deep = SearchOptions(
            metrics.MAP_DEPTH + 1, rerank=self.options.rerank, exact=self.options.exact
        )
        clean = whole = search(deep, self.among)
        if self.without_distractors is not None:
            clean = search(replace(deep, k=4), self.without_distractors)
        return list(map(self._outcome, readable, whole, clean))

    def _outcome(self, case: Case, hits: list[Hit], clean: list[Hit]) -> Outcome:
        itself = case.id if self.plan.stored else None
        relevant = [hit.image.id in case.positives for hit in hits]
        others = [hit.image.id in case.positives for hit in hits if hit.image.id != itself]
        precision = metrics.average_precision(
            others, len(case.positives - {itself}), trapezoid=self.options.protocol == "holidays"
        )
        return Outcome(
            id=case.id,
            name=case.name,
            group=case.group,
            edit=case.edit,
            ns_score=metrics.ns_score(relevant),
            ns_score_without_distractors=metrics.ns_score(
                [h.image.id in case.positives for h in clean]
            ),
            average_precision=precision,
            first_correct=others.index(True) + 1 if any(others) else None,
            results=ranked(hits, relevant),
        )
