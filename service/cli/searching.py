"""`ticnn query` and `search`."""

import io
import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from service.cli import answers, options
from service.cli.command import Commands
from service.cli.flags import with_flags
from service.cli.output import print_json, progress
from ticnn.types.errors import BadImage, InvalidInput, TooLarge, unknown_choice
from ticnn.types.search_options import parameters

if TYPE_CHECKING:
    from service.schemas import Answer, DetectionAnswer, NamedAnswer
    from ticnn import Collection, Results
    from ticnn.types.limits import Limits

log = logging.getLogger(__name__)

Found = TypeVar("Found", "Answer", "DetectionAnswer")


@with_flags(parameters("query"))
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
    from service.schemas import Answer

    if not image.exists():
        raise InvalidInput(f"{image} does not exist. Give a picture or a folder of pictures.")
    write = answers.WRITERS[_format_of(output_format, out, as_json=as_json)]
    settings = options.settings(collection=collection, runtime=runtime, device=device)
    with options.to_read(settings) as opened:
        by_vector = image.suffix.lower() == ".npy"
        ask = partial(_search_vector, opened) if by_vector else opened.search
        if image.is_dir():  # its pictures would crowd shoppers out of the log
            search["log"] = bool(search["log"])
        ask = partial(ask, **given_flags(search))
        if image.is_dir() or output_format or out:
            write(out, _ask_for_each(image, ask, settings.limits))
            return
        found = ask_for_file(image, Answer, ask, settings.limits)
    if as_json:
        print_json(found)
    else:
        answers.print_results(found)


@with_flags(parameters("text"))
def search_text(
    text: Annotated[list[str], Argument(help="What the pictures should show.")],
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    **search: Any,
) -> None:
    """Find images by words. It needs a model that reads them, such as siglip2."""
    from service.schemas import Answer

    settings = options.settings(collection=collection, runtime=runtime, device=device)
    with options.to_read(settings) as opened:
        found = Answer.timed(partial(opened.search_text, " ".join(text), **given_flags(search)))
    if found.warning:
        log.warning("%s", found.warning)
    if as_json:
        print_json(found)
    else:
        answers.print_results(found)


def _format_of(given: str | None, out: Path | None, *, as_json: bool) -> str:
    if given is not None:
        if given not in answers.WRITERS:
            raise unknown_choice("format", given, answers.WRITERS)
        return given
    named_as_json = out is not None and out.suffix.lower() in (".jsonl", ".json")
    return "jsonl" if as_json or named_as_json else "csv"


def given_flags(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _search_vector(collection: "Collection", data: bytes, **search: Any) -> "Results":
    import numpy as np

    try:
        vector = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except ValueError as error:
        raise InvalidInput("That is not an .npy file of numbers. Write it with np.save.") from error
    search.pop("rerank", None)  # a vector is never reranked
    return collection.search_vector(vector, **search)


def ask_for_file(
    path: Path, answer: type[Found], ask: Callable[[bytes], Any], limits: "Limits"
) -> Found:
    """`path` may be a pipe."""
    try:
        limits.check_file_size(path.stat().st_size)
        found = answer.timed(partial(ask, path.read_bytes()))
    except (BadImage, TooLarge) as error:
        raise type(error)(f"{path}: {error}") from error
    if found.warning:
        log.warning("%s: %s", path, found.warning)
    return found


def _ask_for_each(
    path: Path, ask: Callable[[bytes], "Results"], limits: "Limits"
) -> Iterator["NamedAnswer"]:
    from service.schemas import NamedAnswer
    from ticnn.standalone import for_each_picture

    def answer(name: str, read: Callable[[], bytes]) -> NamedAnswer:
        return NamedAnswer.of(name, lambda: ask(read()))

    with progress("queries") as report:
        for found in for_each_picture(path, answer, limits, report):
            if found.error or found.warning:
                log.warning("%s: %s", found.query, found.error or found.warning)
            yield found


COMMANDS: Commands = {"query": query_pictures, "search": search_text}
