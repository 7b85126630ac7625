"""Facts from an XMP packet, in a picture or in a sidecar file."""

import math
import re
from collections import defaultdict
from typing import NoReturn
from xml.etree import ElementTree

from model.imaging.facts.values import Facts, cleaned

MAX_BYTES = 16 << 20

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
DC = "{http://purl.org/dc/elements/1.1/}"
EXIF = "{http://ns.adobe.com/exif/1.0/}"
TIFF = "{http://ns.adobe.com/tiff/1.0/}"
PHOTOSHOP = "{http://ns.adobe.com/photoshop/1.0/}"
BASIC = "{http://ns.adobe.com/xap/1.0/}"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
DATES = (f"{EXIF}DateTimeOriginal", f"{PHOTOSHOP}DateCreated", f"{BASIC}CreateDate")
_COORDINATE = re.compile(r"((?:\d+(?:\.\d+)?,){0,2}\d+(?:\.\d+)?)([NSEW])", re.ASCII)


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> NoReturn:
        raise ElementTree.ParseError("XMP has no document type")


def read(packet: bytes) -> Facts:
    """Raises `ElementTree.ParseError`."""
    values = _properties(packet)

    def first(*names: str) -> str:
        return next((value for name in names for value in values[name] if value.strip()), "")

    return cleaned(
        taken=[value for name in DATES for value in values[name]],
        camera=(first(f"{TIFF}Make"), first(f"{TIFF}Model")),
        position=[_degrees(first(EXIF + name)) for name in ("GPSLatitude", "GPSLongitude")],
        keywords=values[f"{DC}subject"],
        caption=first(f"{DC}description", f"{DC}title"),
    )


def sidecar_extension(data: bytes) -> str | None:
    """The ending of the file that a sidecar was made for, in lower case and without the dot.

    None if the sidecar does not say, or cannot be parsed.
    """
    try:
        stated = _properties(data)[f"{PHOTOSHOP}SidecarForExtension"]
    except ElementTree.ParseError:
        return None
    return "".join(stated[:1]).strip().removeprefix(".").lower() or None


def _properties(packet: bytes) -> dict[str, list[str]]:
    """A property is an attribute, an element with text, or an element with a list."""
    if len(packet) > MAX_BYTES:
        raise ElementTree.ParseError(f"it is over the limit of {MAX_BYTES >> 20} MiB")
    root = ElementTree.fromstring(packet, ElementTree.XMLParser(target=_WithoutEntities()))
    values: dict[str, list[str]] = defaultdict(list)
    for graph in root.iter(f"{RDF}RDF"):
        for description in graph:
            for name, value in description.attrib.items():
                values[name].append(value)
            for element in description:
                items = list(element.iter(f"{RDF}li")) or [element]
                items.sort(key=lambda item: item.get(LANGUAGE) != "x-default")
                values[element.tag] += [item.text or "" for item in items]
    return values


def _degrees(coordinate: str) -> float:
    """From degrees, minutes and perhaps seconds, such as 48,51.5N."""
    found = _COORDINATE.fullmatch(coordinate.strip())
    if found is None:
        return math.nan
    degrees: float = sum(float(part) / 60**at for at, part in enumerate(found[1].split(",")))
    return -degrees if found[2] in "SW" else degrees
