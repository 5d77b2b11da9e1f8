"""The file tools. Paths are relative to the run's workspace, and `memory/…` reaches its memory."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path, PurePosixPath
from weakref import WeakValueDictionary

from ...config import mask
from ...plugins import Delivery, ToolContext, ToolError, tool
from ...plugins.calling import in_thread
from ..documents import Unreadable, decode, extract
from ..media import kind_of
from ..workspace import Workspace

PAGE_CHARS = 20_000
_turns: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


@contextlib.asynccontextmanager
async def _open(context: ToolContext, path: str) -> AsyncGenerator[tuple[Workspace, str]]:
    """File calls on one workspace take turns, so two edits in one reply both land, in the model's order."""
    first, *rest = PurePosixPath(path).parts or ["."]
    async with _turns.setdefault(context.workspace, asyncio.Lock()):
        try:
            if first == "memory":
                yield Workspace(context.memory), "/".join(rest)
            else:
                yield Workspace(context.workspace), path
        except Unreadable as error:
            raise ToolError(f"{path} cannot be read: {error}.") from None


def _is_upload(path: str) -> bool:
    return "uploads" in PurePosixPath(path).parts


async def _read_bytes(workspace: Workspace, path: str) -> bytes:
    data = await in_thread(workspace.read, path)
    if isinstance(data, list):
        raise ToolError(f"{path!r} is a folder. Name a file.")
    return data


@tool(repeatable=True)
async def read_file(context: ToolContext, path: str, page: int = 1) -> str:
    """Read a text, PDF, Word, Excel or PowerPoint file, a page at a time, or list a folder."""
    async with _open(context, path) as (workspace, inner):
        data = await in_thread(workspace.read, inner)
        text = "\n".join(data) if isinstance(data, list) else await extract(data, path, _is_upload(path))
    # Masked before it is cut, or a secret could be read in two halves.
    return page_of(mask(text), page) or "(empty)"


def page_of(text: str, page: int) -> str:
    """Pages end at a line's end where there is one in reach."""
    starts = [0]
    while len(text) - starts[-1] > PAGE_CHARS:
        limit = starts[-1] + PAGE_CHARS
        starts.append(text.rfind("\n", limit - PAGE_CHARS // 4, limit) + 1 or limit)
    if not 1 <= page <= len(starts):
        raise ToolError(f"the pages are numbered from 1 to {len(starts)}.")
    if len(starts) == 1:
        return text
    onward = f" Call read_file with page={page + 1} for the next." if page < len(starts) else ""
    return f"{text[starts[page - 1] : [*starts, None][page]]}\n[Page {page} of {len(starts)}.{onward}]"


@tool
async def write_file(context: ToolContext, path: str, content: str) -> str:
    """Create or replace a text file, and any folders that lead to it."""
    async with _open(context, path) as (workspace, inner):
        await in_thread(workspace.write, inner, content.encode())
    return f"Wrote {len(content)} characters to {path}."


@tool
async def edit_file(context: ToolContext, path: str, old: str, new: str) -> str:
    """Replace one passage of a text file.

    Args:
        old: The exact passage, which must occur once.
    """
    async with _open(context, path) as (workspace, inner):
        text, codec = await in_thread(decode, await _read_bytes(workspace, inner), _is_upload(path))
        if "\r\n" in text and text.count("\r\n") == text.count("\n"):
            old, new = (each.replace("\r\n", "\n").replace("\n", "\r\n") for each in (old, new))
        first = text.find(old)
        if first < 0:
            raise ToolError(f"that passage is not in {path}. Read the file, and copy it exactly.")
        if first != text.rfind(old):
            raise ToolError(f"that passage is in {path} more than once. Include more of what surrounds it.")
        try:
            data = text.replace(old, new).encode(codec)
        except UnicodeEncodeError:
            raise ToolError(f"{path} is in {codec}, which cannot hold the new text. Write it anew.") from None
        await in_thread(workspace.write, inner, data)
    return f"Edited {path}."


@tool(repeatable=True)
async def send_file(context: ToolContext, path: str) -> Delivery:
    """Send a file to this chat. An image is shown as one."""
    async with _open(context, path) as (workspace, inner):
        data = await _read_bytes(workspace, inner)
    if not data:
        raise ToolError(f"{path} is empty, and chat platforms refuse empty files.")
    return Delivery(PurePosixPath(path).name, data, kind_of(path))
