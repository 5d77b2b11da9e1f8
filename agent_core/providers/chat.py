"""Chat Completions, streamed, through the `openai` SDK."""

import base64
import mimetypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
import openai
from pydantic_core import to_json

from ...config import ModelSettings
from ...config.settings import DEFAULT_MODEL, NO_MODEL, OPENAI_URL
from ...plugins import Assistant, Completion, Message, ModelError, Request, Result, User
from .chunks import Chunks
from .client import describe, open_client

_Stream: Any = openai.AsyncStream[object]
_ABOUT_IMAGES = re.compile(r"image|vision|multi-?modal|mmproj|content.{0,40}string", re.IGNORECASE)


class ChatCompletions:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._name = settings.name
        self._client = open_client(settings.base_url, settings.api_key, settings.timeout)

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Completion:
        if not self._settings.is_set:
            raise ModelError(NO_MODEL, "lasting")
        chunks = Chunks(on_text)
        try:
            self._name = self._name or await self._choose_name()
            # Bytes out and dictionaries in: the SDK's typed route walks the whole history, in Python.
            stream: Any = await self._client.post(
                f"{self._client.base_url}chat/completions",
                content=to_json(self._body(request)),
                cast_to=object,
                stream=True,
                stream_cls=_Stream,
            )
            async with stream:
                if not _is_stream(stream.response):
                    cure = "Check model.base_url, which usually ends in /v1."
                    raise ModelError(f"The model server's answer is not a Chat Completions stream. {cure}", "lasting")
                async for chunk in stream:
                    chunks.add(chunk)
        except openai.APIError as error:
            raise _failure(error, request) from None
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise ModelError(f"The model server sent a malformed answer ({error!r}).", "passing") from None
        return chunks.finish(request.messages)

    async def close(self) -> None:
        await self._client.close()

    async def _choose_name(self) -> str:
        """Among several, any guess could be the dearest."""
        if self._settings.base_url in (None, OPENAI_URL):
            return DEFAULT_MODEL
        try:
            listing: Any = await self._client.get("/models", cast_to=object)
            names = [each["id"] for each in listing["data"]]
        except (openai.NotFoundError, TypeError, LookupError):
            names = []
        if len(names) > 1:
            cure = f"Set model.name to one of them ({', '.join(names[:8])}), and restart."
            raise ModelError(f"The model server has several models. {cure}", "lasting")
        return names[0] if names else DEFAULT_MODEL

    def _body(self, request: Request) -> dict[str, Any]:
        tools = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
            for t in request.tools
        ]
        return {
            "model": self._name,
            "stream": True,
            "stream_options": {"include_usage": True},
            **({"tools": tools} if tools else {}),
            # Last, so that all that precedes the newest message is the previous request, byte for byte.
            "messages": [
                {"role": "system", "content": request.system},
                *(_wire(message, request.media) for message in request.messages),
            ],
        }


def _is_stream(response: httpx2.Response) -> bool:
    return not response.headers.get("content-type", "").startswith(("text/html", "application/json"))


def _failure(error: openai.APIError, request: Request) -> ModelError:
    failure = describe(error, "model", "name")
    status = error.status_code if isinstance(error, openai.APIStatusError) else 0
    has_images = any(isinstance(each, User) and each.images for each in request.messages)
    if has_images and (status == 413 or (status and _ABOUT_IMAGES.search(str(failure)))):
        return ModelError(str(failure), "images")
    if status in (400, 413, 422):
        return ModelError(f"{failure} If the conversation is too long, /undo or /new will mend it.", "lasting")
    return failure


def _wire(message: Message, media: Path) -> dict[str, Any]:
    match message:
        case User(text, ()):
            return {"role": "user", "content": text}
        case User(text, images):
            return {
                "role": "user",
                "content": [{"type": "text", "text": text}, *(_image(media / name) for name in images)],
            }
        case Assistant(text, ()):
            return {"role": "assistant", "content": text}
        case Assistant(text, calls):
            wired = [
                {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in calls
            ]
            return {"role": "assistant", "content": text or None, "tool_calls": wired}
        case Result(call, text):
            return {"role": "tool", "tool_call_id": call, "content": text}


def _image(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"type": "text", "text": "[This image has been deleted.]"}
    data = base64.b64encode(path.read_bytes()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:{mimetypes.guess_type(path)[0]};base64,{data}"}}
