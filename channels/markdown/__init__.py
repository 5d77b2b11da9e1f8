"""Markdown is parsed once into blocks, which one splitter packs into any platform's messages."""

from .blocks import INVISIBLE, URL, Block, Run, gap, is_link, plain
from .markup import Markup
from .split import Platform, split, utf16

__all__ = [
    "INVISIBLE",
    "URL",
    "Block",
    "Markup",
    "Platform",
    "Run",
    "gap",
    "is_link",
    "plain",
    "split",
    "utf16",
]
