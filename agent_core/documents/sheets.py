"""A workbook's cells, one line to a row. Streamed, because a sheet's XML is many times its text."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from xml.etree.ElementTree import Element, iterparse

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from .limits import MAX_ROWS, too_big
from .package import Package, attribute, local
from .prose import Prose, row

# East Asian editions of Excel have built-in date formats of their own.
_BUILT_IN = dict.fromkeys((*range(27, 37), *range(50, 59)), "yyyy-mm-dd") | BUILTIN_FORMATS
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F)_", re.IGNORECASE)


def workbook(package: Package, main: str, root: Element) -> Iterator[str]:
    cells = _Cells(package, main, root)
    for sheet in root.iterfind("{*}sheets/{*}sheet"):
        hidden = sheet.get("state", "visible") != "visible"
        yield f"[Sheet {sheet.get('name')}{' (hidden)' if hidden else ''}]"
        if link := package.links(main).get(attribute(sheet, "id")):
            yield from cells.rows(link.target)
            for part in package.linked(link.target, "comments", "drawing"):
                yield Prose(package, part).whole()


class _Cells:
    def __init__(self, package: Package, main: str, root: Element) -> None:
        self.package = package
        self.ns = ns = root.tag.removesuffix("workbook")
        self.strings: list[str] = []
        for part in package.linked(main, "sharedStrings"):
            for _, node in iterparse(package.open(part)):
                if node.tag == f"{ns}si":
                    self.strings.append(self._string(node))
                    node.clear()
        epoch = MAC_EPOCH if _is_set(root, "workbookPr", "date1904") else WINDOWS_EPOCH
        # Programs that cannot calculate store 0 for every formula and ask Excel to do it on opening.
        self.uncalculated = ("", "0") if _is_set(root, "calcPr", "fullCalcOnLoad") else ("",)
        self.styles: dict[str, Callable[[float], str]] = {}
        for styles in map(package.tree, package.linked(main, "styles")):
            custom = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = _BUILT_IN | {int(form.attrib["numFmtId"]): form.get("formatCode", "") for form in custom}
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                self.styles[str(index)] = _formatter(codes.get(int(style.get("numFmtId", 0)), ""), epoch)

    def rows(self, part: str) -> Iterator[str]:
        row_tag, margins_tag, number = f"{self.ns}row", f"{self.ns}headerFooter", 0
        for _, node in iterparse(self.package.open(part)):
            if node.tag == row_tag:
                number = int(node.get("r", number + 1))
                if number > MAX_ROWS:
                    raise too_big(f"has a sheet with more than {MAX_ROWS:,} rows")
                if values := self._values(node):
                    yield f"{number}: {row(values)}"
                node.clear()
            elif node.tag == margins_tag:
                for margin in node:
                    if text := re.sub(r'&("[^"]*"|K\w{6}|\d+|[A-Z])', " ", margin.text or "").strip():
                        yield f"[{local(margin.tag)[-6:]}] {text}"

    def _values(self, cells: Element) -> list[str]:
        values: list[str] = []
        column = 0
        for cell in cells:
            place = cell.get("r")
            column = column_index_from_string(place.rstrip("0123456789")) if place else column + 1
            if len(cell) and (value := self._value(cell)):
                values += [""] * (column - len(values))
                values[column - 1] = value
        return values

    def _value(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext(f"{self.ns}v", "")
        # A result that is text may really be empty.
        missing = value in self.uncalculated and (value or kind != "str")
        if missing and (formula := cell.find(f"{self.ns}f")) is not None:
            return f"={formula.text or '(a neighbour’s formula, filled in)'}"
        if kind == "inlineStr":
            return "".join(map(self._string, cell))
        if not value or kind not in ("s", "b", "n"):
            return value
        if kind == "s":
            return self.strings[int(value)]
        if kind == "b":
            return "FALSE" if value in ("0", "false") else "TRUE"
        try:
            return self.styles.get(cell.get("s", "0"), _number)(float(value))
        except (ValueError, OverflowError):
            return value

    def _string(self, node: Element) -> str:
        """Only the text and its runs: a Japanese cell also holds its pronunciation."""
        tag = f"{self.ns}t"
        text = node.findtext(tag, "") + "".join(run.findtext(tag, "") for run in node.findall(f"{self.ns}r"))
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)).strip("\r\0"), text) if "_x" in text else text


def _is_set(root: Element, tag: str, flag: str) -> bool:
    return any(node.get(flag) in ("1", "true") for node in root.iterfind(f"{{*}}{tag}"))


def _number(value: float) -> str:
    # Excel shows 15 digits; the rest is binary noise. Whole numbers may be identifiers and keep them all.
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"


@cache
def _formatter(code: str, epoch: datetime) -> Callable[[float], str]:
    if is_timedelta_format(code):
        return _duration
    if is_date_format(code):
        return lambda value: str(from_excel(value, epoch)).removesuffix(" 00:00:00")
    if "%" in re.sub(r'"[^"]*"|[\\_].', "", code):
        return lambda value: f"{value * 100:.15g}%"
    if set(code) == {"0"}:
        return lambda value: _number(value).zfill(len(code))
    # The symbol is often all that says which currency a column is in. "[$-407]" only names a locale.
    if unit := re.search(r"(?<=\[\$)[^-\]]+|(?<!\[)[$€£¥₽₹₩%]", code):
        suffix = "%" if unit[0] == "%" else f" {unit[0]}"
        return lambda value: _number(value) + suffix
    return _number


def _duration(days: float) -> str:
    seconds = round(abs(days) * 86400)
    return f"{'-' * (days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
