"""`ticnn query`, `search` and `detect`."""

import io
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from service.cli import answers, options
from service.cli.output import print_json, progress
from service.cli.search_flags import with_search_flags
from ticnn.types.errors import BadImage, InvalidInput, TooLarge, unknown_choice
from ticnn.types.search_options import SearchOptions

if TYPE_CHECKING:
    from indexer.collection import Collection
    from service.schemas import Answer, Detections, NamedAnswer
    from ticnn.types.limits import Limits

log = logging.getLogger(__name__)

Found = TypeVar("Found", "Answer", "Detections")


@with_search_flags("query")
def query_pictures(
    image: Annotated[Path, Argument(help="A picture, a folder of them, or a vector as .npy.")],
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
    **search: Any,
) -> None:
    """Find the images that show the same object or scene."""
    from model.imaging import Box
    from service.queries import answer

    if not image.exists():
        raise InvalidInput(f"{image} does not exist. Give a picture or a folder of pictures.")
    write = answers.WRITERS[_format_of(output_format, out, as_json=as_json)]
    settings = options.settings(
        collection=collection, runtime=runtime, device=device, rerank=search.pop("rerank", None)
    )
    box = search.pop("box", None)
    region = Box.parse(box) if box else None
    asked = SearchOptions.of(**search, rerank=settings.rerank)
    with options.existing_or_empty(settings) as opened:
        ask = partial(answer, opened, options=asked, box=region)
        if image.suffix.lower() == ".npy":
            ask = partial(_ask_for_vector, opened, asked)
        if image.is_dir() or output_format or out:
            write(out, _ask_for_each(image, ask, opened.limits))
            return
        found = _ask_for_file(image, ask, opened.limits)
    if as_json:
        print_json(found)
    else:
        answers.print_results(found)


@with_search_flags("text")
def search_text(
    text: Annotated[list[str], Argument(help="What the pictures should show.")],
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    **search: Any,
) -> None:
    """Find images by words. First add a model that reads them: ticnn models add siglip2."""
    from service.queries import text_answer

    asked = SearchOptions.of(**search)
    settings = options.settings(collection=collection, runtime=runtime, device=device)
    with options.existing_or_empty(settings) as opened:
        found = text_answer(opened, " ".join(text), asked)
    if found.warning:
        log.warning("%s", found.warning)
    if as_json:
        print_json(found)
    else:
        answers.print_results(found)


@with_search_flags("detect")
def detect(
    image: Annotated[Path, Argument(help="A photo, such as of a shelf or a wall of paintings.")],
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    **search: Any,
) -> None:
    """Name every object of the collection that a photo shows, with its outline."""
    from service.queries import detections

    if not image.exists() or image.is_dir():
        raise InvalidInput(f"There is no file {image}. Give one photo.")
    asked = SearchOptions.of(**search)
    settings = options.settings(collection=collection, runtime=runtime, device=device)
    with options.existing_or_empty(settings) as opened:
        found = _ask_for_file(image, partial(detections, opened, options=asked), opened.limits)
    if as_json:
        print_json(found)
    else:
        answers.print_objects(found)


def _format_of(given: str | None, out: Path | None, *, as_json: bool) -> str:
    if given is not None:
        if given not in answers.WRITERS:
            raise unknown_choice("format", given, answers.WRITERS)
        return given
    named_as_json = out is not None and out.suffix.lower() in (".jsonl", ".json")
    return "jsonl" if as_json or named_as_json else "csv"


def _ask_for_vector(collection: "Collection", asked: SearchOptions, data: bytes) -> "Answer":
    import numpy as np

    from service.queries import vector_answer

    try:
        vector = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except ValueError as error:
        raise InvalidInput("That is not an .npy file of numbers. Write it with np.save.") from error
    return vector_answer(collection, vector.tolist(), asked)


def _ask_for_file(path: Path, ask: Callable[[bytes], Found], limits: "Limits") -> Found:
    """`path` may be a pipe."""
    try:
        limits.check_file_size(path.stat().st_size)
        found = ask(path.read_bytes())
    except (BadImage, TooLarge) as error:
        raise type(error)(f"{path}: {error}") from error
    if found.warning:
        log.warning("%s: %s", path, found.warning)
    return found


def _ask_for_each(
    path: Path, ask: Callable[[bytes], "Answer"], limits: "Limits"
) -> Iterator["NamedAnswer"]:
    from indexer.execution.threads import in_parallel
    from indexer.sources import Entry, Folder, OneFile, printable
    from service.queries import named_answer
    from ticnn.types.progress import Progress

    def one(entry: Entry) -> "NamedAnswer":
        return named_answer(printable(entry.path), lambda: ask(entry.load(limits)))

    source = Folder(path) if path.is_dir() else OneFile(path)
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
