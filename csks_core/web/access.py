"""Keeps the server to this machine's own user. There are no accounts, so whoever reaches it can do everything."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Gradio needs inline and evaluated scripts. Nothing may load from, or be sent to, anywhere else.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; font-src 'self' data:; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)
# These Gradio routes serve its upload cache and fetch URLs. The app needs neither.
_CLOSED = ("/gradio_api/file", "/gradio_api/proxy")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class LocalOnly:
    """Refuses what another site's page sends through the user's browser, by its Origin or by a name it points here."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        if scope["type"] != "lifespan" and not _allowed(scope):
            await PlainTextResponse("CSKS serves only its own pages, on this machine.", 403)(scope, receive, send)
        else:
            await self._app(scope, receive, with_policy)


def _allowed(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    own = f"http://{headers.get('host', '')}"
    try:
        host = urlsplit(own).hostname or ""
    except ValueError:
        return False
    return is_loopback(host) and headers.get("origin", own) == own and not scope["path"].startswith(_CLOSED)
