"""The pages of a PDF, drawn by PDFium. It runs no scripts and follows no links."""

from contextlib import closing
from dataclasses import replace
from typing import BinaryIO

import pypdfium2

from model.imaging import stills
from model.imaging.facts.values import Facts, cleaned
from model.imaging.isolated import page_index, pages_after
from model.imaging.picture import Picture
from model.imaging.request import Request
from ticnn.types.errors import BadImage

PIXELS_A_POINT = 150 / 72
LONGEST_SIDE = 4096  # a larger page is drawn at fewer pixels an inch


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        try:
            self._document = pypdfium2.PdfDocument(stream)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error).lower():
                raise BadImage("The PDF needs a password. Save a copy without one.") from error
            raise BadImage("The PDF is damaged or cut short. Restore it from a copy.") from error
        self._document.init_forms()  # or filled-in fields would be blank
        self._has_parts = bool(self.parts_after(""))

    def parts_after(self, part: str) -> list[str]:
        return pages_after(part, len(self._document))

    def picture(self, request: Request) -> Picture:
        with closing(self._document[page_index(request.part)]) as page:
            points = page.get_size()
            scale = min(PIXELS_A_POINT, LONGEST_SIDE / max(points))
            width, height = (max(1, round(side * scale)) for side in points)
            request.check_size(width, height)
            image = page.render(scale * request.scale(width, height)).to_pil()
            picture = stills.finish(image, (width, height), request, "application/pdf")
        return replace(picture, facts=self._facts(), has_parts=self._has_parts)

    def _facts(self) -> Facts:
        stated = self._document.get_metadata_value
        return cleaned(
            taken=[stated("CreationDate").removeprefix("D:")],
            keywords=stated("Keywords").replace(";", ",").split(","),
            caption=stated("Title") or stated("Subject"),
        )
