"""Matches as a table and as a report, for the API and the command line alike."""

import base64
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from service.disclosure import shows_locations
from ticnn.collection.base import Base
from ticnn.collection.matches import Pairing
from ticnn.types.errors import NotFound
from ticnn.types.images import Image
from ticnn.types.matches import MatchList, PictureMatch
from ticnn.types.metadata import Metadata, as_text, members

COLUMNS = ("name", "status", "match", "confidence", "decision", "location", "match_location")
SECTIONS = {"maybe": "Maybe", "held": "Held", "new": "New"}
STYLES = [Path(__file__).parent / "web" / name for name in ("base.css", "matching.css")]
HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>ticnn matches</title>
<style>{style}</style>
<main class="stack">
<h1>{title}</h1>
<p class="soft">{links}</p>
"""


def table_rows(matches: Sequence[PictureMatch]) -> Iterator[Sequence[object]]:
    """The header, and a row for each picture. A field of its match is headed `match.FIELD`."""
    others = [each.match_image if each.match else None for each in matches]
    own_fields = list(dict.fromkeys(name for each in matches for name in each.image.metadata))
    other_fields = list(dict.fromkeys(name for each in others if each for name in each.metadata))
    other_headings = [f"match.{name}" for name in other_fields]
    yield *COLUMNS, *_headings(own_fields, {*COLUMNS, *other_headings}), *other_headings
    for each, other in zip(matches, others, strict=True):
        verdict = each.name, each.status, each.match, each.confidence, each.decision
        own_cells = _cells(each.image.metadata, own_fields)
        other_cells = _cells(other.metadata if other else {}, other_fields)
        yield *verdict, _location(each.image), _location(other), *own_cells, *other_cells


def _headings(fields: list[str], taken: set[str]) -> Iterator[str]:
    """A field that is named like another column is headed `source.FIELD`."""
    used = taken | {*fields}
    for name in fields:
        heading = name
        while name in taken and heading in used:
            heading = f"source.{heading}"
        yield heading


def _cells(metadata: Metadata, fields: list[str]) -> list[str]:
    values = [metadata.get(name) for name in fields]
    return ["" if value is None else "|".join(map(as_text, members(value))) for value in values]


def _location(image: Image | None) -> str | None:
    return image.location if image and shows_locations.get() else None


def report_parts(pairing: Pairing, found: MatchList) -> Iterator[str]:
    """One HTML file, a piece at a time, with the thumbnails inside and no script."""
    links = [f'<a href="#{status}">{found[status]:,} {status}</a>' for status in SECTIONS]
    yield HEAD.format(
        style="".join(path.read_text(encoding="utf-8") for path in STYLES),
        title=escape(pairing.title),
        links=" · ".join(links),
    )
    for status, heading in SECTIONS.items():
        yield f'<h2 id="{status}">{heading}: {found[status]:,}</h2>\n<ul class="pairs">\n'
        yield from (_pair(pairing, each) for each in found.matches if each.status == status)
        yield "</ul>\n"
    yield "</main>\n</html>\n"


def _pair(pairing: Pairing, match: PictureMatch) -> str:
    figures = _figure(pairing.source, match.image)
    notes: list[str] = [match.status]
    if match.match_image:
        figures += _figure(pairing.against, match.match_image)
        notes += filter(None, [f"confidence {match.confidence:.3f}", match.decision])
    return f'<li class="panel matched">{figures}<p>{" · ".join(notes)}</p></li>\n'


def _figure(collection: Base, image: Image) -> str:
    try:
        data = base64.b64encode(collection.thumbnail(image)).decode()
        picture = f'<img alt="" loading="lazy" src="data:image/jpeg;base64,{data}">'
    except NotFound:
        picture = ""
    names = list(image.metadata)
    fields = " · ".join(map(": ".join, zip(names, _cells(image.metadata, names), strict=True)))
    caption = f'<bdi>{escape(image.name)}</bdi><p class="soft">{escape(fields)}</p>'
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"
