"""The HTTP routes."""

import contextlib
import hmac
from collections.abc import Generator
from typing import Annotated

import uvicorn
from fastapi import FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from ..config import Settings
from .app import Gateway
from .status import Status, read_status

MAX_BODY_BYTES = 1_000_000


def make_app(gateway: Gateway, settings: Settings) -> FastAPI:
    app = FastAPI(title="Ferryman", docs_url=None, redoc_url=None, openapi_url=None)

    async def healthz() -> Response:
        failing = bool(gateway.store.trouble)
        return JSONResponse({"status": "store unavailable" if failing else "ok"}, 503 if failing else 200)

    async def status(authorization: Annotated[str, Header()] = "") -> Status:
        token = settings.http.token
        if not token or not hmac.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise HTTPException(401, "Send http.token as a bearer token.", {"WWW-Authenticate": "Bearer"})
        return await gateway.store.read(read_status, settings)

    async def channel_webhook(name: str, request: Request) -> Response:
        if name not in gateway.ports:
            raise HTTPException(404)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413)
        return Response(status_code=await gateway.ports[name].channel.webhook(request.headers, bytes(body)))

    app.get("/healthz")(healthz)
    app.get("/api/status")(status)
    app.post("/channels/{name}")(channel_webhook)
    return app


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none"))

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        """Signals are the gateway's to handle."""
        yield
