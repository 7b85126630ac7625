"""Flags that several commands take."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from indexer.collection import Collection
    from service.settings import Settings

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
    Option(metavar="NAME|FILE", help="default, alexnet, resnet50, dinov2-small, ..., or a file."),
]
Runtime = Annotated[str | None, Option(metavar="auto|torch|onnx", help="What runs the model.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where the model runs.")]
Index = Annotated[
    str | None,
    Option(metavar="FACTORY", help="A FAISS factory string, in place of the automatic one."),
]
Rerank = Annotated[bool, Option("--rerank", help="Verify the best candidates by their geometry.")]
SourceName = Annotated[
    str | None, Option(metavar="NAME", help="Name the source; also recognises one that moved.")
]


def settings(**flags: Any) -> "Settings":
    from service.settings import Settings

    return Settings.load(**flags)


def existing(**flags: Any) -> "Collection":
    from indexer.backends.connecting import require_collection

    given = settings(**flags)
    require_collection(given.collection)
    return given.model_copy(update={"model": None}).open_collection()
