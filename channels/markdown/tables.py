"""Lays a table out as native rows, as aligned monospace, or as a list."""

from collections.abc import Sequence

from .blocks import CELL, Block, Run, is_link

_Row = list[list[Run]]

_PHONE_COLUMNS = 42
_LONGEST_TITLE = 80
_LONGEST_NATIVE_ROW = 2000
"""In bytes. A header and one row have to fit in a message, however they are escaped."""
_RULES = {"None": "---", "Left": ":--", "Center": ":-:", "Right": "--:"}


def lay_out(rows: list[_Row], alignments: Sequence[str], native: bool) -> list[Block]:
    # The parser stops filling out short rows in a huge table.
    rows = [row + [[] for _ in alignments[len(row) :]] for row in rows]
    titles, *body = rows
    if native and body and all(_weight(row) <= _LONGEST_NATIVE_ROW for row in rows):
        header = (_join(titles, CELL), " | ".join(_RULES[side] for side in alignments))
        return [Block(_join(row, CELL), "row", tight=n > 0, header=header) for n, row in enumerate(body)]
    if grid := _grid(rows, alignments):
        return [Block([Run(grid)], "code")]
    if not body or any(len(_text(title)) > _LONGEST_TITLE for title in titles):
        return [Block(_join(row, Run(" | "))) for row in rows]
    labels = [[*map(_bold, title), Run(": ")] if title else [] for title in titles]
    # The first entry names every column, so that no title is lost; the others skip empty cells.
    entries = (
        [label + cell for label, cell in zip(labels, row, strict=True) if cell or (label and n == 0)]
        for n, row in enumerate(body)
    )
    return [Block(_join(entry, Run("\n"))) for entry in entries]


def _grid(rows: list[_Row], alignments: Sequence[str]) -> str | None:
    """None if it would wrap on a phone, or hold a link, which is dead in monospace."""
    texts = [[_text(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    runs = (run for row in rows for cell in row for run in cell)
    if sum(widths) + 2 * (len(widths) - 1) > _PHONE_COLUMNS:
        return None
    if any("://" in text or any(map(is_link, styles)) for text, styles in runs):
        return None
    texts.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(_pad, row, widths, alignments)).rstrip() for row in texts).strip("\n")


def _pad(text: str, width: int, side: str) -> str:
    spare = width - _width(text)
    left = spare if side == "Right" else spare // 2 if side == "Center" else 0
    return " " * left + text + " " * (spare - left)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # Slow to import, and seldom needed.

    # It is slow to run as well, and a text this long is too wide whatever it holds.
    return max(0, wcswidth(text[: 4 * _PHONE_COLUMNS]))


def _weight(row: _Row) -> int:
    return sum(len("".join((text, *styles)).encode()) for cell in row for text, styles in (*cell, CELL))


def _text(cell: list[Run]) -> str:
    return "".join([run.text for run in cell]).replace("\t", " ")


def _bold(run: Run) -> Run:
    return run if "bold" in run.styles else Run(run.text, ("bold", *run.styles))


def _join(cells: _Row, separator: Run) -> list[Run]:
    return [run for cell in cells for run in (separator, *cell)][1:]
