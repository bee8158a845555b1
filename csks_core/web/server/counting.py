"""Counts every request for the metrics, also those that the gate or the limits refuse."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from csks_core.web.server.access import API, MCP, METRICS
from csks_core.workspace.monitoring.metrics import Metrics

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


class Counting:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._requests = app, metrics.requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, status = scope.get("path", ""), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                method = scope["method"] if scope["method"] in _METHODS else "other"
                self._requests.labels(method, _route(path, scope), status).inc()


def _route(path: str, scope: Scope) -> str:
    """A route's pattern, and never the path itself, which holds a user's words."""
    if not path.startswith(f"{API}/"):
        return path if path in (METRICS, MCP, "/healthz") else "page"
    pattern = getattr(route := scope.get("route"), "path_format", "")
    return API + pattern if hasattr(route, "endpoint") else f"{API}/other"
