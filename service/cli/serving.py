"""`ticnn serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.flags import with_flags
from ticnn.types.job_parameters import JOB_PARAMETERS

OF_ITS_JOBS = (
    *("source_name", "prune", "local_features", "light", "without_ending"),
    *("item_by", "image_columns", "key_column", "shop_url", "currency"),
)
SOURCES_HELP = "Folders, archives or feeds to index; here, at s3://BUCKET/KEY, or at a feed URL."


@with_flags(parameter for parameter in JOB_PARAMETERS if parameter.name in OF_ITS_JOBS)
def serve(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="SOURCE", help=SOURCES_HELP),
    ] = None,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 8000.")] = None,
    root: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Let API jobs read under it. Repeatable.")
    ] = None,
    allow_no_key: Annotated[
        bool, Option("--allow-no-key", help="Listen beyond loopback without an API key.")
    ] = False,
    model: options.Model = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    index: options.Index = None,
    collection: options.CollectionDir = None,
    watch: Annotated[
        bool | None,
        Option("--watch/--no-watch", help="Follow changes. Default: yes.", show_default=False),
    ] = None,
    **job: Any,
) -> None:
    """Serve every collection's API and page, and keep the sources indexed in the background."""
    from service.api import server
    from ticnn.keywords import job_options

    settings = options.settings(
        collection=collection,
        host=host,
        port=port,
        roots=root or None,
        allow_no_key=allow_no_key or None,
        model=model,
        runtime=runtime,
        device=device,
        index=index,
        watch=watch,
        light=job["light"],
    )
    server.serve(settings, sources or [], job_options(job))


COMMANDS: Commands = {"serve": serve}
