"""What an attachment is, going by the type that its platform reports."""

from typing import Literal


def kind_of(media_type: str | None) -> Literal["image", "voice", "file"]:
    family, _, form = (media_type or "").partition("/")
    if family == "image" and not form.startswith("svg"):
        return "image"
    return "voice" if family == "audio" else "file"
