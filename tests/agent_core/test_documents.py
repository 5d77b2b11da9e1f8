# pyright: reportUnknownMemberType=false, reportMissingTypeStubs=false

import asyncio
import random
import struct
import subprocess
import sys
import zlib
from datetime import date, datetime, time, timedelta
from io import BytesIO
from typing import Any

import docx
import openpyxl
import pptx
import psutil
import pytest
import xlsxwriter
from openpyxl.comments import Comment
from openpyxl.utils.datetime import MAC_EPOCH
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf import PdfWriter
from pypdf.annotations import Text
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, TextStringObject

from ferryman.agent_core.documents import MAX_BYTES, Unreadable, decode, extract, picture, reading
from tests import samples

BODY, SHEET = "word/document.xml", "xl/worksheets/sheet1.xml"
RUSSIAN = "Завтра утром мы обсудим новый договор и отправим его клиенту на подпись.\r\n"
FRENCH = "Le garçon a préféré rester à la maison, où sa mère préparait déjà le dîner de Noël.\n"


def run(text: str) -> str:
    return f"<w:r><w:t>{text}</w:t></w:r>"


def word_with(xml: str) -> bytes:
    return samples.edited(samples.word("here"), BODY, run("here"), xml)


def sheet_with(xml: str) -> bytes:
    return samples.edited(samples.excel(Data=[["top"]]), SHEET, "</sheetData>", f"{xml}</sheetData>")


def old_office(stream: str) -> bytes:
    return b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(1024, b"\0") + stream.encode("utf-16-le") + bytes(64)


@pytest.fixture
def children(monkeypatch: pytest.MonkeyPatch) -> asyncio.Queue[asyncio.subprocess.Process]:
    """Every real child process, as it starts."""
    started: asyncio.Queue[asyncio.subprocess.Process] = asyncio.Queue()
    spawn = asyncio.create_subprocess_exec

    async def watched(*command: str, **options: Any) -> asyncio.subprocess.Process:
        started.put_nowait(child := await spawn(*command, **options))
        return child

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    return started


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize(
    ("text", "codec"),
    [
        *((RUSSIAN, codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "cp1251")),
        (FRENCH, "cp1252"),
        ("明日の会議は午前十時から始まります。資料を忘れずに持ってきてください。\n", "shift_jis"),
        ("明天上午十点开会，请大家提前准备好自己的材料，不要迟到。\n", "gbk"),
        ("\x1b[32m✓\x1b[0m ok \x1b[1;31m✗\x1b[0m\r", "utf-8"),
        ('!function(e){e.a="é→";[]+{}}();', "utf-8"),
        ("😀🎉🚀🔥", "utf-8"),
        ("BM, MZ and ID3 are only letters here", "utf-8"),
        ("An export that left one stray\0 byte in the middle of a line of ordinary words.\n", "utf-8"),
        ("", "utf-8"),
    ],
)
def test_text_in_a_usual_encoding_reads_right_and_round_trips(text: str, codec: str, copies: int) -> None:
    data = (text * copies).encode(codec)
    decoded, found = decode(data)
    assert decoded == text * copies
    assert decoded.encode(found) == data


async def test_a_big_endian_mark_survives_an_edit_and_is_not_shown() -> None:
    data = f"\ufeff{RUSSIAN}".encode("utf-16-be")
    text, codec = decode(data)
    assert text.encode(codec) == data
    assert await extract(data, "a.txt") == RUSSIAN


def test_an_ascii_file_can_take_any_character_in_an_edit() -> None:
    assert "é".encode(decode(b"plain")[1]) == "é".encode()


@pytest.mark.parametrize(
    "data",
    [bytes(100), b"\1\2\3\4" * 50, random.Random(1).randbytes(4000), samples.pdf("all ASCII")],
    ids=["zeros", "controls", "noise", "pdf"],
)
def test_binary_is_never_decoded(data: bytes) -> None:
    with pytest.raises(Unreadable):
        decode(data)


