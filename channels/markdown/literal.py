"""Keeps the parser off text that only looks like Markdown.

`shield` plants Unicode noncharacters in the source and `unshield` takes them out of whatever the
parser returns, so it does no harm where it lands in code.
"""

import re

from .blocks import URL

_WEDGE = "\ufdd0"
_STAND_INS = {"*": "\ufdd1", "_": "\ufdd2", "~": "\ufdd3"}
_UNSENDABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufdd0-\ufdd3]")
_PATH = re.compile(r"(?:[:¯](?=\\)|\\(?=[^\W_]|__))(?:\\[*_]|[^\s`|*_\]]|[*_]++(?=\w|\\))*+")
_PRODUCT = re.compile(r"\*(?<=[A-Za-z0-9]\*)(?=[A-Za-z0-9])")
_WEDGE_AFTER = (
    re.compile(r"<(?<!\]\(<)(?=[A-Za-z/!?])(?!https?://[^\s<>]+>)"),  # HTML
    re.compile(r"&(?=#?\w+;)"),  # entities
    re.compile(r"\](?=:)"),  # reference definitions
    re.compile(r"\\(?:(?<=\\\\)|(?![*_`~|#$]))"),  # backslashes of regular expressions and TeX
    re.compile(r"^(?![-* ]*+$)(?:[ \t]*+(?:>|[-+*][ \t]|\d++[.)][ \t])){12}", re.M),  # absurd nesting
    re.compile(r"\|(?:[ :]*+-++[ :]*+\|){32}"),  # absurd tables, whose every row would be filled out
)
_NOT_EMPHASIS = re.compile(
    rb"(?<=[A-Za-z0-9)\]])\*"  # 2**3**4, (a)*(b)*(c)
    rb"|(?<=/)\*+[./]|\*[./]|(?<=\.)\*(?!\*)"  # src/**/*.py, .*
    rb"|__[a-z]\w{0,60}?__"  # __init__
    rb"|~(?!~)"  # ~5~10
)


def clean(markdown: str) -> str:
    """Text that can be encoded and sent, with one kind of line ending."""
    return _UNSENDABLE.sub("\ufffd", markdown.replace("\r\n", "\n").replace("\r", "\n"))


def shield(source: str) -> str:
    source = URL.sub(_shield_url, source)
    source = _PATH.sub(lambda path: _stand_in(path[0]), source)
    source = _PRODUCT.sub(_STAND_INS["*"], source)
    for pattern in _WEDGE_AFTER:
        source = pattern.sub(lambda found: found[0] + _WEDGE, source)
    return source


def unshield(text: str) -> str:
    if text.isascii():
        return text
    for character, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, character)
    return text.replace(_WEDGE, "")


def is_emphasis(source: bytes, start: int) -> bool:
    """Whether what the parser took for emphasis was meant as such."""
    return not _NOT_EMPHASIS.match(source, start)


def _shield_url(url: re.Match[str]) -> str:
    # What follows the address proper may close the emphasis around it.
    address = url[0].partition("**")[0].rstrip("_")
    return _stand_in(address) + url[0][len(address) :]


def _stand_in(text: str) -> str:
    for character, stand_in in _STAND_INS.items():
        text = text.replace(character, stand_in)
    return text
