"""`ticnn detect`."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from service.cli import answers, options
from service.cli.answers import write_lines
from service.cli.command import Commands
from service.cli.flags import with_flags
from service.cli.output import destination, print_json, progress, write_csv
from service.cli.searching import ask_for_file, given_flags
from ticnn.types.errors import BadImage, InvalidInput, SourceError, TooLarge
from ticnn.types.search_options import parameters

if TYPE_CHECKING:
    from service.photo_answer import PhotoAnswer
    from ticnn import Collection, Detections
    from ticnn.types.limits import Limits

log = logging.getLogger(__name__)

COLUMNS = ("photo", "item", "units", "confidence")
MARK = b"Annotated by ticnn detect"  # as a JPEG's comment: only such a file is ever replaced


@with_flags(parameters("detect"))
def detect(
    photos: Annotated[
        list[Path],
        Argument(help="Photos, such as of a shelf or a wall of paintings, or folders of them."),
    ],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the counts here as CSV, or all as .jsonl."),
    ] = None,
    draw: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write each photo here, with its units outlined."),
    ] = None,
    runtime: options.Runtime = None,
    device: options.Device = None,
    collection: options.CollectionDir = None,
    as_json: options.Json = False,
    **search: Any,
) -> None:
    """Name every object of the collection that a photo shows, and count its units."""
    from service.schemas import DetectionAnswer

    for path in photos:
        if not path.exists():
            raise InvalidInput(f"{path} does not exist. Give a photo or a folder of photos.")
    if draw and draw.exists() and not draw.is_dir():
        raise InvalidInput(f"{draw} is a file. --draw takes a folder.")
    settings = options.settings(collection=collection, runtime=runtime, device=device)
    with options.to_read(settings) as opened:
        counter = _Counter(opened, given_flags(search), draw)
        if out or len(photos) > 1 or photos[0].is_dir():
            ending = out.suffix.lower() if out else ""
            as_lines = ending in (".jsonl", ".json") or (as_json and ending != ".csv")
            write = write_lines if as_lines else _write_table
            write(out, counter.each(photos, settings.limits))
            return
        ask = partial(counter.objects, photos[0].name)
        found = ask_for_file(photos[0], DetectionAnswer, ask, settings.limits)
    if as_json:
        print_json(found)
    else:
        answers.print_objects(found)


@dataclass(frozen=True)
class _Counter:
    collection: "Collection"
    search: dict[str, Any]
    draw: Path | None

    def objects(self, name: str, data: bytes) -> "Detections":
        from ticnn.standalone import replacing

        found = self.collection.detect(data, **self.search)
        if self.draw:
            with replacing(_drawing_path(self.draw, name)) as scratch:
                picture = self.collection.annotate(data, found)
                picture.save(scratch, "JPEG", quality=90, comment=MARK)
        return found

    def each(self, paths: list[Path], limits: "Limits") -> Iterator["PhotoAnswer"]:
        """Where there are several paths, a photo's name starts with its own."""
        from ticnn.standalone import for_each_picture

        with progress("photos") as report:
            for path in paths:
                folder = path if path.is_dir() else path.parent
                ask = partial(self._answer, folder if len(paths) > 1 else Path())
                for found in filter(None, for_each_picture(path, ask, limits, report)):
                    if found.error or found.warning:
                        log.warning("%s: %s", found.photo, found.error or found.warning)
                    yield found

    def _answer(self, folder: Path, name: str, read: Callable[[], bytes]) -> "PhotoAnswer | None":
        """A bad photo fails only itself. Pictures that an earlier run drew are passed over."""
        from service.photo_answer import PhotoAnswer
        from service.schemas import DetectionAnswer

        name = (folder / name).as_posix()
        try:
            data = read()
            if MARK in data[:1024]:
                log.warning("Skipped %s: `ticnn detect` drew it.", name)
                return None
            found = DetectionAnswer.timed(partial(self.objects, name, data))
            return PhotoAnswer(**found, photo=name)
        except (BadImage, TooLarge, SourceError) as error:
            return PhotoAnswer([], 0, photo=name, error=str(error))


def _drawing_path(folder: Path, name: str) -> Path:
    """Named as its photo. A name that another file has, such as the photo itself, is extended."""
    photo = PurePath(name)
    path = folder.joinpath(*(part for part in photo.parts if part not in (photo.anchor, "..")))
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        path = path.with_name(f"{path.name}.jpg")
    while os.path.lexists(path) and not _is_drawing(path):
        path = path.with_suffix(".units.jpg")
    return path


def _is_drawing(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK in file.read(1024)


def _write_table(out: Path | None, photos: Iterable["PhotoAnswer"]) -> None:
    """A photo that shows nothing has a row with 0 units, and one that failed a row without."""
    with destination(out) as file:
        write_csv(file, [COLUMNS])
        for found in photos:
            rows: list[tuple[object, ...]] = [
                (found.photo, each.label, len(each.units), each.units[0].confidence)
                for each in found.objects
            ]
            write_csv(file, rows or [(found.photo, None, None if found.error else 0, None)])


COMMANDS: Commands = {"detect": detect}
