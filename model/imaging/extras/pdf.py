"""A helper process that finds the extras in a PDF. PDFium may crash or hang, and has no locks."""

import hashlib
from contextlib import closing
from pathlib import Path

import pypdfium2
from pypdfium2 import raw

from model.files import digest_of
from model.imaging.extras.names import Extra, Found
from model.imaging.pdf import LONGEST_SIDE, PIXELS_A_POINT
from model.processes import answer_calls

FINER = 1.1  # times the resolution at which a page is drawn
DEEPEST_FORM = 15  # levels of objects within objects


def extras_of(data: bytes | Path) -> list[tuple[Extra, bytes]]:
    """Each content is hashed, so that the answer is small."""
    with closing(pypdfium2.PdfDocument(data)) as document:
        found = _of_document(document, digest_of(data))
        return [(kind, hashlib.sha256(content).digest()) for kind, content in found]


def _of_document(document: pypdfium2.PdfDocument, whole: bytes) -> Found:
    for index in range(document.count_attachments()):
        yield Extra.ATTACHMENTS, bytes(document.get_attachment(index).get_data())
    if raw.FPDF_GetSignatureCount(document) > 0:
        yield Extra.SIGNATURES, whole
    if document.get_formtype() != raw.FORMTYPE_NONE:
        yield Extra.FORMS, whole
    if raw.FPDFDoc_GetJavaScriptActionCount(document) > 0:
        yield Extra.OTHER, whole
    for bookmark in document.get_toc():
        yield Extra.BOOKMARKS, bookmark.get_title().encode(errors="replace")
    for page in document:
        with closing(page):
            yield from _of_page(page, whole)


def _of_page(page: pypdfium2.PdfPage, whole: bytes) -> Found:
    if raw.FPDFPage_GetAnnotCount(page) > 0:  # comments, links, and files pinned to the page
        yield Extra.ANNOTATIONS, whole
    with closing(page.get_textpage()) as text:
        words = "".join(text.get_text_range().split())
    if words:
        yield Extra.TEXT, words.encode(errors="replace")
    drawn_at = min(PIXELS_A_POINT, LONGEST_SIDE / max(page.get_size()))
    drawings = 0
    for item in page.get_objects(max_depth=DEEPEST_FORM):
        drawings += item.type in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_SHADING)
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = item.get_bounds()
            width, height = item.get_px_size()
            drawn = (right - left) * (top - bottom) * (FINER * drawn_at) ** 2
            if item.level or width * height > drawn:  # a nested one's bounds are not the page's
                yield Extra.FULL_SIZE, bytes(item.get_data())
    if drawings:
        yield Extra.DRAWINGS, str(drawings).encode()


if __name__ == "__main__":
    answer_calls(extras_of)
