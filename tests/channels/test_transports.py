"""Other ways to reach a platform: Telegram's webhook, and proxies."""

import asyncio
import contextlib
import socket
from urllib.parse import urlsplit

import aiohttp

from ferryman.plugins.testing import Upload


async def test_telegram_by_webhook_takes_only_telegrams_requests_and_can_go_back_to_polling(ferryman, telegram):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    ferryman.configure(http={"port": port})
    ferryman.connect(telegram, webhook_url=f"http://127.0.0.1:{port}/channels/telegram")
    await ferryman.start(telegram)
    await telegram.say("hello")
    assert (await telegram.replies())[0].text == "echo: hello"
    assert "getUpdates" not in dict(telegram.calls)
    async with aiohttp.ClientSession(ferryman.url) as http:
        assert (await http.post("/channels/telegram", json={"update_id": 1})).status == 401
        assert (await http.post("/channels/telegram", data=bytes(1_000_001))).status == 413

    await ferryman.stop()
    await telegram.say("sent meanwhile")
    ferryman.connect(telegram)
    await ferryman.start()
    assert (await telegram.replies(2))[1].text == "echo: sent meanwhile"


async def test_all_of_a_channels_traffic_goes_through_its_proxy(ferryman, platform, model):
    port, tunnels = urlsplit(platform.url).port, set()

    async def pump(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(f"CONNECT 127.0.0.1:{port} ".encode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        tunnels.add(far_writer.get_extra_info("sockname")[1])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    with contextlib.closing(proxy):
        ferryman.connect(platform, proxy=f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        await ferryman.start(platform)
        await platform.say("read", files=[Upload("a.txt", b"through the proxy")])
        await platform.replies()
        await ferryman.stop()
    assert "through the proxy" in model.requests[0].said[0]
    assert platform.peers
    assert platform.peers <= tunnels
