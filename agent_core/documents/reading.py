"""Reads files without blocking the event loop or trusting a parser with the gateway's process."""

import asyncio
import hashlib
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from weakref import WeakKeyDictionary

from .kinds import kind_of, refusal
from .limits import MAX_BYTES, MAX_MEMORY, MAX_SECONDS, MB, Unreadable, too_big
from .text import decode

REFUSED = 3
_CACHE_BYTES = 32 * MB
_JOBS: dict[str | None, str] = {"a PDF": "pdf", "a ZIP archive": "office"}
# Only what the interpreter needs to find itself and its packages.
_INHERITED = ("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "SYSTEMROOT")

_cache: dict[bytes, str] = {}
_slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


async def extract(data: bytes, name: str, foreign: bool = True) -> str:
    """The whole text of a text file, a PDF, or a Word, Excel or PowerPoint file."""
    _check_size(data)
    if not data and name.lower().endswith((".pdf", ".docx", ".xlsx", ".pptx")):
        raise Unreadable("it is empty; save it again and send the new copy")
    job = _JOBS.get(kind_of(data))
    # PDF readers accept a header anywhere in the first kilobyte, but so may a note about PDFs have one.
    if name.lower().endswith(".pdf") and b"%PDF-" in data[:1024]:
        job = "pdf"
    key = (await asyncio.to_thread(hashlib.sha256, data)).digest() + str(job or foreign).encode()
    text = _cache.get(key)
    if text is None:
        text = (await _in_child(job, data)).decode() if job else await asyncio.to_thread(_plain, data, foreign)
    _remember(key, text)
    return text


async def picture(data: bytes) -> tuple[bytes, str]:
    """An upright JPEG or PNG that any vision model accepts, and its MIME type."""
    _check_size(data)
    image = await _in_child("images", data)
    return image, "image/png" if image.startswith(b"\x89PNG") else "image/jpeg"


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise too_big(f"is larger than {MAX_BYTES // MB} MB")


def _plain(data: bytes, foreign: bool) -> str:
    if kind := kind_of(data):
        raise Unreadable(refusal(kind, data))
    return decode(data, foreign)[0].removeprefix("\ufeff")


def _remember(key: bytes, text: str) -> None:
    """The newest text stays whatever its size: the longest documents are the ones that get paged."""
    _cache.pop(key, None)
    _cache[key] = text
    while len(_cache) > 16 or (len(_cache) > 1 and sum(map(sys.getsizeof, _cache.values())) > _CACHE_BYTES):
        del _cache[next(iter(_cache))]


async def _in_child(job: str, data: bytes) -> bytes:
    # -P keeps the working directory, where people's files may land, off the import path.
    command = (sys.executable, "-P", "-m", f"{__package__}.child", job)
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    async with _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(2)):
        child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env)
        try:
            async with asyncio.timeout(MAX_SECONDS):
                output, _ = await child.communicate(data)
        except TimeoutError:
            raise too_big(f"takes more than {MAX_SECONDS} seconds to read") from None
        finally:
            if child.returncode is None:
                child.kill()
                # wait() alone never returns while unread output has the pipe paused.
                await child.communicate()
    if child.returncode == REFUSED:
        raise Unreadable(output.decode())
    if child.returncode:
        raise Unreadable(f"its reader crashed or ran past {MAX_MEMORY // MB} MB of memory; send a new or smaller copy")
    return output