async def test_content_decides_the_kind_whatever_the_name_says() -> None:
    assert await extract(samples.word("A letter"), "letter.pdf") == "A letter\n"
    assert await extract(b"a,b\n1,2\n", "export.xls") == "a,b\n1,2\n"
    assert await extract(b"Files start with %PDF-1.7", "notes.txt") == "Files start with %PDF-1.7"
    assert "Late header" in await extract(b"junk\n" + samples.pdf("Late header"), "mail.PDF")


async def test_an_empty_document_is_refused_but_empty_text_is_not() -> None:
    assert await extract(b"", "notes.txt") == ""
    with pytest.raises(Unreadable, match="empty"):
        await extract(b"", "export.xlsx")


async def test_a_pdf_marks_its_pages_and_says_which_have_no_text() -> None:
    text = await extract(samples.pdf("Café\nmenu", "", "End"), "a.pdf")
    assert text == "[Page 1]\nCafé\nmenu\n[Page 2: no text; blank or scanned]\n[Page 3]\nEnd\n"


async def test_a_pdf_that_is_only_restricted_reads() -> None:
    assert "Terms" in await extract(samples.pdf("Terms", password=""), "a.pdf")


async def test_a_pdf_keeps_its_filled_in_fields_and_comments() -> None:
    writer = PdfWriter(clone_from=BytesIO(samples.pdf("Claim form")))
    writer.add_annotation(0, Text(rect=(0, 0, 9, 9), text="Check this"))
    field = writer.add_annotation(0, Text(rect=(0, 20, 99, 40), text=""))
    field.update({NameObject("/Subtype"): NameObject("/Widget"), NameObject("/FT"): NameObject("/Tx")})
    field.update({NameObject("/T"): TextStringObject("Surname"), NameObject("/V"): TextStringObject("Müller")})
    fields = ArrayObject([field.indirect_reference])
    writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): fields})
    writer.write(output := BytesIO())
    text = await extract(output.getvalue(), "a.pdf")
    assert text == "[Page 1]\nClaim form\n[Comment] Check this\n[Field Surname] Müller\n"


async def test_a_word_file_keeps_its_order_tables_and_margins() -> None:
    document: Any = docx.Document()
    document.add_heading("Plan", 2)
    document.add_paragraph("First", style="List Bullet")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(0, 2).text = "a|b"
    table.cell(1, 2).text = "two\nlines"
    document.add_comment(document.add_paragraph("Last").runs, "Really?")
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.sections[0].footer.paragraphs[0].text = "Acme"
    assert (await extract(samples.saved(document), "a.docx")).splitlines() == [
        *("## Plan", "- First", r"| Wide |  | a\|b |", "|  |  | two<br>lines |", "Last[comment 0]"),
        *("[Header]", "Draft", "[Footer]", "Acme", "[Comments]", "[comment 0] Really?"),
    ]


async def test_tracked_changes_read_as_accepted() -> None:
    changes = f"<w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins>{run('twenty')}</w:ins>"
    assert await extract(word_with(f"{changes}<w:moveFrom>{run('gone')}</w:moveFrom>"), "a.docx") == "twenty\n"


async def test_a_fraction_keeps_its_line() -> None:
    half = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    assert await extract(word_with(f"<m:oMath>{half}</m:oMath>"), "a.docx") == "(1)/(2)\n"


async def test_a_text_box_is_read_once() -> None:
    box = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    data = word_with(f"{run('Body')}<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>")
    assert await extract(data, "a.docx") == "Body\n[Text box] Boxed\n"


