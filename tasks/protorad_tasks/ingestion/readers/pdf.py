"""Extraction of a PDF's text layer."""

import re
from contextlib import closing
from threading import Lock

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_raw

from protorad_tasks.ingestion.readers import limits
from protorad_tasks.ingestion.readers.limits import UnreadableContentError

_PDFIUM_LOCK = Lock()  # PDFium is not thread-safe, even across documents
# A scanned page is mostly images, with no more text than a fax header or a stamp.
_MIN_SCAN_AREA_FRACTION = 0.25
_MAX_SCAN_LETTER_COUNT = 150
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")  # PDFium joins the lines, and leaves this marker


def extract_pdf_text(content: bytes) -> str:
    """Return the pages, separated by form feeds. Raise UnreadableContentError if one is lost."""
    pages = []
    length = 0
    try:
        # Everything is closed under the lock, or a finalizer could call PDFium from any thread.
        with _PDFIUM_LOCK, closing(pdfium.PdfDocument(content)) as document:
            if len(document) > limits.MAX_PAGE_COUNT:
                raise UnreadableContentError(
                    f"the PDF has more than {limits.MAX_PAGE_COUNT} pages; split it"
                )
            for index in range(len(document)):
                pages.append(_extract_page_text(document, index))
                length += len(pages[-1])
                if length > limits.MAX_RECORD_LENGTH:
                    raise UnreadableContentError("the PDF has too much text; split it")
    except pdfium.PdfiumError:
        raise UnreadableContentError(
            "the PDF is corrupt, truncated or password-protected; send it again without a password"
        ) from None
    if not "".join(pages).strip():
        raise UnreadableContentError("the PDF has no text layer; run OCR on it, or send the text")
    return "\n\f".join(pages)


def _extract_page_text(document: pdfium.PdfDocument, index: int) -> str:
    with closing(document[index]) as page:
        # Form fields and text annotations become page text when the page is loaded again.
        pdfium_raw.FPDFPage_Flatten(page, pdfium_raw.FLAT_NORMALDISPLAY)
    with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
        text = text_page.get_text_bounded()
        if sum(map(str.isalpha, text)) <= _MAX_SCAN_LETTER_COUNT and _has_page_image(page):
            raise UnreadableContentError(
                f"page {index + 1} of the PDF is a scan with no text layer; run OCR on it, or "
                "send the text"
            )
    return _LINE_END_HYPHEN.sub("-\n", text).replace("\r\n", "\n")


def _has_page_image(page: pdfium.PdfPage) -> bool:
    """Sum the areas of the images, because scanners may store a page as strips."""
    area = 0.0
    for image in page.get_objects([pdfium_raw.FPDF_PAGEOBJ_IMAGE]):
        while image.container:  # only a top-level object has its bounds in page coordinates
            image = image.container
        left, bottom, right, top = image.get_bounds()
        area += (right - left) * (top - bottom)
    return bool(area >= _MIN_SCAN_AREA_FRACTION * page.get_width() * page.get_height())
