"""Facts from the IPTC's Information Interchange Model."""

import io

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import Base

from model.imaging.facts.values import Facts, cleaned, text

KEYWORDS = (2, 25)
DATE_CREATED = (2, 55)
TIME_CREATED = (2, 60)
CAPTION = (2, 120)


def read(block: bytes) -> Facts:
    """The block's stated character set is often missing or wrong, so the text itself decides."""
    # Pillow reads a block only out of a JPEG or a TIFF, and RAW and Photoshop files have one too.
    carrier = io.BytesIO()
    Image.new("1", (1, 1)).save(carrier, "TIFF", tiffinfo={Base.IPTCNAA: block})
    datasets = IptcImagePlugin.getiptcinfo(Image.open(carrier)) or {}

    def texts(key: tuple[int, int]) -> list[str]:
        found = datasets.get(key) or []
        return [text(value) for value in (found if isinstance(found, list) else [found])]

    time = "".join(texts(TIME_CREATED)[:1])
    return cleaned(
        taken=[f"{date}T{time}" for date in texts(DATE_CREATED)],
        keywords=texts(KEYWORDS),
        caption=" ".join(texts(CAPTION)),
    )
