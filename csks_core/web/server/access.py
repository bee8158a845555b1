"""The gate that every request passes: it refuses other sites' requests, and finds out who is asking."""

import secrets
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from csks_core.servers import is_loopback
from csks_core.web.server.errors import ApiError
from csks_core.workspace.access.users import OWNER, User
from csks_core.workspace.workspace import Workspace

SIGN_IN, SIGN_OUT, PASSWORD, COOKIE = "/sign-in", "/sign-out", "/password", "csks_sign_in"
PROVIDER, BACK_FROM_PROVIDER = "/sign-in/oidc", "/sign-in/oidc/callback"
INTERNAL, API, API_DOCS, METRICS, MCP = "/internal", "/v1", "/v1/docs", "/metrics", "/mcp"

# Gradio needs inline and evaluated scripts. Nothing may load from, or be sent to, anywhere else.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; font-src 'self' data:; form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)
# These Gradio routes serve its upload cache and fetch URLs. The app needs neither.
_CLOSED = ("/gradio_api/file", "/gradio_api/proxy")
_NO_KEY = "The API key is missing, wrong or revoked. Make one in the API tab, or with `csks keys add USER`."
_PAGES = ("/", API_DOCS, PASSWORD)  # A browser that asks for one is sent to sign in.
_OPEN = ("/healthz", SIGN_IN, SIGN_OUT, PROVIDER, BACK_FROM_PROVIDER, "/favicon.ico")


class Gate:
    """What it lets through has its user, or None, in `request.user`."""

    def __init__(self, app: ASGIApp, workspace: Workspace, token: str) -> None:
        self._app, self._accounts, self._keys, self._token = app, workspace.accounts, workspace.keys, token
        self._on_loopback = is_loopback(workspace.settings.host)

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
            scope["user"] = verdict
            await self._app(scope, receive, with_policy)

    def _judge(self, request: HTTPConnection) -> User | Response | None:
        path, host = request.scope["path"], request.headers.get("host", "")
        for_api = path.startswith(f"{API}/") or path in (METRICS, MCP)

        def refusal(message: str, status: int) -> Response:
            return ApiError(status, message).response() if for_api else PlainTextResponse(message, status)

        own_origins = (None, f"http://{host}", f"https://{host}")
        if request.headers.get("origin") not in own_origins or path.startswith(_CLOSED):
            return refusal("CSKS serves only its own pages.", 403)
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
            return refusal("Without accounts, CSKS serves only this machine. See `csks users`.", 403)
        user = self._accounts.signed_in(request.cookies.get(COOKIE, ""))
        if for_api and not (user and path.startswith((API_DOCS, f"{API}/openapi.json"))):
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            if owner := scheme.lower() == "bearer" and self._keys.owner(key.strip()):
                return owner
            if path != API_DOCS:
                return ApiError(401, _NO_KEY, None, "invalid_api_key", {"WWW-Authenticate": "Bearer"}).response()
        elif user or path in _OPEN:
            return user
        followed_a_link = path in _PAGES or "text/html" in request.headers.get("accept", "")
        return RedirectResponse(SIGN_IN, 303) if followed_a_link else PlainTextResponse("Sign in first.", 401)


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"http://{host}").hostname or "")
    except ValueError:
        return False
