"""Secrets are masked by value, so it does not matter which library put one in a message."""

import json
import logging
import os
from urllib.parse import quote

MASK = "[secret]"
SHORTEST = 8  # Masking anything shorter would mangle ordinary words.

_secrets: list[str] = []


def register(secret: str) -> None:
    if len(secret) >= SHORTEST:
        forms = {*_secrets, secret, quote(secret, safe=""), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
        _secrets[:] = sorted(forms, key=len, reverse=True)


def mask(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text


def mask_unfinished(text: str) -> str:
    """Mask text that is still growing: an ending that could be the start of a secret is held back."""
    text = mask(text)
    held = (size for secret in _secrets for size in range(1, len(secret)) if text.endswith(secret[:size]))
    return text[: len(text) - max(held, default=0)]


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Libraries log a traceback for each dropped connection, which would bury the line that matters.
        if not record.name.startswith("ferryman") and not logging.root.isEnabledFor(logging.DEBUG):
            record.exc_info = None
        return mask(super().format(record))


def start_logging(level: int) -> None:
    """Log to standard error. FERRYMAN_DEBUG=1 adds the libraries' details."""
    debug = bool(os.environ.get("FERRYMAN_DEBUG"))
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.DEBUG if debug else logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("ferryman").setLevel(logging.DEBUG if debug else level)
    logging.captureWarnings(True)
    # Logging's own complaint about a full disk would quote the message unmasked.
    logging.raiseExceptions = False
