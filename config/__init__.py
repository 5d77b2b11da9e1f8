"""Typed settings, the home folder, and secrets."""

from .home import Home
from .problem import Problem
from .secrets import mask
from .settings import AgentSettings, ChannelSettings, ModelSettings, Secret, Settings, SpeechSettings, Url

__all__ = [
    "AgentSettings",
    "ChannelSettings",
    "Home",
    "ModelSettings",
    "Problem",
    "Secret",
    "Settings",
    "SpeechSettings",
    "Url",
    "mask",
]
