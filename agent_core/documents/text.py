"""Bytes to text."""

import re

from .kinds import kind_of
from .limits import Unreadable

# Each code page on offer wins some texts by chance. With cp1250 or cp1254 here, a third of Western European
# files are misread. Without ascii, the library does not stop at clean UTF-8.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_32", "cp932", "euc_jp", "gb18030", "cp950", "cp949"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "koi8_r"),
]
# The control codes that neither editors nor terminals use.
_CONTROL = re.compile(r"[\x00-\x06\x10-\x19]")


def decode(data: bytes) -> tuple[str, str]:
    """The text, newlines untouched, and the codec that turns it back into the same bytes."""
    from charset_normalizer import from_bytes

    if kind := kind_of(data):
        raise Unreadable(f"it is {kind}, not plain text; send a text file instead")
    # Under a strict threshold, messy UTF-8 fails in every code page and the library settles on UTF-8.
    match = from_bytes(
        data, steps=20, threshold=0.1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or _is_binary(str(match)[:65536]):
        raise Unreadable("it is binary data or text in an unusual encoding; if it is text, save it as UTF-8")
    if not match.bom:
        # An edit may add any character to an ASCII file.
        return str(match), "utf_8" if match.encoding == "ascii" else match.encoding
    # Python's utf_16 and utf_32 write little-endian marks, so a big-endian one has to stay in the text.
    codec = f"{match.encoding}_be" if data[0] in (0xFE, 0) else match.encoding.replace("utf_8", "utf_8_sig")
    return data.decode(codec), codec


def _is_binary(sample: str) -> bool:
    """Any bytes below 128 pass for ASCII. A stray NUL, as exports leave, does not make a file binary."""
    return len(_CONTROL.findall(sample)) > 1 + len(sample) // 50
