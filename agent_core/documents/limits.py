"""How much one file may cost, and the refusal when it cannot be read."""

MB = 2**20
MAX_BYTES = 50 * MB
MAX_SECONDS = 60
MAX_MEMORY = 1024 * MB
MAX_UNPACKED = 400 * MB
MAX_CHARACTERS = 50_000_000
MAX_ROWS = 2**20  # Excel's own limit for a sheet.
MAX_PIXELS = 80_000_000

DAMAGED = "it is damaged or incomplete; save it again and send the new copy"
PROTECTED = "it is protected by a password; send a copy without one"


class Unreadable(Exception):
    """A file was refused. The message is one clause that names the cause and the cure."""


def too_big(cause: str) -> Unreadable:
    return Unreadable(f"it {cause}; send a smaller part of it")
