"""Small files of the kinds that people send, built in memory."""

# The libraries that write these formats are only partly typed.
# pyright: reportUnknownMemberType=false

from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pptx
from PIL import ExifTags, Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def saved(document: Any) -> bytes:
    """The bytes of a python-docx, openpyxl or python-pptx document."""
    output = BytesIO()
    document.save(output)
    return output.getvalue()


def pdf(*pages: str, password: str | None = None) -> bytes:
    """One page for each Latin text. An empty text makes a page with none, and an empty password restricts."""
    writer = PdfWriter()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/WinAnsiEncoding")
    for text in pages:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = _names(Font=_names(F=font))
        shown = " ".join(f"<{line.encode('cp1252').hex()}> Tj T*" for line in text.splitlines())
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 10 Tf 14 TL 40 750 Td {shown} ET".encode())
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    output = BytesIO()
    writer.write(output)
    return output.getvalue()


def _names(**entries: str | DictionaryObject) -> DictionaryObject:
    return DictionaryObject(
        {NameObject(f"/{k}"): NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
    )


def word(*paragraphs: str) -> bytes:
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def excel(**sheets: Iterable[Sequence[object]]) -> bytes:
    """One sheet of rows for each keyword."""
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet: Any = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


def powerpoint(*titles: str, notes: str = "") -> bytes:
    """One slide for each title, each with the same speaker notes."""
    deck: Any = pptx.Presentation()
    for title in titles:
        slide = deck.slides.add_slide(deck.slide_layouts[5])
        slide.shapes.title.text = title
        if notes:
            slide.notes_slide.notes_text_frame.text = notes
    return saved(deck)


def image(width: int = 64, height: int = 48, form: str = "PNG", orientation: int = 1) -> bytes:
    """Red on the left half and blue on the right, before any rotation."""
    canvas = Image.new("RGB", (width, height), "blue")
    canvas.paste("red", (0, 0, width // 2, height))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    output = BytesIO()
    canvas.save(output, form, exif=exif)
    return output.getvalue()


def archive(files: Mapping[str, str | bytes]) -> bytes:
    output = BytesIO()
    with ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return output.getvalue()


def edited(office: bytes, part: str, old: str, new: str) -> bytes:
    """An Office file with some XML replaced, for what the writing libraries cannot produce."""
    with ZipFile(BytesIO(office)) as zipped:
        files = {name: zipped.read(name) for name in zipped.namelist()}
    assert old.encode() in files[part]
    return archive(files | {part: files[part].replace(old.encode(), new.encode())})
