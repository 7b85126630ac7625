"""`ticnn serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from service.cli import options
from service.cli.command import Commands
from service.cli.flags import with_flags
from ticnn.types.job_parameters import JOB_PARAMETERS

OF_ITS_JOBS = ("source_name", "prune", "local_features", "light", "without_ending")


@with_flags(parameter for parameter in JOB_PARAMETERS if parameter.name in OF_ITS_JOBS)
def serve(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE", help="Folders or archives to index; here or at s3://BUCKET/KEY."
        ),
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
    """Serve the API and the web page, and keep the sources indexed in the background."""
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
