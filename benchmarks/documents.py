"""Wall time to read files of everyday and of extreme size, child process included."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from datetime import date

from ferryman.agent_core.documents import Unreadable, extract, picture
from tests import samples

LINE = "The ferry leaves the north pier at a quarter past nine and returns before the tide turns."


def _pdf(pages: int) -> bytes:
    return samples.pdf(*[f"{LINE}\n" * 45] * pages)


def _repeated(office: bytes, part: str, end: str, xml: str) -> bytes:
    """Far quicker than having the writing libraries build a large file."""
    return samples.edited(office, part, end, xml + end)


def _sheet(rows: int, cells: str) -> bytes:
    xml = "".join(f'<row r="{n}">{cells.format(n=n)}</row>' for n in range(2, rows + 1))
    return _repeated(samples.excel(Data=[[LINE, date.today()]]), "xl/worksheets/sheet1.xml", "</sheetData>", xml)


def _word(xml: str) -> bytes:
    return _repeated(samples.word(), "word/document.xml", "</w:body>", xml)


async def _ms(reading: Awaitable[object]) -> float:
    start = time.perf_counter()
    await reading
    return (time.perf_counter() - start) * 1000


async def _refuse(data: bytes) -> None:
    with suppress(Unreadable):
        await extract(data, "file")
        raise AssertionError("the file was read")


async def _measure() -> dict[str, float]:
    cells = '<c r="A{n}" t="inlineStr"><is><t>Order {n}</t></is></c><c r="B{n}" s="1"><v>45000</v></c>'
    cells += "".join(f'<c r="{column}{{n}}"><v>{{n}}.25</v></c>' for column in "CDEFGHIJ")
    files = {
        "text_10_mb": f"{LINE} é\n".encode() * 110_000,
        "pdf_1_page": _pdf(1),
        "pdf_100_pages": _pdf(100),
        "pdf_1000_pages": _pdf(1000),
        "word_45000_paragraphs": _word(f"<w:p><w:r><w:t>{LINE}</w:t></w:r></w:p>" * 45_000),
        "powerpoint_100_slides": samples.powerpoint(*[LINE] * 100, notes=LINE),
        "excel_10000_rows": _sheet(10_000, cells),
        "excel_100000_rows": _sheet(100_000, cells),
        "excel_million_empty_rows": _sheet(1_000_000, ""),
    }
    figures = {name: await _ms(extract(data, "file")) for name, data in files.items()}
    await extract(files["pdf_1000_pages"], "file")
    return figures | {
        "pdf_1000_pages_again": await _ms(extract(files["pdf_1000_pages"], "file")),
        "refuse_zip_bomb": await _ms(_refuse(_word(" " * 101 * 2**20))),
        "refuse_password": await _ms(_refuse(samples.pdf(LINE, password="sesame"))),
        "photo_that_fits": await _ms(picture(samples.image(1280, 960, "JPEG"))),
        "photo_12_megapixels": await _ms(picture(samples.image(4000, 3000, "JPEG", orientation=6))),
    }


def measure() -> dict[str, float]:
    return asyncio.run(_measure())


if __name__ == "__main__":
    for name, ms in measure().items():
        print(f"{name:28}{ms:9.1f} ms")