async def test_footnotes_diagrams_and_link_targets_are_tied_to_their_place() -> None:
    def links(*entries: str) -> str:
        return "<Relationships>" + "".join(f"<Relationship {entry}/>" for entry in entries) + "</Relationships>"

    body = f'<w:hyperlink w:id="b">{run("Claim")}</w:hyperlink><w:r><w:footnoteReference w:id="2"/></w:r>'
    notes = f'<w:footnote w:id="0"><w:p/></w:footnote><w:footnote w:id="2"><w:p>{run("Proof")}</w:p></w:footnote>'
    files = {
        "_rels/.rels": links('Id="a" Type="x/officeDocument" Target="/main.xml"'),
        "_rels/main.xml.rels": links(
            'Id="a" Type="x/footnotes" Target="notes.xml"',
            'Id="c" Type="x/diagramData" Target="diagram.xml"',
            'Id="b" Type="x/hyperlink" Target="https://example.com/" TargetMode="External"',
        ),
        "main.xml": f'<w:document xmlns:w="w"><w:p>{body}</w:p><relIds w:dm="c"/></w:document>',
        "diagram.xml": "<dataModel><pt><t><p><r><t>Step</t></r></p></t></pt></dataModel>",
        "notes.xml": f'<w:footnotes xmlns:w="w">{notes}</w:footnotes>',
    }
    text = await extract(samples.archive(files), "a.docx")
    assert text == "Claim <https://example.com/>[footnote 2]\n[Diagram]\nStep\n[Footnotes]\n[footnote 2] Proof\n"


async def test_slides_keep_groups_tables_charts_and_notes() -> None:
    deck: Any = pptx.Presentation(BytesIO(samples.powerpoint("One", "Two", notes="Smile")))
    shapes = deck.slides[1].shapes
    shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    shapes.add_table(1, 2, 0, 0, 9, 9).table.cell(0, 1).text = "Cell"
    chart: Any = CategoryChartData()
    chart.categories = ["May", "June"]
    chart.add_series("Sales", [3, 4])
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, chart)
    assert (await extract(samples.saved(deck), "a.pptx")).splitlines() == [
        *("[Slide 1]", "One", "[Speaker notes]", "Smile", "[Slide 2]", "Two", "Grouped", "|  | Cell |"),
        *("[Chart]", "Sales", "May | June", "3 | 4", "[Speaker notes]", "Smile"),
    ]


async def test_cells_keep_their_sheet_row_and_column() -> None:
    data = samples.excel(Costs=[["Item", None, "Sum"], [], [None, "a\nb", 2]], Empty=[])
    text = await extract(data, "a.xlsx")
    assert text == "[Sheet Costs]\n1: Item |  | Sum\n3:  | a<br>b | 2\n[Sheet Empty]\n"


@pytest.mark.parametrize("mac", [False, True])
async def test_cells_read_as_the_values_people_see(mac: bool) -> None:
    cases = [
        (date(2024, 2, 29), "dd/mm/yy", "2024-02-29"),
        (datetime(2024, 2, 29, 13, 5), "m/d/yy h:mm", "2024-02-29 13:05:00"),
        (time(9, 30), "h:mm", "09:30:00"),
        (timedelta(hours=26), "[h]:mm", "26:00:00"),
        (0.075, "0.0%", "7.5%"),
        (7.5, '0.0"%"', "7.5%"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.5, "#,##0.00 [$€-407]", "1234.5 €"),
        (2134, "00000", "02134"),
        (1e12, "yyyy-mm-dd", "1000000000000"),
        (True, "General", "TRUE"),
        ("=SUM(A5:A6)", "General", "=SUM(A5:A6)"),
    ]
    book: Any = openpyxl.Workbook()
    if mac:
        book.epoch = MAC_EPOCH
    for number, (value, form, _) in enumerate(cases, 1):
        book.active.cell(number, 1, value).number_format = form
    rows = (await extract(samples.saved(book), "a.xlsx")).splitlines()[1:]
    assert [row.partition(": ")[2] for row in rows] == [shown for *_, shown in cases]


