"""Bytes to text."""

import re

from .kinds import kind_of
from .limits import Unreadable

# The control codes that neither editors nor terminals use.
_CONTROL = re.compile(r"[\x00-\x06\x10-\x19]")


def decode(data: bytes, foreign: bool = True) -> tuple[str, str]:
    """The text, newlines untouched, and the codec that turns it back into the same bytes."""
    from ...config import files  # Not at the top: the child process imports this package, and needs none of it.

    if kind := kind_of(data):
        raise Unreadable(f"it is {kind}, not plain text; send a text file instead")
    decoded = files.decode(data, foreign=foreign)
    if decoded is None or _is_binary(decoded[0][:65536]):
        raise Unreadable("it is binary data or text in an unusual encoding; if it is text, save it as UTF-8")
    return decoded


def _is_binary(sample: str) -> bool:
    """Any bytes below 128 pass for ASCII. A stray NUL, as exports leave, does not make a file binary."""
    return len(_CONTROL.findall(sample)) > 1 + len(sample) // 50
