"""`ticnn evaluate`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from service.cli import options
from service.cli.command import Commands
from service.cli.output import destination, print_json, print_table, progress

if TYPE_CHECKING:
    from ticnn import Evaluation

log = logging.getLogger(__name__)


def evaluate(
    protocol: Annotated[
        str | None,
        Option(
            help="ukbench, holidays, folders, transforms, searches, FILE.csv or gnd_FILE.pkl. "
            "Default: ukbench, or folders with --queries."
        ),
    ] = None,
    rerank: Annotated[
        bool | None,
        Option(
            "--rerank/--no-rerank",
            help="Default: no for ukbench, holidays and gnd_FILE.pkl, else as a search does.",
            show_default=False,
        ),
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Bypass an approximate index.")] = False,
    queries: Annotated[
        Path | None, Option(metavar="DIR", help="Query with photos that are not in the collection.")
    ] = None,
    sample: Annotated[int, Option(help="How many images the transforms protocol edits.")] = 100,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")] = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    index: options.Index = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    model: options.OwnModel = None,
) -> None:
    """Measure how well search works on the collection."""
    from service.report import report_html

    settings = options.settings(collection=collection, runtime=runtime, device=device, index=index)
    with options.to_read(settings) as opened:
        with progress("queries") as on_progress:
            result = opened.evaluate(
                protocol or ("folders" if queries else "ukbench"),
                rerank=rerank,
                exact=exact,
                queries=queries,
                sample=sample,
                model=model,
                record=True,
                progress=on_progress,
            )
        if report:
            with destination(report) as file:
                file.write(report_html(result, opened))
    if result.set_aside:
        first = result.set_aside[0]
        log.warning(
            "Set aside %d images, such as %s: %s", result.set_aside_count, first.name, first.reason
        )
    for row in result.unmatched_rows:
        log.warning("Ground truth for %s: %s", row.name, row.reason)
    for warning in result.warnings:
        log.warning("%s", warning)
    if as_json:
        print_json(result)
    else:
        print_table(_summary(result))
        if result.thresholds:
            print()
            print_table(_thresholds(result))
            print(f"Suggested threshold: {result.suggested_threshold:g}")


def _summary(result: "Evaluation") -> list[tuple[str, str]]:
    counts = f"{result.queries:,} queries, {result.distractors:,} distractors"
    rows = [("Protocol", f"{result.protocol}, {counts}")]
    if result.absent_queries:
        rows.append(("Absent", f"{result.absent_queries:,} more queries show no stored object"))
    rows.append(("Model", result.model.name + (", reranked" if result.search["rerank"] else "")))
    if result.ns_score_interval:
        low, high = result.ns_score_interval
        rows.append(("NS-score", f"{result.ns_score:.3f} (95% interval {low:.3f} to {high:.3f})"))
        rows.append(("  without distractors", f"{result.ns_score_without_distractors:.3f}"))
    recalls = result.recall_at_1, result.recall_at_5, result.recall_at_10
    rows += [
        ("mAP", f"{result.map:.3f}"),
        ("Recall at 1, 5, 10", ", ".join(f"{r:.3f}" for r in recalls)),
    ]
    for setup in result.setups:
        precisions = setup.precision_at_1, setup.precision_at_5, setup.precision_at_10
        listed = ", ".join(f"{precision:.3f}" for precision in precisions)
        rows.append((f"  {setup.name}", f"mAP {setup.map:.3f}; precision at 1, 5, 10: {listed}"))
    return rows + [
        (f"  {edit.kind}, {edit.strength}", f"{edit.recall_at_1:.3f} found first")
        for edit in result.edits
    ]


def _thresholds(result: "Evaluation") -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        (f"min_{result.thresholds[0].measure}", "answered", "answers right", "absent answered")
    ]
    for row in result.thresholds:
        shares = (row.answered, row.correct, row.absent_answered)
        cells = ["-" if share is None else f"{share:.1%}" for share in shares]
        rows.append((f"{row.value:g}", *cells))
    return rows


COMMANDS: Commands = {"evaluate": evaluate}
