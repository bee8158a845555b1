"""The Model Context Protocol over HTTP. It stands behind the same gate, limits and queue as the API."""

from collections.abc import Generator

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from csks_core.errors import CsksError
from csks_core.web.api.queue import RequestQueue
from csks_core.web.server.access import MCP
from csks_core.web.server.errors import ApiError
from csks_core.web.server.limits import JSON_MB
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.workspace import Workspace


class McpEndpoint:
    """It keeps no sessions, so each request has tools of its own, for its own user."""

    def __init__(self, workspace: Workspace, queue: RequestQueue) -> None:
        self._workspace, self._queue = workspace, queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        from csks_core.web.agents import tools

        async def nothing() -> Message:
            """The SDK reads the request, and cancels the call if its client goes."""
            return {"type": "http.request"}

        async def finish(work: Generator[Reply, None, None]) -> Reply:
            try:
                return await self._queue.reply(Request(scope, nothing), work)
            except ApiError as error:
                raise CsksError(str(error)) from error

        server = tools(self._workspace, scope["user"], finish)
        server.streamable_http_app(
            streamable_http_path=MCP,
            json_response=True,
            json_cancel_on_disconnect=True,
            stateless_http=True,
            max_request_body_size=JSON_MB * 1_000_000,
            # The gate has checked the host and the origin.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with server.session_manager.run():
            await server.session_manager.handle_request(scope, receive, send)
