"""Refuses a request that is too large, or that comes too soon after too many others."""

import math
from time import monotonic

from cachetools import TTLCache
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from csks_core.settings import Settings
from csks_core.web.server.access import API, INTERNAL
from csks_core.web.server.errors import ApiError

JSON_MB = 16
CHANGES = "/changes"  # Each open page asks for it every second.

_UPLOADS = (f"{API}/documents", f"{API}/datasets", "/gradio_api/upload")
_UNCOUNTED = ("/healthz", CHANGES, INTERNAL)
_MINUTE = 60


def upload_mb(settings: Settings) -> int:
    """A whole batch is refused above this. Below it, a file that is too large is named, and the others are read."""
    return max(2000, settings.max_file_mb)


class Limits:
    """It stands behind the gate, which says whose request this is."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._upload_mb, self._per_minute = app, upload_mb(settings), settings.requests_per_minute
        # How many more requests each may make at once, and when that was so. A minute's rest fills it again.
        self._allowances: TTLCache[object, tuple[float, float]] = TTLCache(100_000, _MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        megabytes = self._upload_mb if scope["path"] in _UPLOADS else JSON_MB
        if wait := self._wait(scope):
            message = f"That is over requests_per_minute = {self._per_minute:,}. Try again shortly."
            app: ASGIApp = ApiError(429, message, None, "rate_limit_exceeded", {"Retry-After": str(wait)}).response()
        elif int(Headers(scope=scope).get("content-length", 0)) > megabytes * 1_000_000:
            app = ApiError(413, f"The request is over the limit of {megabytes:,} MB. Send less at a time.").response()
        else:  # It may give no length.
            app = RequestBodyLimitMiddleware(self._app, megabytes * 1_000_000)
        await app(scope, receive, send)

    def _wait(self, scope: Scope) -> int:
        """The seconds until this request would be taken."""
        if scope["path"].startswith(_UNCOUNTED):
            return 0
        who = scope["user"].id if scope["user"] else (scope.get("client") or ("",))[0]
        now, rate = monotonic(), self._per_minute / _MINUTE
        left, then = self._allowances.get(who, (self._per_minute, now))
        left = min(left + (now - then) * rate, self._per_minute)
        if left < 1:
            return math.ceil((1 - left) / rate)
        self._allowances[who] = left - 1, now
        return 0
