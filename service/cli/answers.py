"""Search results as a table, as CSV and as JSON Lines."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from service.cli.output import destination, json_text, print_table, write_csv

if TYPE_CHECKING:
    from service.schemas import Answer, DetectionAnswer, NamedAnswer
    from ticnn import Result
    from ticnn.types.items import Item

# Scripts read these by position, so a new one goes last.
CSV_COLUMNS = (
    *("query", "rank", "id", "name", "score", "distance", "verified", "inliers"),
    *("metadata", "error", "confidence", "location"),
    *("item", "title", "url", "price", "currency", "in_stock"),
)


def print_results(found: "Answer") -> None:
    if not found.results:
        print("No match.")
        return
    reranked = found.results[0].confidence is not None
    has_items = any(result.item for result in found.results)
    headings = [*["confidence"] * reranked, *["item", "title", "price"] * has_items]
    rows: list[list[object]] = [["score", "id", "name", *headings, ""]]
    for result in found.results:
        item = result.item
        cells = [_confidence(result)] if reranked else []
        if has_items:
            cells += [item.id, item.title, price_text(item)] if item else ["", "", ""]
        rows.append([f"{result.score:.4f}", result.id, result.name, *cells, _notes(result)])
    print_table(rows)


def print_objects(found: "DetectionAnswer") -> None:
    if not found.objects:
        print("No object of the collection was found.")
        return
    rows: list[list[object]] = [["object", "units", "outline", "confidence", "id", "name", ""]]
    for number, each in enumerate(found.objects, start=1):
        outline = " ".join(f"{round(x)},{round(y)}" for x, y in each.outline)
        heading = [str(number), str(len(each.units)), outline]
        for result in each.results:
            rows.append([*heading, _confidence(result), result.id, result.name, _notes(result)])
            heading = ["", "", ""]
    print_table(rows)


def price_text(item: "Item") -> str:
    return "" if item.price is None else f"{item.price:.2f} {item.currency or ''}".strip()


def _confidence(result: "Result") -> str:
    return "" if result.confidence is None else f"{result.confidence:.3f}"


def _notes(result: "Result") -> str:
    notes = [f"verified, {result.inliers} points"] if result.verified else []
    if result.metadata:
        notes.append(json.dumps(result.metadata, ensure_ascii=False))
    if result.location:
        notes.append(result.location)
    return "  ".join(notes)


def write_lines(out: Path | None, answers: Iterable[object]) -> None:
    with destination(out) as file:
        file.writelines(json_text(found) + "\n" for found in answers)


def write_rows(out: Path | None, answers: Iterable["NamedAnswer"]) -> None:
    with destination(out) as file:
        write_csv(file, [CSV_COLUMNS])
        for found in answers:
            rows = [_row(result, rank) for rank, result in enumerate(found.results, start=1)]
            for row in rows or [{"error": found.error}]:  # a query without results has a row too
                row["query"] = found.query
                write_csv(file, [[row.get(column) for column in CSV_COLUMNS]])


def _row(result: "Result", rank: int) -> dict[str, object]:
    metadata = json.dumps(result.metadata, ensure_ascii=False)
    item = {**result.item, "item": result.item.id} if result.item else {}
    return {**vars(result), **item, "id": result.id, "rank": rank, "metadata": metadata}


WRITERS = {"csv": write_rows, "jsonl": write_lines}
