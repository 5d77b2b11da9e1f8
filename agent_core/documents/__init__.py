"""People's files as text and images for the model."""

from .limits import MAX_BYTES, Unreadable
from .reading import extract, picture
from .text import decode

__all__ = ["MAX_BYTES", "Unreadable", "decode", "extract", "picture"]
