"""Ferryman's own copies of files, named by their content, where no run can change them."""

import hashlib
from pathlib import PurePath
from typing import Literal

from ..config import Home
from ..config.files import replace


def keep(home: Home, data: bytes, suffix: str = "") -> str:
    """Returns the copy's name in the media folder. It blocks."""
    name = hashlib.sha256(data).hexdigest() + suffix
    if not (home.media / name).exists():
        replace(home.media / name, data)
    return name


def kind_of(name: str) -> Literal["image", "file"]:
    """Whether the platforms can show a file of this name as a picture."""
    return "image" if PurePath(name).suffix.lower() in (".jpeg", ".jpg", ".png", ".webp") else "file"
