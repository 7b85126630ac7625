"""`ticnn query` and `duplicates`."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Argument, Option

from model.errors import BadImage, InvalidInput, TooLarge, unknown_choice
from service.cli import options
from service.cli.output import print_json, print_table, progress, write_csv

if TYPE_CHECKING:
    from collections.abc import Callable

    from indexer.collection import Collection
    from service.schemas import Answer, NamedAnswer, Result

log = logging.getLogger(__name__)


def query(
    image: Annotated[Path, Argument(help="A picture, or a folder of them.")],
    k: Annotated[int, Option("-k", "--k", help="How many results.")] = 10,
    rerank: options.Rerank = False,
    verified_only: Annotated[
        bool, Option("--verified-only", help="Rerank and drop the unverified.")
    ] = False,
    box: Annotated[str | None, Option(metavar="X0,Y0,X1,Y1", help="Search for one region.")] = None,
    conditions: Annotated[
        list[str] | None,
        Option("--filter", help="field=value, field=a|b, field>=n or field<=n. Repeatable."),
    ] = None,
    prefix: Annotated[str, Option(help="Only names that start with this.")] = "",
    group_by: Annotated[str | None, Option(metavar="FIELD", help="One hit per value.")] = None,
    min_score: Annotated[float | None, Option(help="The lowest cosine to show.")] = None,
    output_format: Annotated[
        str | None,
        Option("--format", metavar="csv|jsonl", help="Default: by --out's ending, else csv."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write CSV or JSON Lines here.")
    ] = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """Find the images that show the same object or scene."""
    from indexer.metadata.filters import Filter
    from indexer.search.options import SearchOptions
    from indexer.sources import Entry
    from model.imaging import Box
    from service.queries import answer

    if not image.exists():
        raise InvalidInput(f"{image} does not exist. Give a picture or a folder of pictures.")
    if output_format not in (None, "csv", "jsonl"):
        raise unknown_choice("format", output_format, ("csv", "jsonl"))
    search = SearchOptions(
        k, min_score, Filter.parse(conditions or (), prefix), group_by, rerank, verified_only
    )
    with options.settings(
        collection=collection, runtime=runtime, device=device
    ).open_collection() as opened:
        ask = partial(answer, opened, options=search, box=Box.parse(box) if box else None)
        if image.is_dir() or output_format or out:
            as_lines = as_json or (out is not None and out.suffix.lower() in (".jsonl", ".json"))
            with _destination(out) as file:
                write = (
                    _write_lines
                    if (output_format or ("csv", "jsonl")[as_lines]) == "jsonl"
                    else _write_rows
                )
                write(file, _answers(opened, image, ask))
            return
        try:
            entry = Entry(bytes(image), image.stat().st_size, 0, image.read_bytes)  # or a pipe
            found = ask(entry.load(opened.limits))
        except (BadImage, TooLarge) as error:
            raise type(error)(f"{image}: {error}") from error
    if found.warning:
        log.warning("%s: %s", image, found.warning)
    if as_json:
        print_json(found)
    elif found.results:
        print_table([("score", "id", "name", ""), *map(_line, found.results)])
    else:
        print("No match.")


def _line(result: "Result") -> tuple[object, ...]:
    notes = [f"verified, {result.inliers} points"] if result.verified else []
    notes += [json.dumps(result.metadata, ensure_ascii=False)] if result.metadata else []
    return f"{result.score:.4f}", result.id, result.name, "  ".join(notes)


def _answers(
    opened: "Collection", path: Path, ask: "Callable[[bytes], Answer]"
) -> Iterator["NamedAnswer"]:
    from indexer.execution.progress import Progress
    from indexer.execution.threads import in_parallel
    from indexer.sources import Entry, Folder, OneFile, printable
    from service.queries import named_answer

    def one(entry: Entry) -> "NamedAnswer":
        return named_answer(printable(entry.path), lambda: ask(entry.load(opened.limits)))

    source = Folder(path) if os.path.isdir(path) else OneFile(path)
    entries = list(
        source.entries(lambda name, why: log.warning("Skipped %s: %s", printable(name), why))
    )
    if not entries:
        raise InvalidInput(f"There are no pictures in {path}.")
    with progress("queries") as report:
        for done, found in enumerate(in_parallel(one, entries), start=1):
            if found.error or found.warning:
                log.warning("%s: %s", found.query, found.error or found.warning)
            report(Progress("searching", done, len(entries)))
            yield found


def _write_lines(file: TextIO, answers: Iterable["NamedAnswer"]) -> None:
    file.writelines(found.model_dump_json(exclude_unset=True) + "\n" for found in answers)


def _write_rows(file: TextIO, answers: Iterable["NamedAnswer"]) -> None:
    fields = ("id", "name", "score", "distance", "verified", "inliers")
    write_csv(file, [("query", "rank", *fields, "metadata", "error")])
    for found in answers:
        rows: list[tuple[object, ...]] = [
            (
                found.query,
                rank,
                *(getattr(r, f) for f in fields),
                json.dumps(r.metadata, ensure_ascii=False),
                "",
            )
            for rank, r in enumerate(found.results, start=1)
        ]
        write_csv(file, rows or [(found.query, *[""] * (len(fields) + 2), found.error)])


@contextmanager
def _destination(out: Path | None) -> Iterator[TextIO]:
    from model.files import replacing

    if out is None:
        yield sys.stdout
        return
    # Excel reads a CSV file as UTF-8 only if it starts with the byte order mark.
    encoding = "utf-8-sig" if out.suffix.lower() == ".csv" else "utf-8"
    with replacing(out) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        yield file


def duplicates(
    min_score: Annotated[float | None, Option(help="The lowest cosine of a near-copy.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Also write the groups here.")
    ] = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List groups of identical files and near-copies. Nothing is deleted."""
    from indexer.duplicates.finder import NEAR_COPY
    from service.schemas import DuplicateGroups

    with options.settings(collection=collection).open_collection() as opened, progress() as report:
        found = opened.duplicates(NEAR_COPY if min_score is None else min_score, report)
    rows: list[tuple[object, ...]] = [
        ("group", "kind", "score", "id", "name", "width", "height", "bytes")
    ]
    rows += [
        (
            number,
            group.kind,
            round(group.score, 4),
            image.id,
            image.name,
            image.width,
            image.height,
            image.size,
        )
        for number, group in enumerate(found.groups, start=1)
        for image in group.images
    ]
    if out:
        with _destination(out) as file:
            write_csv(file, rows)
    if as_json:
        print_json(DuplicateGroups.of(found))
    elif found.groups:
        print_table(rows)
    else:
        print("No duplicates.")
