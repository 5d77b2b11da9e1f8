"""Generated replies, each made together with the text that its reader should see."""

import re
from random import Random

import pytest

from ferryman.channels.slack.render import defang
from tests.channels.rendering_readers import COMMONMARK, READERS, Reader, slack, squeeze

every_platform = pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)

WORDS = "the ferry crosses at dawn naïve 渡し船 👩‍👩‍👧 🇳🇴 नमस्ते (aside) 'quoted' 50% R&D".split()  # noqa: SIM905
LOOKALIKES = r"""max_pool_size Vec<u8> List<int> 2*3*4 __init__.py C:\Users\_x\*.txt <b>x</b> &amp; a||b
    <!channel> <@U1> <t:1:R> @someone a@b.org x[0] \d+\.\d+ https://a.org/_x_/y_(planet) #tag""".split()  # noqa: SIM905
SOUP = [*"*_`~[]()<>|#-+\\!&:. \n\t\0", "**", "```", "\n\n", "\n> ", "\n- ", "\n7. ", "\n|-|-|\n", "    "]
SOUP += ["](https://a.org)", "https://b.org/", "@name", "é", "😀", "\ud83d", "\u200b", "\xa0"]


def inline(random: Random, length: int, styles: tuple[str, ...] = ("**", "*", "~~", "[")) -> tuple[str, str]:
    pairs = []
    for _ in range(length):
        roll, word = random.random(), random.choice(WORDS)
        if roll < 0.15 and styles:
            style = random.choice(styles)
            source, seen = inline(random, random.randint(0, 4), tuple(s for s in styles if s != style))
            closer = "](https://a.org/b_(c))" if style == "[" else style
            pairs.append((f"{style}go {source} on{closer}", f"go {seen} on"))
        elif roll < 0.2:
            pairs.append((f"`{word}<_>`", f"{word}<_>"))
        else:
            word = random.choice(LOOKALIKES) if roll < 0.35 and "[" in styles else word
            pairs.append((word, word))
    return " ".join(source for source, _ in pairs), " ".join(seen for _, seen in pairs)


def block(random: Random, depth: int = 0) -> tuple[str, str]:
    kind = random.choice(["text", "text", "heading", "code", *["quote", "bullets", "numbers"] * (depth < 3)])
    size = random.choice([1, 3, 8, 20] * 8 + [700])
    if kind == "code":
        lines = ["  " * random.randint(0, 3) + random.choice([*LOOKALIKES, "```", "*"]) for _ in range(size)]
        return "\n".join(["````py", *lines, "````"]), "".join(lines)
    if kind == "quote":
        source, seen = document(random, 2, depth + 1)
        return "> " + source.replace("\n", "\n> "), seen
    if kind in ("bullets", "numbers"):
        source, seen, number = "", "", random.randint(1, 12)
        for _ in range(random.randint(1, 3)):
            marker = "- " if kind == "bullets" else f"{number}. "
            number += random.choice([1, 1, 1, 0, 5])
            rest, rest_seen = document(random, random.randint(0, 2), depth + 1)
            source += f"{marker}item\n\n{rest}".rstrip().replace("\n", "\n" + " " * len(marker)) + "\n"
            seen += f"{marker.replace('-', '•')}item{rest_seen}"
        return source, seen
    source, seen = inline(random, size)
    if kind == "heading":
        return f"{'#' * random.randint(1, 6)} {source}", seen
    second, second_seen = inline(random, 3)
    return f"{source}\n{second}", seen + second_seen


def document(random: Random, blocks: int, depth: int = 0) -> tuple[str, str]:
    pairs = [block(random, depth) for _ in range(blocks)]
    return "\n\n".join(source for source, _ in pairs), "".join(seen for _, seen in pairs)


def soup(random: Random) -> str:
    return "".join(random.choice([*SOUP, *[f"Q{n}Z"] * 8]) for n in range(random.randint(1, 40)))


@every_platform
def test_every_part_fits_and_together_they_show_the_whole_text(reader: Reader) -> None:
    for seed in range(50):
        source, seen = document(Random(seed), 6)
        assert squeeze(reader.text(source)) == squeeze(seen), f"seed {seed}"


@every_platform
def test_every_cell_of_a_table_is_shown_in_order(reader: Reader) -> None:
    for seed in range(30):
        random = Random(seed)
        columns, filler = random.randint(1, 6), "word " * random.choice([0, 0, 5, 500])
        rows = [
            [f"Q{row}x{column}Z {filler}" for column in range(columns + random.choice([0, 0, 0, 2]))]
            for row in range(random.choice([1, 4] if len(filler) > 100 else [4, 120]))
        ]
        lines = [["title"] * columns, ["---"] * columns, *rows]
        source = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        assert re.findall(r"Q\w+Z", reader.text(source)) == re.findall(r"Q\w+Z", source), f"seed {seed}"


@every_platform
def test_a_jumble_of_markup_is_valid_and_loses_no_word(reader: Reader) -> None:
    for seed in range(1000):
        source = soup(Random(seed))
        shown = "".join(f"{seen.text}{seen.links}{seen.code}" for seen in reader.parts(source))
        assert set(re.findall(r"Q\d+Z", shown)) == set(re.findall(r"Q\d+Z", source)), f"seed {seed}"
        assert bool(shown) == bool(source.strip())


@every_platform
def test_finished_parts_stay_the_same_while_the_reply_grows(reader: Reader) -> None:
    for seed in range(6):
        source, _ = document(Random(seed), 14)
        whole = reader.render(source)
        for end in range(0, len(source), len(source) // 12):
            finished = reader.render(source[:end])[:-1]
            assert finished == whole[: len(finished)], f"seed {seed} at {end}"


def test_a_defanged_slack_part_has_no_link_outside_code() -> None:
    for seed in range(1000):
        for part in slack(soup(Random(seed))):
            assert part.linked or defang(part.text) == part.text
            for token in (t for block in COMMONMARK.parse(defang(part.text)) for t in block.children or []):
                assert token.type != "link_open", f"seed {seed}"
                assert token.type != "text" or not re.search(r"://|\w\.org", token.content), f"seed {seed}"
