"""Paragraphs and tables, which all three Office formats mark up with the same local names."""

from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from .package import Package, attribute, local

_SYMBOLS = {
    "tab": "\t",
    "ptab": "\t",
    "br": "\n",
    "cr": "\n",
    "noBreakHyphen": "-",
    "blip": "[picture]\n",
    **dict.fromkeys(("altChunk", "OLEObject", "oleObj"), "[embedded file, not read]"),
}
# Without its marks, the equation 1/2 would read as 12.
_WRAPPED = {"txbxContent": "\n[Text box] {}", "num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})"}
# Tracked deletions, the second copy of a shape kept for older programs, and formatting.
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "lstStyle", "rt"}


def row(cells: Iterable[str]) -> str:
    return " | ".join(cell.strip().replace("|", "\\|").replace("\n", "<br>") for cell in cells)


@dataclass
class Prose:
    package: Package
    part: str

    def whole(self) -> str:
        return self.text(self.package.tree(self.part)).strip()

    def inside(self, node: Element) -> str:
        return "".join(map(self.text, node))

    def text(self, node: Element) -> str:
        name = local(node.tag)
        if name in _SKIPPED or name in _SYMBOLS:
            return _SYMBOLS.get(name, "")
        match name:
            # In a diagram, the same name also wraps whole paragraphs.
            case "t" if len(node) == 0:
                return node.text or ""
            case "p":
                text = self.inside(node).rstrip()
                return f"{_lead(node)}{text}\n" if text else ""
            case "tr":
                cells = self.inside(node).removesuffix("\0").split("\0")
                return f"| {row(cells)} |\n"
            case "tc":
                # XML cannot hold NUL, so it can end a cell. Word omits the cells that a merged one covers.
                span = attribute(node.find("{*}tcPr/{*}gridSpan"), "val")
                return self.inside(node) + "\0" * min(int(span or 1), 64)
            case _ if name in _WRAPPED:
                text = self.inside(node)
                return text and _WRAPPED[name].format(text)
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return f"[{name.removesuffix('Reference')} {attribute(node, 'id')}]"
            case "footnote" | "endnote" | "comment" if text := self.inside(node).lstrip():
                return f"[{name} {node.get('ref') or attribute(node, 'id')}] {text.rstrip()}\n"
            case "hyperlink" | "chart" | "relIds":
                return self.inside(node) + self._follow(attribute(node, "id") or attribute(node, "dm"))
            case "ser":
                return "".join(f"{row(values)}\n" for values in map(_points, node) if values)
            case _:
                return self.inside(node)

    def _follow(self, link_id: str) -> str:
        link = self.package.links(self.part).get(link_id)
        if link is None:
            return ""
        if link.kind == "hyperlink":
            return f" <{link.target}>"
        label = "Chart" if link.kind.startswith("chart") else "Diagram"
        return f"[{label}]\n{Prose(self.package, link.target).whole()}\n"


def _lead(paragraph: Element) -> str:
    for setting in paragraph[0] if local(paragraph[0].tag) == "pPr" else ():
        value = attribute(setting, "val")
        if value[:-1] == "Heading" and value[-1].isdecimal():
            return "#" * int(value[-1]) + " "
        if local(setting.tag) == "numPr" or value.startswith(("ListBullet", "ListNumber")):
            return "- "
    return ""


def _points(series: Element) -> list[str]:
    return [value.text or "" for value in series.iterfind(".//{*}v")]
