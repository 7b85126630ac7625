"""The kinds of things that a file may hold beyond its flat picture."""

from collections.abc import Iterator
from enum import StrEnum


class Extra(StrEnum):
    """The values are shown to users, after the word "holds"."""

    RAW = "RAW data"
    LAYERS = "layers"
    CHANNELS = "extra channels"
    PATHS = "clipping paths"
    BITS = "high bit depth"
    CMYK = "CMYK colours"
    WIDE_GAMUT = "wide-gamut colours"
    TRANSPARENCY = "transparency"
    DEPTH_MAP = "a depth map"
    GAIN_MAP = "an HDR gain map"
    PICTURES = "further pictures"
    VIDEO = "a video"
    SOUND = "sound"
    ANIMATION = "an animation"
    COORDINATES = "map coordinates"
    ATTACHMENTS = "attachments"
    SIGNATURES = "signatures"
    FORMS = "form fields"
    ANNOTATIONS = "annotations"
    BOOKMARKS = "bookmarks"
    TEXT = "text"
    DRAWINGS = "vector drawings"
    FULL_SIZE = "pictures at a higher resolution"
    OTHER = "other data"


# Each extra comes with its content. Another file has that extra only if the content is equal. A
# reader that cannot isolate the content gives the whole file, which no other file then matches.
# The content of `BITS` is one byte: the number of bits in a sample.
Found = Iterator[tuple[Extra, bytes]]
