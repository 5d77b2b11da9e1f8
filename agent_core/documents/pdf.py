"""The text of a PDF, page by page."""

import ctypes
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from .limits import PROTECTED, Unreadable

# The package ships no type information.
pdfium: Any = import_module("pypdfium2")
raw: Any = pdfium.raw


def lines(data: bytes) -> Iterator[str]:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable(PROTECTED) from None
        raise
    document.init_forms()
    found = False
    for number, page in enumerate(document, 1):
        # PDFium joins a word broken across lines and leaves U+FFFE for the hyphen.
        body = page.get_textpage().get_text_range().replace("\ufffe", "-")
        text = "\n".join([*body.splitlines(), *_annotations(document, page)]).strip()
        page.close()
        found = found or bool(text)
        yield f"[Page {number}]\n{text}" if text else f"[Page {number}: no text; blank or scanned]"
    if not found:
        raise Unreadable("it is a scanned or blank PDF with no text; send the pages as photos, or run OCR on it")


def _annotations(document: Any, page: Any) -> Iterator[str]:
    """What people type into forms and comments lies outside the page's own text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        subtype = raw.FPDFAnnot_GetSubtype(note)
        if subtype == raw.FPDF_ANNOT_WIDGET and document.formenv:
            if value := _string(raw.FPDFAnnot_GetFormFieldValue, document.formenv, note):
                yield f"[Field {_string(raw.FPDFAnnot_GetFormFieldName, document.formenv, note)}] {value}"
        elif subtype not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
            comment := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
        ):
            yield f"[Comment] {comment}"
        raw.FPDFPage_CloseAnnot(note)


def _string(getter: Any, *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
