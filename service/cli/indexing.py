"""`ticnn index`, `feeds`, `embed` and `fetch`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.flags import with_flags
from service.cli.output import print_json, progress
from service.logs import plain
from ticnn.types.errors import InvalidInput, NotFound
from ticnn.types.job_parameters import JOB_PARAMETERS
from ticnn.types.names import DEFAULT_NAME

if TYPE_CHECKING:
    from ticnn import Collection
    from ticnn.types.feeds import FeedInfo
    from ticnn.types.job_result import JobResult

SOURCES_HELP = "Folders, zip or tar archives, or single pictures; here or at s3://BUCKET/KEY."
FEEDS_HELP = "Or feeds of products, by path or URL."


@with_flags(JOB_PARAMETERS)
def index(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE", help=f"{SOURCES_HELP} {FEEDS_HELP} Default: every known source."
        ),
    ] = None,
    model: options.Model = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    index: options.Index = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    **job: Any,
) -> None:
    """Add new and changed pictures to the collection."""
    from ticnn.keywords import job_options
    from ticnn.standalone import check_job, holds_collection

    asked = job_options(job)
    check_job(sources or [], asked)
    settings = options.settings(
        collection=collection, model=model, runtime=runtime, device=device, index=index
    )
    metadata = asked.metadata
    rescans = not sources and (asked.rehash or not metadata)  # --metadata by itself scans nothing
    if rescans and not holds_collection(settings.collection):
        raise InvalidInput(
            f"There is no collection in {options.where(settings)} to rescan. "
            "Give a folder or an archive to index."
        )
    opening: AbstractContextManager[Collection]
    if asked.dry_run:  # which embeds nothing, and so needs no GPU
        opening = options.to_read(settings.model_copy(update={"device": "cpu"}))
    else:
        opening = settings.open_collection(with_ray=asked.ray is not None)
    with opening as opened, progress() as report:
        result = opened.index(None if rescans else sources or [], progress=report, **job)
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
    if result.items_added or result.items_updated or result.items_removed:
        print(
            f"Items: {result.items_added:,} added, {result.items_updated:,} updated, "
            f"{result.items_removed:,} removed"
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
    if result.missing:
        print(f"{result.missing:,} images are hidden from searches, since their files are gone")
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
    from ticnn import standalone

    settings = options.settings(collection=collection, model=model, runtime=runtime, device=device)
    is_named = collection or settings.collection_name != DEFAULT_NAME
    uses_its_model = is_named and not model and standalone.holds_collection(settings.collection)
    chosen = settings.open_collection() if uses_its_model else nullcontext(settings.model)
    with chosen as model_or_collection, progress() as report:
        result = standalone.embed(
            sources,
            out,
            model_or_collection,
            runtime=settings.runtime,
            device=settings.device,
            limits=settings.limits,
            progress=report,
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
    from ticnn import standalone

    with progress("MB", 10**6) as report:
        files = standalone.fetch(name, out / name, mirror, report)
    if as_json:
        print_json({"files": files})
    else:
        print(*files, sep="\n")


def feeds(
    action: Annotated[
        str | None, Argument(metavar="[sync]", help="Read the feed NAME again now.")
    ] = None,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A feed's name.")] = None,
    force: Annotated[
        bool, Option("--force", help="Take a feed that has lost most of its products.")
    ] = False,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
) -> None:
    """List the feeds with their last sync and its problems, or sync one."""
    if action is None:
        with options.to_read(options.settings(collection=collection)) as opened:
            found = opened.feeds()
        return print_json({"feeds": found}) if as_json else _print_feeds(found)
    if action != "sync" or name is None:
        raise InvalidInput("Write `ticnn feeds` or `ticnn feeds sync NAME`.")
    with options.to_change(collection=collection) as opened, progress() as report:
        result = opened.sync_feed(name, force=force, progress=report)
    return print_json(result) if as_json else _print_result(result, with_metadata=False)


def _print_feeds(found: "list[FeedInfo]") -> None:
    for feed in found:
        synced = f"synced {feed.synced_at.astimezone():%Y-%m-%d %H:%M}" if feed.synced_at else None
        counts = f"{feed.format}, {feed.products:,} products, {feed.pictures:,} pictures, {synced}"
        print(plain(f"{feed.name}: {counts if synced else 'its first sync has not finished'}"))
        print(plain(f"  {feed.location}"))
        if feed.error:
            print(plain(f"  The latest attempt changed nothing. {feed.error}"))
        for problem in feed.problems:
            print(plain(f"  {problem.name}: {problem.reason}"))
        if feed.problem_count > len(feed.problems):
            print(f"  {feed.problem_count - len(feed.problems):,} more problems")
    if not found:
        print("No feeds. Add one with `ticnn index FEED`.")


COMMANDS: Commands = {"index": index, "feeds": feeds, "embed": embed, "fetch": fetch}
