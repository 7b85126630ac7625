"""`ticnn detect`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from service.cli import answers, options
from service.cli.command import Commands
from service.cli.flags import with_flags
from service.cli.output import print_json
from ticnn.types.errors import InvalidInput
from ticnn.types.search_options import parameters

if TYPE_CHECKING:
    pass

from service.cli.searching import ask_for_file, given_flags


@with_flags(parameters("detect"))
def detect(
    image: Annotated[Path, Argument(help="A photo, such as of a shelf or a wall of paintings.")],
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    **search: Any,
) -> None:
    """Name every object of the collection that a photo shows, with its outline."""
    from service.schemas import DetectionAnswer

    if not image.exists() or image.is_dir():
        raise InvalidInput(f"There is no file {image}. Give one photo.")
    settings = options.settings(collection=collection, runtime=runtime, device=device)
    with options.to_read(settings) as opened:
        ask = partial(opened.detect, **given_flags(search))
        found = ask_for_file(image, DetectionAnswer, ask, settings.limits)
    if as_json:
        print_json(found)
    else:
        answers.print_objects(found)


COMMANDS: Commands = {"detect": detect}
