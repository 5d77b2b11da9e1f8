"""Names for the files that are not text, from their first bytes."""

import re

from .limits import PROTECTED

SEND_INSTEAD = "send text, PDF, .docx, .xlsx or .pptx instead"

# A signature of a few letters also demands a byte that prose would not have there.
_SIGNATURES = {
    "a PDF": rb"(\xef\xbb\xbf)?\s{,99}%PDF-\d",
    "a ZIP archive": rb"PK(\x03\x04|\x05\x06)",
    "an old Office file": rb"\xd0\xcf\x11\xe0",
    "a HEIC photo": rb"\0...ftyp(hei|hev|m[is]f1)",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{,8}\0|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0|\0...ftypavi",
    "audio": rb"OggS\0|ID3[\2-\4]|fLaC[\0\x80]|RIFF....WAVE|\xff[\xfb\xf3\xf1]|#!AMR\n|\0...ftypM4A",
    "a video": rb"\0...ftyp|\x1aE\xdf\xa3|RIFF....AVI ",
    "an archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|.{257}ustar *\0",
    "a program": rb"\x7fELF|MZ.[\0\1]|\xcf\xfa\xed\xfe",
    "an SQLite database": rb"SQLite format 3\0",
}
_OFFICE_STREAMS = {
    "EncryptedPackage": PROTECTED,
    "WordDocument": "it is an old Word file (.doc); save it as .docx and send that",
    "PowerPoint Document": "it is an old PowerPoint file (.ppt); save it as .pptx and send that",
    "Workbook": "it is an old Excel file (.xls); save it as .xlsx and send that",
}


def kind_of(data: bytes) -> str | None:
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def refusal(kind: str, data: bytes) -> str:
    if kind != "an old Office file":
        return f"it is {kind}, not a document; {SEND_INSTEAD}"
    # Office also wraps an encrypted modern file in the old container, so the stream names decide.
    found = (why for stream, why in _OFFICE_STREAMS.items() if f"{stream}\0".encode("utf-16-le") in data)
    return next(found, f"it is an old Office or Outlook file; {SEND_INSTEAD}")