async def test_a_formula_shows_its_result_when_the_file_has_one() -> None:
    data = sheet_with('<row><c><f>6*7</f><v>42</v></c><c t="str"><f>""</f><v/></c><c><f>1+1</f><v>0</v></c></row>')
    assert (await extract(data, "a.xlsx")).endswith("2: 42 |  | =1+1\n")
    calculated = samples.edited(data, "xl/workbook.xml", 'fullCalcOnLoad="1"', "")
    assert (await extract(calculated, "a.xlsx")).endswith("2: 42 |  | 0\n")


async def test_shared_and_styled_strings_and_text_boxes_read_as_excel_stores_them() -> None:
    book: Any = xlsxwriter.Workbook(output := BytesIO())
    sheet = book.add_worksheet("Old")
    sheet.write_row(0, 0, ["same", "same", "a\r\nb"])
    sheet.write_rich_string(1, 0, "half ", book.add_format({"bold": True}), "bold")
    sheet.insert_textbox(3, 0, "Boxed")
    book.close()
    text = await extract(output.getvalue(), "a.xlsx")
    assert text == "[Sheet Old]\n1: same | same | a<br>b\n2: half bold\nBoxed\n"


async def test_a_sheet_keeps_its_comments_and_header() -> None:
    book: Any = openpyxl.Workbook()
    book.active["B2"].comment = Comment("Estimate", "Ann")
    book.active.oddHeader.center.text = "Internal"
    text = await extract(samples.saved(book), "a.xlsx")
    assert text == "[Sheet Sheet]\n[Header] Internal\n[comment B2] Estimate\n"


async def test_a_million_empty_rows_do_not_hide_the_last_one() -> None:
    data = sheet_with("<row/>" * 1_000_000 + '<row><c r="B1000002"><v>7</v></c></row>')
    assert await extract(data, "a.xlsx") == "[Sheet Data]\n1: top\n1000002:  | 7\n"


REFUSALS = {
    "larger than 50 MB": lambda: bytes(MAX_BYTES + 1),
    "protected by a password": lambda: samples.pdf("Secret", password="sesame"),
    "password; send a copy without": lambda: old_office("EncryptedPackage"),
    "scanned": lambda: samples.pdf("", ""),
    "damaged": lambda: samples.pdf("Cut short")[:200],
    "incomplete": lambda: samples.word("Cut short")[:-500],
    "save it again": lambda: sheet_with("<row>"),
    "old Word": lambda: old_office("WordDocument"),
    "old Excel": lambda: old_office("Workbook"),
    "old PowerPoint": lambda: old_office("PowerPoint Document"),
    "an image": samples.image,
    "audio": lambda: b"OggS\0\2" + bytes(50),
    "a ZIP archive": lambda: samples.archive({"a.txt": "text"}),
    "an archive": lambda: zlib.compress(b"text", wbits=31),
    "1,048,576 rows": lambda: sheet_with('<row r="1048576"/><row/>'),
    "unpacks to more than": lambda: word_with(" " * 101 * 2**20),
    "more than 50,000,000 characters": lambda: sheet_with('<row><c r="XFD1"><v>1</v></c></row>' * 1100),
}


@pytest.mark.parametrize("cause", REFUSALS)
async def test_a_file_that_cannot_be_read_is_refused_with_its_cause_and_a_cure(cause: str) -> None:
    with pytest.raises(Unreadable, match=cause) as refusal:
        await extract(REFUSALS[cause](), "file")
    assert "; " in str(refusal.value)


async def test_paging_through_a_document_parses_it_once(children: asyncio.Queue[Any]) -> None:
    data = samples.pdf("Paged")
    assert await extract(data, "a.pdf") == await extract(data, "renamed")
    assert children.qsize() == 1
    for number in range(20):
        await extract(b"%d" % number, "other.txt")
    await extract(data, "a.pdf")
    assert children.qsize() == 2


