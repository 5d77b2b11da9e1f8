"""The built-in providers."""

from ...config import ModelSettings
from ...plugins import Provider, ProviderSpec, hookimpl


def _open_chat(settings: ModelSettings) -> Provider:
    from .chat import ChatCompletions

    return ChatCompletions(settings)


@hookimpl
def register_providers() -> list[ProviderSpec]:
    return [ProviderSpec("chat", _open_chat)]
