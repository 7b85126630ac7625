"""`ticnn index`, `embed` and `fetch`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from service.cli import options
from service.cli.output import print_json, progress
from service.logs import plain
from ticnn.types.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from indexer.collection import Collection
    from ticnn.types.job_result import JobResult

SOURCES_HELP = "Folders, zip or tar archives, or single pictures; here or at s3://BUCKET/KEY."


def index(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="SOURCE", help=f"{SOURCES_HELP} Default: every known source."),
    ] = None,
    metadata: Annotated[
        Path | None, Option(metavar="CSV", help="Metadata, by a name column.")
    ] = None,
    source_name: options.SourceName = None,
    prune: options.Prune = False,
    force: Annotated[bool, Option("--force", help="Prune a source that looks unmounted.")] = False,
    local_features: options.LocalFeatures = None,
    light: options.Light = None,
    model: options.Model = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    index: options.Index = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    ray: Annotated[
        str | None, Option(metavar="HOST:PORT|local", help="Decode and embed on a Ray cluster.")
    ] = None,
    rehash: Annotated[
        bool, Option("--rehash", help="Compare the files' bytes, not their size and time.")
    ] = False,
    dry_run: options.DryRun = False,
    image_column: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A CSV column of file names or URLs. Repeatable."),
    ] = None,
    key_column: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="A CSV column of folders' names, or of the starts of files'."
        ),
    ] = None,
    replace_metadata: Annotated[
        bool,
        Option(
            "--replace-metadata", help="Make the CSV the whole truth for the fields it has set."
        ),
    ] = False,
    without_ending: options.WithoutEnding = None,
) -> None:
    """Add new and changed pictures to the collection."""
    from indexer.backends.connecting import holds_collection
    from indexer.ingest.options import check_options
    from indexer.sources import open_source
    from ticnn.types.job_options import JobOptions

    job = JobOptions(
        source_name,
        prune,
        force,
        metadata,
        local_features,
        light=options.settings(light=light).light,
        ray=ray,
        rehash=rehash,
        dry_run=dry_run,
        image_columns=tuple(image_column or ()),
        key_column=key_column,
        replace_metadata=replace_metadata,
        without_ending=without_ending,
    )
    check_options(job, len(sources or ()))
    for source in sources or ():
        open_source(source)  # a mistyped path must not leave a new collection behind
    settings = options.settings(
        collection=collection, model=model, runtime=runtime, device=device, index=index
    )
    rescans = not sources and (rehash or not metadata)  # --metadata by itself scans nothing
    if rescans and not holds_collection(settings.collection):
        raise InvalidInput(
            f"There is no collection in {options.where(settings)} to rescan. "
            "Give a folder or an archive to index."
        )
    opening: AbstractContextManager[Collection]
    if dry_run:  # which embeds nothing, and so needs no GPU
        opening = options.existing_or_empty(settings.model_copy(update={"device": "cpu"}))
    else:
        opening = settings.open_collection(with_ray=ray is not None)
    with opening as opened, progress() as report:
        result = opened.rescan(job, report) if rescans else opened.index(sources or [], job, report)
    if as_json:
        print_json(result)
    else:
        _print_result(result, with_metadata=metadata is not None)
    if result.unmatched_rows and not result.matched_rows:
        raise NotFound(f"No row of {metadata} matches an image. The warning above says what would.")


def _print_result(result: "JobResult", *, with_metadata: bool) -> None:
    if result.dry_run:
        for move in result.moves:
            print(plain(f"Would move {move.old_name} to {move.new_name}"))
        for name in result.removed_names:
            print(plain(f"Would remove {name}"))
    print(
        f"{result.added:,} added, {result.updated:,} updated, {result.unchanged:,} unchanged, "
        f"{result.removed:,} removed, {len(result.failed):,} failed, in {result.seconds:.1f} s"
    )
    if result.parts:
        print(f"{result.parts:,} later pages and frames embedded")
    if result.skipped:
        kinds = [f"{n:,} {ending or 'without an ending'}" for ending, n in result.skipped.items()]
        print(plain(f"Skipped, as no picture, PDF or video: {', '.join(kinds)}"))
    if result.facts_updated:
        print(f"{result.facts_updated:,} images have new dates, keywords or other tags")
    if result.restored:
        print(f"Of the added, {result.restored:,} got their earlier id and metadata back")
    if result.moved:
        print(f"Of the updated, {result.moved:,} moved and took their id and metadata along")
    if result.excluded:
        print(f"{result.excluded:,} excluded, until `ticnn restore` brings them back")
    if with_metadata:
        print(
            f"Metadata: {result.metadata_updated:,} images changed, "
            f"{len(result.unmatched_rows):,} rows not used"
        )
    for model, count in result.embedded.items():
        print(f"{count:,} images embedded with {plain(model)}")
    if result.dry_run:
        print("This was a dry run: nothing has changed")


def embed(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help=SOURCES_HELP)],
    out: Annotated[Path, Option(metavar="FILE.npz", help="Gets names, descriptors and the model.")],
    model: options.Model = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: Annotated[
        str | None, Option(metavar="DIR|URL", help="Use this collection's model, if it has one.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write pictures' descriptors to a file."""
    from indexer.backends.connecting import holds_collection
    from indexer.ingest.export import export_descriptors
    from model.catalogue import DEFAULT, load_model

    settings = options.settings(collection=collection, model=model, runtime=runtime, device=device)
    if collection and not model and holds_collection(settings.collection):
        with settings.open_collection() as opened:
            checkpoint = opened.checkpoint()
    else:
        checkpoint = load_model(settings.model or DEFAULT)
    with progress() as report:
        result = export_descriptors(
            sources,
            out,
            checkpoint,
            compute=settings.compute,
            limits=settings.limits,
            report=report,
        )
    if as_json:
        print_json(result)
    else:
        print(
            f"{result.embedded:,} descriptors written to {out}, {len(result.failed):,} files failed"
        )


def fetch(
    name: Annotated[str, Argument(help="ukbench, mirflickr25k or mirflickr1m.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="The set gets a folder of its own here.")
    ] = Path("data"),
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A server with the same files.")
    ] = None,
    collection: options.Unused = None,
    as_json: options.Json = False,
) -> None:
    """Download an official data set. Run it again to resume."""
    from indexer.sources import datasets

    with progress("MB", 10**6) as report:
        files = datasets.fetch(name, out / name, mirror, report)
    if as_json:
        print_json({"files": files})
    else:
        print(*files, sep="\n")