async def test_two_children_run_at_once_without_secrets_and_die_with_their_callers(
    children: asyncio.Queue[Any], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    slow = sheet_with("<row/>" * 1_000_000)
    callers = [asyncio.create_task(extract(slow, "a.xlsx")) for _ in range(4)]
    running = [await children.get(), await children.get()]
    assert "OPENAI_API_KEY" not in psutil.Process(running[0].pid).environ()
    for caller in callers:
        caller.cancel()
    await asyncio.wait(callers)
    assert children.empty()
    assert all(child.returncode for child in running)
    assert "Next" in await extract(samples.pdf("Next"), "a.pdf")


async def test_a_file_that_takes_too_long_is_refused(
    children: asyncio.Queue[Any], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(reading, "MAX_SECONDS", 0)
    with pytest.raises(Unreadable, match="seconds to read"):
        await extract(samples.pdf("Slow"), "a.pdf")
    assert children.get_nowait().returncode


def test_no_parser_loads_in_the_calling_process() -> None:
    script = (
        "import asyncio, sys; from ferryman.agent_core.documents import extract;"
        "asyncio.run(extract(sys.stdin.buffer.read(), 'a'));"
        "assert not {'PIL', 'pypdfium2', 'openpyxl', 'charset_normalizer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=samples.excel(Data=[[1]]), check=True)


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
async def test_an_image_that_fits_is_unchanged(form: str) -> None:
    data = samples.image(1568, 100, form)
    assert await picture(data) == (data, f"image/{form.lower()}")


async def test_a_large_sideways_photo_is_turned_upright_and_shrunk() -> None:
    data, mime = await picture(samples.image(4000, 2000, "JPEG", orientation=6))
    photo = Image.open(BytesIO(data))
    assert (mime, photo.format, photo.size, dict(photo.getexif())) == ("image/jpeg", "JPEG", (784, 1568), {})
    assert photo.getpixel((400, 10)) == pytest.approx((255, 0, 0), abs=9)


@pytest.mark.parametrize(
    ("form", "mode", "colour", "seen"),
    [
        ("WEBP", "RGBA", (0, 0, 0, 0), (0, 0, 0, 0)),
        ("GIF", "RGB", (255, 0, 0), (255, 0, 0, 255)),
        ("JPEG", "CMYK", (0, 255, 255, 0), (255, 0, 0, 255)),
        ("PNG", "I;16", 128 * 257, (128, 128, 128, 255)),
    ],
)
async def test_other_images_become_plain_ones_that_look_the_same(
    form: str, mode: str, colour: Any, seen: tuple[int, ...]
) -> None:
    Image.new(mode, (9, 9), colour).save(output := BytesIO(), form)
    data, mime = await picture(output.getvalue())
    image = Image.open(BytesIO(data), formats=["JPEG", "PNG"])
    assert mime == image.get_format_mimetype()
    assert image.convert("RGBA").getpixel((4, 4)) == pytest.approx(seen, abs=3)


async def test_a_png_too_heavy_for_providers_becomes_a_jpeg() -> None:
    Image.frombytes("RGB", (1200, 1200), random.Random(1).randbytes(1200 * 3600)).save(output := BytesIO(), "PNG")
    assert (await picture(output.getvalue()))[1] == "image/jpeg"


def claiming(side: int) -> bytes:
    png = samples.image()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


BAD_IMAGES = {
    "damaged": samples.image(500, 500, "JPEG")[:-900],
    "million pixels": claiming(10_000),
    "smaller copy": claiming(60_000),
    "HEIC": b"\0\0\0\x18ftypheic" + bytes(50),
    "not an image": b"<svg/>",
}


@pytest.mark.parametrize("cause", BAD_IMAGES)
async def test_a_bad_image_is_refused_with_its_cause(cause: str) -> None:
    with pytest.raises(Unreadable, match=cause):
        await picture(BAD_IMAGES[cause])


async def test_a_local_file_is_not_read_from_the_cache_of_an_upload_with_the_same_bytes() -> None:
    data = "is ✅ the €".encode()
    await extract(data, "uploads/note.txt")
    assert await extract(data, "note.txt", foreign=False) == "is ✅ the €"
