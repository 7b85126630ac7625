"""Flags that several commands take, and opening the collection that they name."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ticnn.types.errors import NotFound
from ticnn.types.names import DEFAULT_NAME
from ticnn.types.search_options import CONTAINS, FILTER, PREFIX

if TYPE_CHECKING:
    from service.settings import Settings
    from ticnn import Collection

log = logging.getLogger(__name__)

CollectionDir = Annotated[
    str | None,
    Option(
        "--collection",
        metavar="DIR|URL",
        help="A directory or postgresql://... Default: TICNN_COLLECTION, else ./collection.",
    ),
]
# Every command takes --collection, so that a script can pass it to all of them.
Unused = Annotated[str | None, Option("--collection", hidden=True)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Model = Annotated[
    str | None,
    Option(metavar="NAME|FILE", help="default, resnet50, siglip2, ..., hf:ORG/NAME, or a file."),
]
OwnModel = Annotated[
    str | None, Option("--model", metavar="NAME", help="One of the collection's models.")
]
UseThumbnails = Annotated[
    bool, Option("--use-thumbnails", help="Embed the thumbnail where an original is gone.")
]
Runtime = Annotated[str | None, Option(metavar="auto|torch|onnx", help="What runs the model.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where the model runs.")]
Index = Annotated[
    str | None,
    Option(metavar="FACTORY", help="A FAISS factory string, in place of the automatic one."),
]
Prefix = Annotated[str, Option(help=f"{PREFIX.help}.")]
Contains = Annotated[str, Option(help=f"{CONTAINS.help}.")]
Conditions = Annotated[list[str] | None, Option("--filter", help=f"{FILTER.help}.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")]


_IN = Option(
    "--in", metavar="NAME", help="A named collection there. Default: TICNN_COLLECTION_NAME."
)
_chosen_name: ContextVar[str | None] = ContextVar("chosen_name", default=None)


def with_in(command: Callable[..., None]) -> Callable[..., None]:
    """Give `--in NAME` to a command that takes --collection. `settings` then follows it."""
    signature = inspect.signature(command)
    parameters = list(signature.parameters.values())
    flag = signature.parameters.get("collection")
    if flag is None or "within" in signature.parameters:  # it has an --in of its own
        return command
    option = Option("--in", hidden=True) if flag.annotation is Unused else _IN
    added = flag.replace(name="collection_name", annotation=Annotated[str | None, option])
    parameters.insert(parameters.index(flag) + 1, added)

    @wraps(command)
    def run(*, collection_name: str | None, **given: Any) -> None:
        token = _chosen_name.set(collection_name)
        try:
            command(**given)
        finally:
            _chosen_name.reset(token)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run


def settings(**flags: Any) -> "Settings":
    from service.settings import Settings

    return Settings.load(**{"collection_name": _chosen_name.get()} | flags)


def to_change(**flags: Any) -> "Collection":
    """For upkeep, where a mistyped place must not pass for a healthy, empty collection."""
    from ticnn.standalone import holds_collection

    given = settings(**flags)
    if not holds_collection(given.collection):
        raise NotFound(f"There is no collection in {given.collection}. Check the path or the URL.")
    return given.model_copy(update={"model": None}).open_collection()


def where(given: "Settings") -> str:
    """The collection's place in full, since the working directory may be the mistake."""
    place = given.collection
    named = "" if given.collection_name == DEFAULT_NAME else f" (--in {given.collection_name})"
    return f"{place.absolute() if isinstance(place, Path) else place}{named}"


@contextmanager
def to_read(given: "Settings", *, warns_if_empty: bool = True) -> Iterator["Collection"]:
    """For a command that only reads. Where there is no collection, a temporary one stands in."""
    from ticnn.standalone import holds_collection

    shown = where(given)
    remedy = "Name another with --collection or TICNN_COLLECTION."
    if given.collection_name != DEFAULT_NAME or holds_collection(given.collection):
        with given.open_collection() as opened:
            if warns_if_empty and not opened.count():
                if len(opened.collections()) > 1:
                    remedy = "Name another with --in; `ticnn collections` lists them."
                log.warning("The collection in %s is empty. %s", shown, remedy)
            yield opened
        return
    log.warning("There is no collection in %s. %s", shown, remedy)
    with TemporaryDirectory(prefix="ticnn-") as scratch:
        stand_in = given.model_copy(update={"collection": Path(scratch)})
        with stand_in.open_collection() as opened:
            yield opened
