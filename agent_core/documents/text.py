"""Bytes to text."""

from .kinds import SEND_INSTEAD, kind_of
from .limits import Unreadable

# What people's editors save. Each rarer code page on offer would win some short samples by chance.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp932", "euc_jp", "gb18030", "cp950", "cp949"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8_r"),
]


def decode(data: bytes) -> tuple[str, str]:
    """The text, newlines untouched, and the codec that turns it back into the same bytes."""
    from charset_normalizer import from_bytes

    if kind := kind_of(data):
        raise Unreadable(f"it is {kind}, not text; {SEND_INSTEAD}")
    match = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise Unreadable(f"it is binary data or text in an unknown encoding; {SEND_INSTEAD}")
    # Python's utf_16 writes the machine's byte order, so a big-endian mark has to stay in the text.
    if data.startswith(b"\xfe\xff"):
        return f"\ufeff{match}", "utf_16_be"
    return str(match), "utf_8_sig" if match.bom and match.encoding == "utf_8" else match.encoding
