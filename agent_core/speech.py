"""Voice notes to text and back: through OpenAI's audio API, or with faster-whisper on this machine."""

import asyncio
import base64
import importlib
import io
from functools import cache
from pathlib import PurePath
from typing import Any

import filetype  # pyright: ignore[reportMissingTypeStubs]
import openai

from ..config import Settings
from ..config.settings import OPENAI_URL
from ..plugins import ModelError
from ..plugins.calling import in_thread
from .providers.client import describe, open_client

SPEECH_SECONDS = 120
READ_ALOUD = "Read the user's text aloud, word for word. Do not answer it, and add nothing."
_one_at_a_time = asyncio.Lock()


async def transcribe(settings: Settings, audio: bytes, name: str) -> str:
    """What was said, which is never empty, or `ModelError`."""
    if settings.speech.local:
        async with _one_at_a_time:
            text = await in_thread(_transcribe_here, settings.speech.local, audio)
    else:
        # Servers go by the file's ending, and platforms' own (.oga, .mp4 for WebM) are often refused.
        ending: str | None = filetype.guess_extension(audio)  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
        file = (f"voice.{ending}" if ending else f"voice{PurePath(name).suffix}", audio)
        try:
            async with _client(settings) as client:
                model = settings.speech.transcriber or ("gpt-transcribe" if _is_openai(client) else "whisper-1")
                heard = await client.audio.transcriptions.create(model=model, file=file)
        except openai.APIError as error:
            raise describe(error, "speech", "transcriber") from None
        text = getattr(heard, "text", None) or ""
    if not text.strip():
        raise ModelError("No words could be made out in it.", "lasting")
    return text.strip()


async def synthesize(settings: Settings, text: str) -> bytes:
    """Ogg/Opus, which is what the platforms play as a voice message."""
    speech = settings.speech
    try:
        async with _client(settings) as client:
            model = speech.speaker or ("gpt-audio-1.5" if _is_openai(client) else "tts-1")
            if "gpt-audio" in model:
                return await _read_aloud(client, model, speech.voice, text)
            spoken = await client.audio.speech.create(
                model=model, voice=speech.voice, input=text, response_format="opus"
            )
            return spoken.content
    except openai.APIError as error:
        raise describe(error, "speech", "speaker") from None


async def _read_aloud(client: openai.AsyncOpenAI, model: str, voice: str, text: str) -> bytes:
    """OpenAI has retired the models of its speech endpoint. Its audio models speak through Chat Completions."""
    completion = await client.chat.completions.create(
        model=model,
        modalities=["text", "audio"],
        audio={"voice": voice, "format": "opus"},
        messages=[{"role": "system", "content": READ_ALOUD}, {"role": "user", "content": text}],
    )
    if not completion.choices or not (audio := completion.choices[0].message.audio):
        raise ModelError("The speech server sent no audio. Check speech.speaker.", "lasting")
    return base64.b64decode(audio.data)


def _is_openai(client: openai.AsyncOpenAI) -> bool:
    return str(client.base_url).rstrip("/") == OPENAI_URL


def _client(settings: Settings) -> openai.AsyncOpenAI:
    # A key only ever goes to the server that it was given for.
    server = settings.speech if settings.speech.base_url or settings.speech.api_key else settings.model
    if not server.base_url and not server.api_key:
        raise ModelError("No speech server is set. Set speech.base_url or speech.local.", "lasting")
    return open_client(server.base_url, server.api_key, SPEECH_SECONDS).with_options(max_retries=2)


def _transcribe_here(model: str, audio: bytes) -> str:
    try:
        segments, _ = _load_whisper(model).transcribe(io.BytesIO(audio), vad_filter=True)
        return "".join(segment.text for segment in segments)
    except ImportError:
        raise ModelError(
            "speech.local needs faster-whisper. Install Ferryman with its voice extra.", "lasting"
        ) from None
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(
            f"faster-whisper failed ({error}). Check the recording, and speech.local.", "lasting"
        ) from None


@cache
def _load_whisper(model: str) -> Any:
    return importlib.import_module("faster_whisper").WhisperModel(model, device="cpu", compute_type="int8")
