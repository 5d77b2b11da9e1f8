"""The `openai` SDK's client, and its errors as causes and cures."""

import time
from email.utils import parsedate_to_datetime

import httpx2
import openai

from ...config import mask
from ...config.settings import OPENAI_URL
from ...plugins import ModelError


def open_client(base_url: str | None, api_key: str | None, timeout: float) -> openai.AsyncOpenAI:
    # By default an idle connection is dropped after 5 s, and most turns would pay for a TLS handshake.
    limits = httpx2.Limits(max_connections=1000, keepalive_expiry=50)
    return openai.AsyncOpenAI(
        base_url=base_url or OPENAI_URL,
        # Local servers need no key, and without one the SDK would send them OPENAI_API_KEY.
        api_key=api_key or "none",
        max_retries=0,
        timeout=openai.Timeout(timeout, connect=5),
        http_client=openai.DefaultAioHttpClient(limits=limits),
    )


def describe(error: openai.APIError, table: str, name_key: str) -> ModelError:
    """`table` and `name_key` are where the config holds this server and this model's name."""
    url = error.request.url
    server = f"The {table} server at {url.netloc.decode()}"
    if isinstance(error, openai.APIConnectionError):
        return ModelError(
            f"{server} is unreachable or silent. Check that it is running, and {table}.base_url.", "passing"
        )
    said = " ".join(mask(_complaint(error.body) or error.message).split())[:300]
    if not isinstance(error, openai.APIStatusError):
        return ModelError(f"{server} failed in mid-answer ({said}).", "passing")
    status = error.status_code
    detail = f"(HTTP {status})" if said.startswith("<") else f"(HTTP {status}: {said})"
    if status in (401, 403):
        return ModelError(f"{server} refused the key {detail}. Correct {table}.api_key, and restart.", "lasting")
    if status == 402 or error.code == "insufficient_quota":
        return ModelError(f"{server} has no credit left for this key {detail}. Add some.", "lasting")
    if status in (404, 405) or status < 400:
        cure = f"Check {table}.{name_key} and {table}.base_url, which usually ends in /v1."
        return ModelError(f"{server} has no such model or path {detail}. {cure}", "lasting")
    if status in (408, 409, 429) or status >= 500:
        return ModelError(f"{server} is busy or failing {detail}.", "passing", _retry_after(error.response.headers))
    return ModelError(f"{server} refused the request {detail}.", "lasting")


def _complaint(body: object) -> str:
    match body:
        case {"message": str(message)}:
            return message
        case _:
            return str(body or "")


def _retry_after(headers: httpx2.Headers) -> float | None:
    value = headers.get("retry-after", "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value)
    except ValueError:
        return None
    return seconds if seconds > 0 else None
