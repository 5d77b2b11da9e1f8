"""The ZIP of linked XML parts that Word, Excel and PowerPoint files share."""

import posixpath
from io import BytesIO
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, parse
from zipfile import ZipFile

from .limits import MAX_UNPACKED, MB, too_big

# A tree takes about ten times the memory of its XML. Only sheets, which are streamed, may be larger.
_MAX_TREE = MAX_UNPACKED // 4


class Link(NamedTuple):
    kind: str
    target: str


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(BytesIO(data))
        self.parts = {entry.filename.replace("\\", "/").lower(): entry for entry in self._archive.infolist()}
        self._links: dict[str, dict[str, Link]] = {}
        self._unpacked = 0

    def open(self, part: str, most: int = MAX_UNPACKED) -> IO[bytes]:
        # zipfile never yields more than the declared size, so an entry cannot lie its way past this.
        entry = self.parts[part.lower()]
        self._unpacked += entry.file_size
        if entry.file_size > most or self._unpacked > MAX_UNPACKED:
            raise too_big(f"unpacks to more than {(most if entry.file_size > most else MAX_UNPACKED) // MB} MB")
        return self._archive.open(entry)

    def tree(self, part: str) -> Element:
        try:
            return parse(self.open(part, _MAX_TREE)).getroot()
        except ParseError as error:
            raise MemoryError if "out of memory" in str(error) else error from None

    def links(self, part: str) -> dict[str, Link]:
        """What a part refers to, by id. The empty part is the package itself."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            index = posixpath.join(folder, "_rels", f"{name}.rels")
            self._links[part] = links = {}
            for link in self.tree(index) if index.lower() in self.parts else ():
                target = link.attrib["Target"]
                if link.get("TargetMode") != "External":
                    target = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
                links[link.attrib["Id"]] = Link(posixpath.basename(link.attrib["Type"]), target)
        return self._links[part]

    def linked(self, part: str, *kinds: str) -> list[str]:
        return [link.target for link in self.links(part).values() if link.kind in kinds]


def local(name: str) -> str:
    """A name without its namespace, which differs between the strict and the usual form of each format."""
    return name.rpartition("}")[2]


def attribute(node: Element | None, name: str) -> str:
    """An attribute that is in some namespace."""
    return next((v for k, v in node.items() if k.endswith(f"}}{name}")), "") if node is not None else ""
