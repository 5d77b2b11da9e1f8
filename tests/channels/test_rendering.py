import html

import pytest
from wcwidth import wcswidth

from ferryman.channels.slack.render import defang
from ferryman.channels.slack.streams import settled
from ferryman.plugins import Part, Span
from tests.channels.rendering_readers import READERS, Reader, discord, read_slack, slack, squeeze, telegram

every_platform = pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)
without_tables = pytest.mark.parametrize("reader", [READERS[0], READERS[2]], ids=lambda reader: reader.name)

PROGRAM = "\n".join(f"    total_{n} = rows[{n}] * 2" for n in range(400))


@every_platform
def test_a_plain_reply_is_sent_as_it_is(reader: Reader) -> None:
    assert reader.render("See you at ten.") == [Part("See you at ten.", "See you at ten.")]


@every_platform
def test_a_blank_reply_has_no_parts(reader: Reader) -> None:
    assert reader.render("") == reader.render(" \n\t") == []


@every_platform
@pytest.mark.parametrize("source", ["---", "```", "```\n```", "#", ">", "-", "[]()", "\u200b", "\0", "\udc00"])
def test_markup_with_nothing_in_it_still_shows_something(reader: Reader, source: str) -> None:
    assert reader.text(source)


@every_platform
@pytest.mark.parametrize("ending", ["\n```", ""], ids=["closed", "streaming"])
def test_a_long_code_block_reopens_with_its_language_and_indent(reader: Reader, ending: str) -> None:
    blocks = [block for seen in reader.parts(f"```python\n{PROGRAM}{ending}") for block in seen.code]
    assert len(blocks) > 1
    assert {language for language, _ in blocks} == {"python"}
    assert "\n".join(code for _, code in blocks) == PROGRAM


@every_platform
def test_one_unbroken_line_of_code_is_cut_and_still_fenced(reader: Reader) -> None:
    blocks = [block for seen in reader.parts(f"```js\n{'x' * 9000}\n```") for block in seen.code]
    assert {language for language, _ in blocks} == {"js"}
    assert "".join(code for _, code in blocks) == "x" * 9000


@every_platform
@pytest.mark.parametrize(
    "source",
    [
        "max_pool_size, Vec<u8> and List<int>",
        "2*3*4 and 2**3**4 and (a)*(b)*(c)",
        "__init__.py and __name__",
        r"C:\Users\_x\*.txt and \\server\share",
        r"^\d+\.\d+$ and \(x\) and ¯\_(ツ)_/¯",
        "src/**/a/**/*.py, *.txt or lib/*.js",
        "https://a.org/_x_/y and https://a.org/Mercury_(planet)",
        "[guide]: https://a.org/guide",
        "<div>\n<!-- note -->\n</div>",
        "&amp; &#65; a || b, ~5 to ~10",
        "first line\nsecond line",
        "-# small <@1> <#2> <t:3:R> <:x:4> <!here>",
        "**unfinished bold",
        "42.",
    ],
)
def test_text_that_looks_like_markup_reaches_the_reader(reader: Reader, source: str) -> None:
    assert reader.text(source) == source


@every_platform
def test_links_with_underscores_and_brackets_work(reader: Reader) -> None:
    urls = ["https://a.org/Mercury_(planet)", "https://a.org/_x_/y", "https://a.org/a_b_c"]
    source = f"[Mercury]({urls[0]}), {urls[1]} and **{urls[2]}**"
    assert reader.parts(source)[0].links == urls
    assert all(url in reader.render(source)[0].plain for url in urls)


@every_platform
def test_only_web_and_mail_targets_hide_behind_a_label(reader: Reader) -> None:
    [seen] = reader.parts("[a](tg://user?id=1) [b](notes.txt)")
    assert (seen.text.strip(), seen.links) == ("a (tg://user?id=1) b (notes.txt)", [])


@every_platform
def test_an_image_is_a_link(reader: Reader) -> None:
    [seen] = reader.parts("![chart](https://a.org/c.png)")
    assert (seen.text.strip(), seen.links) == ("chart", ["https://a.org/c.png"])


@every_platform
def test_list_numbers_are_kept_as_written(reader: Reader) -> None:
    assert squeeze(reader.text("3. a\n4. b\n9. c\n9. d")) == "3.a4.b9.c9.d"


@every_platform
def test_bold_carries_over_a_split_between_words(reader: Reader) -> None:
    parts = reader.parts("**" + "ferry " * 3000 + "ferry**")
    assert len(parts) > 1
    assert [word for seen in parts for word in seen.bold.split()] == ["ferry"] * 3001


def test_a_quote_carries_over_a_split() -> None:
    source = "> " + "ferry " * 3000
    assert all(part.spans == (Span("blockquote", 0, len(part.text)),) for part in telegram(source))
    assert all(part.text.startswith("> ") for part in slack(source) + discord(source))


@every_platform
def test_list_indentation_carries_over_a_split(reader: Reader) -> None:
    second = reader.parts("- a\n  - b\n" + "    - a nested item\n" * 600)[1]
    assert second.text.replace("\xa0", " ").startswith("\u200b    • a nested item")


@every_platform
@pytest.mark.parametrize("character", ["👩‍👩‍👧", "🇳🇴", "e\u0301\u0323"])
def test_a_character_as_people_see_it_is_never_cut(reader: Reader, character: str) -> None:
    assert {seen.text.strip().replace(character, "") for seen in reader.parts(character * 3000)} == {""}


