"""What a picture file says of itself, in EXIF, IPTC and XMP."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base

from model.imaging.facts import exif, iptc, xmp
from model.imaging.facts.values import Facts, merged
from model.imaging.facts.xmp import sidecar_extension as sidecar_extension

PHOTOSHOP_IPTC = 0x0404  # the number of its block among a JPEG's Photoshop resources
FROM_THE_CAMERA = ("taken", "camera", "latitude", "longitude")


def facts_of(image: Image.Image) -> Facts:
    """Of a loaded file."""
    packet = image.info.get("xmp")
    block = image.info.get("photoshop", {}).get(PHOTOSHOP_IPTC)
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        block = _raw_tag(image.tag_v2, Base.IPTCNAA)
    return _combined(lambda: exif.read(image.getexif()), block, packet)


def tiff_facts(data: bytes) -> Facts:
    """Of a file that is laid out as a TIFF, but that Pillow cannot open."""
    with suppress(Exception):  # broken tags do not spoil the pixels
        tags = TiffImagePlugin.ImageFileDirectory_v2(data[:16] if b"+" in data[:4] else data[:8])
        file = io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        return block_facts(data, _raw_tag(tags, Base.IPTCNAA), _raw_tag(tags, Base.XMLPacket))
    return {}


def block_facts(exif_block: bytes | None, iptc_block: bytes | None, packet: bytes | None) -> Facts:
    """Of a file from which the EXIF, IPTC and XMP blocks have been taken out."""
    return _combined(lambda: exif.read(exif.tags_of(exif_block or b"")), iptc_block, packet)


def _combined(read_exif: Callable[[], Facts], block: bytes | None, packet: Any) -> Facts:
    """EXIF knows best what the camera recorded, and XMP what people wrote."""
    from_exif = _or_nothing(read_exif)
    from_iptc = _or_nothing(lambda: iptc.read(block)) if block else {}
    from_xmp = _or_nothing(lambda: xmp.read(packet.rstrip(b"\0"))) if packet else {}
    recorded = {name: value for name, value in from_exif.items() if name in FROM_THE_CAMERA}
    return merged(from_exif, from_iptc, from_xmp, recorded)


def _raw_tag(tags: TiffImagePlugin.ImageFileDirectory_v2, number: int) -> bytes | None:
    """Programs declare these blocks as numbers, and Pillow has no public way to their bytes."""
    return tags._tagdata.get(number)


def _or_nothing(read: Callable[[], Facts]) -> Facts:
    try:
        return read()
    except Exception:  # broken tags do not spoil the pixels
        return {}
