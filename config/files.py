"""Reading files that people edit, and replacing files so that a crash leaves the old or the new."""

import contextlib
import os
import secrets
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from .problem import Problem

MAX_EDITED_BYTES = 1_000_000
# Without ascii, the library does not stop at clean UTF-8. With cp1250 or cp1254, it misreads a third of Western
# European files. Under a strict threshold, messy UTF-8 fails in every code page, and it settles on UTF-8.
_UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
_CODE_PAGES = ["cp932", "euc_jp", "gb18030", "cp950", "cp949", "cp1251", "cp1253", "cp1255", "cp1256", "koi8_r"]
_ANY_TEXT: dict[str, Any] = {"cp_isolation": [*_UNICODE, "cp1252", *_CODE_PAGES], "steps": 20, "threshold": 0.1}
# A short text with symbols in it can pass for some code page. Given one character to judge, whatever decodes wins.
_SHORT_LOCAL_TEXT: dict[str, Any] = {
    "cp_isolation": [*_UNICODE, "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": 100,
}


def decode(data: bytes, *, foreign: bool = False) -> tuple[str, str] | None:
    """The text and the codec that turns it back into the same bytes, or None if it is not text.

    A `foreign` file, such as an upload, may be in any code page however short it is.
    """
    options = _ANY_TEXT if foreign or len(data) > 2000 else _SHORT_LOCAL_TEXT
    match = from_bytes(data, preemptive_behaviour=False, **options).best()
    if match is None:
        return None
    if not match.bom:
        # An edit may add any character to an ASCII file.
        return str(match), "utf_8" if match.encoding == "ascii" else match.encoding
    # Python's utf_16 and utf_32 write little-endian marks, so a big-endian one has to stay in the text.
    codec = f"{match.encoding}_be" if data[0] in (0xFE, 0) else match.encoding.replace("utf_8", "utf_8_sig")
    return data.decode(codec), codec


def read_edited(path: Path) -> tuple[str, str]:
    """A file of the home, in whichever encoding its editor chose. A missing one is empty."""
    if not path.exists():
        if (misnamed := path.with_name(path.name + ".txt")).exists():
            raise Problem(f"{misnamed} has an ending that the editor added. Rename it to {path.name}.")
        return "", "utf_8"
    if path.stat().st_size > MAX_EDITED_BYTES:
        raise Problem(f"{path} is larger than 1 MB. Shorten it.")
    if decoded := decode(path.read_bytes()):
        return decoded
    raise Problem(f"{path} is not plain text. Save it again as UTF-8.")


def replace_in(folder: int, name: str, data: bytes) -> None:
    """Replace a file of an open folder atomically and durably, keeping its permissions."""
    draft = f".{secrets.token_hex(8)}.tmp"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.fchmod(file.fileno(), os.stat(name, dir_fd=folder).st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def replace(path: Path, data: bytes) -> None:
    path = path.resolve()  # A file that is a link, say into a dotfiles repository, stays one.
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        replace_in(folder, path.name, data)
    finally:
        os.close(folder)
