"""What the adapters share of HTTP: sorting its failures, and bounded downloads."""

from collections.abc import Mapping

import aiohttp
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError

from ..plugins import ChannelError, Permanent, Retry, Unknown

_UNREACHED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    ProxyConnectionError,
    ProxyError,
    ProxyTimeoutError,
)
NETWORK_ERRORS = (aiohttp.ClientError, OSError, *_UNREACHED)


def sort_network_error(platform: str, error: BaseException) -> ChannelError:
    """A request that never found a connection certainly had no effect. Any other may have."""
    cure = "Check the network, and the channel's api_url and proxy."
    if isinstance(error, _UNREACHED):
        return Retry(f"{platform} is unreachable ({error}). {cure}")
    return Unknown(f"{platform} did not answer ({type(error).__name__}). {cure}")


def connector_for(proxy: str | None) -> aiohttp.TCPConnector:
    if not proxy:
        return aiohttp.TCPConnector(limit=0, keepalive_timeout=50)
    return ProxyConnector.from_url(proxy, limit=0)


async def download(
    session: aiohttp.ClientSession, url: str, limit: int, headers: Mapping[str, str] | None = None
) -> tuple[bytes, str]:
    """The bytes and their content type. Its errors never quote the URL, which may hold a token."""
    data = bytearray()
    try:
        async with session.get(url, headers=headers, timeout=aiohttp.ClientTimeout(sock_read=60)) as response:
            if response.status == 429 or response.status >= 500:
                raise Retry(f"the platform could not hand it over (HTTP {response.status}); send it again")
            if response.status != 200:
                raise Permanent(f"the platform refused to hand it over (HTTP {response.status}); send it again")
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > limit:
                    raise Permanent(f"it is larger than the limit of {limit // 10**6} MB; send a smaller one")
            return bytes(data), response.content_type
    except NETWORK_ERRORS as error:
        raise Retry(f"the download broke off ({type(error).__name__}); send it again") from None
