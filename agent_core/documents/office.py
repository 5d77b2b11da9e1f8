"""Tells the Office formats apart, and puts the parts of a document or a deck in reading order."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from .kinds import SEND_INSTEAD
from .limits import Unreadable
from .package import Package, attribute, local
from .prose import Prose


def lines(data: bytes) -> Iterator[str]:
    package = Package(data)
    for main in package.linked("", "officeDocument"):
        if main.endswith(".bin"):
            raise Unreadable("it is a binary Excel file (.xlsb); save it as .xlsx and send that")
        root = package.tree(main)
        if local(root.tag) == "document":
            return _document(package, main, root)
        if local(root.tag) == "presentation":
            return _deck(package, main, root)
        if local(root.tag) == "workbook":
            from .sheets import workbook

            return workbook(package, main, root)
    kind = "an OpenDocument or EPUB file" if "mimetype" in package.parts else "a ZIP archive"
    raise Unreadable(f"it is {kind}; {SEND_INSTEAD}")


def _document(package: Package, main: str, root: Element) -> Iterator[str]:
    yield Prose(package, main).text(root).rstrip()
    for kind in ("header", "footer", "footnotes", "endnotes", "comments"):
        # Each section may carry its own copy of the same header.
        texts = dict.fromkeys(Prose(package, part).whole() for part in package.linked(main, kind))
        yield from (f"[{kind.title()}]\n{text}" for text in texts if text)


def _deck(package: Package, main: str, root: Element) -> Iterator[str]:
    for number, entry in enumerate(root.iterfind("{*}sldIdLst/{*}sldId"), 1):
        part = package.links(main)[attribute(entry, "id")].target
        slide = package.tree(part)
        yield f"[Slide {number}{' (hidden)' if slide.get('show') in ('0', 'false') else ''}]"
        yield Prose(package, part).text(slide).rstrip()
        for notes in package.linked(part, "notesSlide"):
            shapes = package.tree(notes).iterfind(".//{*}sp")
            spoken = (shape for shape in shapes if shape.find(".//{*}ph[@type='sldNum']") is None)
            if text := "".join(map(Prose(package, notes).text, spoken)).strip():
                yield f"[Speaker notes]\n{text}"
        for comments in package.linked(part, "comments"):
            for comment in package.tree(comments):
                text = comment.findtext("{*}text") or Prose(package, comments).text(comment)
                yield f"[Comment] {text.strip()}"
