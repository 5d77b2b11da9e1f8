"""The built-in tools."""

from ...config import Settings
from ...plugins import Tool, hookimpl


@hookimpl
def register_tools(settings: Settings) -> list[Tool]:
    from .files import edit_file, read_file, send_file, write_file
    from .voice import make_speak

    return [read_file, write_file, edit_file, send_file, make_speak(settings)]
