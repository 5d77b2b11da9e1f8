"""Spoken replies."""

from typing import Annotated

from pydantic import Field

from ...config import Settings, mask
from ...plugins import Delivery, ModelError, Tool, ToolError, tool
from ..speech import synthesize


def make_speak(settings: Settings) -> Tool:
    @tool(repeatable=True)
    async def speak(text: Annotated[str, Field(max_length=4096)]) -> Delivery:
        """Say this aloud in a voice message. Use it only when the person asks for speech."""
        try:
            return Delivery("reply.ogg", await synthesize(settings, mask(text)), "voice")
        except ModelError as error:
            raise ToolError(str(error)) from None

    return speak
