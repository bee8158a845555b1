"""The gate that every request passes: it refuses other sites' requests, and finds out who is asking."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from csks_core.workspace.accounts import OWNER, Accounts, User

SIGN_IN, COOKIE = "/sign-in", "csks_sign_in"
INTERNAL = "/internal"

# Gradio needs inline and evaluated scripts. Nothing may load from, or be sent to, anywhere else.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; font-src 'self' data:; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)
# These Gradio routes serve its upload cache and fetch URLs. The app needs neither.
_CLOSED = ("/gradio_api/file", "/gradio_api/proxy")
_OPEN = ("/healthz", SIGN_IN, "/favicon.ico")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Gate:
    """What it lets through has its user, or None, in `request.user`."""

    def __init__(self, app: ASGIApp, accounts: Accounts, token: str, on_loopback: bool) -> None:
        self._app, self._accounts, self._token, self._on_loopback = app, accounts, token, on_loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        verdict = None if scope["type"] == "lifespan" else await run_in_threadpool(self._judge, HTTPConnection(scope))
        if isinstance(verdict, Response):
            await verdict(scope, receive, with_policy)
        else:
            await self._app({**scope, "user": verdict}, receive, with_policy)

    def _judge(self, request: HTTPConnection) -> User | Response | None:
        path, host = request.scope["path"], request.headers.get("host", "")
        own_origins = (None, f"http://{host}", f"https://{host}")
        if request.headers.get("origin") not in own_origins or path.startswith(_CLOSED):
            return PlainTextResponse("CSKS serves only its own pages.", 403)
        if path.startswith(INTERNAL):
            if secrets.compare_digest(
                request.headers.get("authorization", "").encode(), f"Bearer {self._token}".encode()
            ):
                return OWNER
            return PlainTextResponse("These routes are for the csks command on this machine.", 401)
        if not self._accounts.exist():
            # A foreign Host is another site's name, pointed at this machine to reach it through the user's browser.
            if self._on_loopback and _names_loopback(host):
                return OWNER
            return PlainTextResponse("Without accounts, CSKS serves only this machine. See `csks users`.", 403)
        if (user := self._accounts.signed_in(request.cookies.get(COOKIE, ""))) or path in _OPEN:
            return user
        return RedirectResponse(SIGN_IN, 303) if path == "/" else PlainTextResponse("Sign in first.", 401)


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"http://{host}").hostname or "")
    except ValueError:
        return False