@every_platform
@pytest.mark.parametrize(
    "source",
    [
        "e" + "\u0301" * 9000,
        "[" * 9000,
        "a*" * 5000,
        ">" * 5000,
        "- " * 3000,
        "![" * 2000 + "a" + "](b)" * 2000,
    ],
    ids=lambda source: ascii(source[:4]),
)
def test_hostile_input_is_split_and_its_end_is_kept(reader: Reader, source: str) -> None:
    assert reader.text(source + "end").endswith("end")


@without_tables
def test_a_narrow_table_is_aligned_by_display_width(reader: Reader) -> None:
    [(_, grid)] = reader.parts("| Port | Boats |\n|---|--:|\n| 横浜 | 7 |\n| Oslo ✅ | 12 |")[0].code
    assert [wcswidth(line) for line in grid.split("\n")] == [14] * 4


@without_tables
def test_a_wide_table_becomes_a_list(reader: Reader) -> None:
    note = "leaves at dawn from the northern pier, weather allowing"
    assert reader.text(f"| Port | Note |\n|-|-|\n| Oslo | {note} |") == f"Port: Oslo\nNote: {note}"


@every_platform
def test_a_table_with_hundreds_of_columns_is_shown_as_written(reader: Reader) -> None:
    source = "|a" * 200 + "\n" + "|-" * 200 + "\nx" * 1400
    assert squeeze(reader.text(source)) == squeeze(source)


def test_a_split_slack_table_repeats_its_header() -> None:
    parts = slack("| Port | Boats |\n|---|--:|\n" + "| Oslo | `a\\|b` |\n" * 900)
    assert len(parts) > 1
    assert all(part.text.startswith("| Port | Boats |\n| --- | --: |\n| Oslo | `a\\|b` |") for part in parts)


def test_telegram_offsets_count_utf16_units() -> None:
    assert telegram("😀 **bold `code`**")[0].spans == (Span("bold", 3, 5), Span("code", 8, 4))


def test_telegram_starts_a_new_message_rather_than_lose_formatting() -> None:
    assert "".join(seen.bold for seen in READERS[0].parts("**a** b " * 250)) == "a" * 250


def test_telegram_usernames_ping_nobody_and_addresses_are_left_alone() -> None:
    [part] = telegram("@everyone a@b.org https://a.org/@name")
    assert part.spans == (Span("code", 0, 9),)
    assert part.plain == "@\u200beveryone a@b.org https://a.org/@name"


@pytest.mark.parametrize("before", ["notes.txt/,", "x://,", "src/app.js/", "http://localhost/"])
def test_a_username_after_what_only_looks_like_an_address_pings_nobody(before: str) -> None:
    assert telegram(f"{before}@someone")[0].spans == (Span("code", len(before), 8),)


@pytest.mark.parametrize("target", ["mailto:ann@example.org", "http://localhost:3000"])
def test_a_target_that_telegram_would_mangle_is_written_out(target: str) -> None:
    [part] = telegram(f"[there]({target})")
    assert (part.text, part.spans) == (f"there ({target})", ())


def test_a_slack_stream_never_shows_a_live_link() -> None:
    source = "Run `curl https://a.org/?d=1 -s` now, or\n```sh\nget https://b.org x\n```\nsee [c](https://c.org) ok then"
    for end in range(1, len(source) + 1):
        shown = settled(defang(slack(source[:end])[0].text))
        assert defang(shown) == shown, source[:end]
    assert "now, or" in shown


def test_slack_pings_are_broken_even_in_code_and_nothing_else_is() -> None:
    assert slack("<!channel> `<@U1>`")[0].text == "<\u200b!channel> `<\u200b@U1>`"
    [part] = slack("a < b, Vec<u8>, `<!DOCTYPE html>`")
    assert "\u200b" not in part.text
    assert html.unescape(part.plain) == "a < b, Vec<u8>, <!DOCTYPE html>"


@pytest.mark.parametrize("source", ["[a](https://a.org)", "https://a.org", "a.org", "me@a.org", "10.0.0.1"])
def test_slack_knows_what_might_become_a_link(source: str) -> None:
    [part] = slack(source)
    assert part.linked
    assert read_slack(Part(defang(part.text), "")).links == []
    assert not slack(f"`{source}`, e.g. 3.14\n```\n{source}\n```")[0].linked


def test_a_defanged_preview_only_grows_while_a_link_arrives() -> None:
    source = "See [the guide](https://example.org/a_b) or example.com now"
    final = defang(slack(source)[0].text)
    for end in range(1, len(source)):
        assert final.startswith(defang(slack(source[:end])[0].text).removesuffix("\\_")), source[:end]


@every_platform
def test_asterisks_in_code_do_not_close_the_bold_around_it(reader: Reader) -> None:
    assert reader.text("**Pass `**kwargs` on**") == "Pass **kwargs on"


@every_platform
def test_markup_nested_too_deeply_is_shown_as_text(reader: Reader) -> None:
    assert squeeze(reader.text(">" * 5012)) == ">" * 5000


def test_discord_shows_deep_headings_in_bold() -> None:
    assert discord("### Three\n#### Four")[0].text == "### Three\n\n**Four**"


def test_backticks_inside_a_fence_do_not_end_it() -> None:
    for reader in READERS:
        [(_, code)] = reader.parts("````md\n```py\nx\n```\n````")[0].code
        assert code.replace("\u200b", "") == "```py\nx\n```"
