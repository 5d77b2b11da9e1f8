"""Attachments: saved in the workspace and put before the model. Of anything skipped, both sides are told why."""

import asyncio
import hashlib
import logging
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..agent_core import media
from ..agent_core.documents import MAX_BYTES, Unreadable, extract, picture
from ..agent_core.workspace import Workspace
from ..config import Home, Settings
from ..config.problem import explain
from ..plugins import Attachment, Channel, ChannelError, ModelError, Retry, ToolError, Unknown
from ..plugins.calling import in_thread
from .composing import as_data

INLINE_CHARS = 20_000
OPENING_CHARS = 1_000
DOWNLOAD_SECONDS = 180
DOWNLOAD_PAUSES = (0.5, 2, 5, 15, 30)
_downloads = asyncio.Semaphore(32)
_saving = asyncio.Lock()
logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Upload:
    text: str
    """For the model."""
    notice: str | None = None
    """For the person."""
    image: str | None = None


async def take_uploads(
    home: Home, settings: Settings, channel: Channel, space: str, attachments: Sequence[Attachment]
) -> list[Upload]:
    own_share = asyncio.Semaphore(4)  # So that one chat's files leave room for the others'.

    async def take(attachment: Attachment) -> Upload:
        name, saved = _safe_name(attachment.name), ""
        try:
            async with own_share, _downloads:
                data = await _download(channel, attachment)
                async with _saving:
                    path = await in_thread(_save, Workspace(home.workspace(space)), name, data)
                saved = f" It is saved as `{path}`."
                return await _read(home, settings, attachment, path, data)
        except (ChannelError, Unreadable, ModelError, ToolError) as error:
            reason = str(error)
        except TimeoutError:
            reason = "the download took too long; send it again"
        except OSError as error:
            reason = explain(error)
        except Exception:
            logger.exception("The upload %s could not be read.", name)
            reason = "something broke inside Ferryman; its log has the details"
        notice = f"I could not read `{name}`: {reason.rstrip('.')}.{saved}"
        return Upload(f"[A file was skipped, and the person was told: {notice}]", notice)

    return await asyncio.gather(*map(take, attachments))


async def _download(channel: Channel, attachment: Attachment) -> bytes:
    if (attachment.size or 0) > MAX_BYTES:
        raise Unreadable(f"it is larger than the limit of {MAX_BYTES // 10**6} MB; send a smaller one")
    async with asyncio.timeout(DOWNLOAD_SECONDS):
        for pause in DOWNLOAD_PAUSES:
            try:
                return await channel.download(attachment, MAX_BYTES)
            except (Retry, Unknown):
                await asyncio.sleep(pause)
        return await channel.download(attachment, MAX_BYTES)


async def _read(home: Home, settings: Settings, attachment: Attachment, path: str, data: bytes) -> Upload:
    if attachment.kind == "image":
        image, mime = await picture(data)
        copy = await in_thread(media.keep, home, image, mimetypes.guess_extension(mime) or "")
        return Upload(f"[An image, saved as {path}]", image=copy)
    if attachment.kind == "voice":
        from ..agent_core.speech import transcribe  # It brings in the SDK, which `ferryman send` can do without.

        words = await transcribe(settings, data, path)
        # A forwarded recording is somebody else's words, and the sender's own is what they say to us.
        return Upload(as_data("transcript", path, words) if attachment.quoted else f"[A voice note:] {words}")
    text = await extract(data, path)
    if len(text) <= INLINE_CHARS:
        return Upload(as_data("file", path, text))
    opening = as_data("start of file", path, text[:OPENING_CHARS])
    return Upload(f"{opening}\n[It has {len(text)} characters. read_file pages through {path}.]")


def _safe_name(name: str) -> str:
    path = PurePosixPath(re.sub(r"[^\w.,+=@ -]", "_", re.split(r"[/\\]", name)[-1]).strip(". ") or "file")
    return " ".join((path.stem[:50] + path.suffix[:10]).split())


def _save(workspace: Workspace, name: str, data: bytes) -> str:
    """Never over another file. The same bytes again, as after a crash, keep the place that they have."""
    path = PurePosixPath("uploads", name)
    try:
        if workspace.read(str(path)) == data:
            return str(path)
    except FileNotFoundError:
        pass
    else:
        path = path.with_stem(f"{path.stem}-{hashlib.sha256(data).hexdigest()[:8]}")
    workspace.write(str(path), data)
    return str(path)
