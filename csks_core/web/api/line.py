"""The line in which the API's requests wait for the models."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Generator
from contextlib import closing

from fastapi import Request
from starlette.concurrency import iterate_in_threadpool
from starlette.requests import ClientDisconnect

from csks_core.web.api.errors import ApiError
from csks_core.workspace.replies import Reply

_POLL_SECONDS = 0.02


class Line:
    """One at a time, in order: the cores are shared, so answers that took turns would all come late."""

    def __init__(self, places: int) -> None:
        self._places, self._waiting = places, deque[Request]()
        self._seconds = 5.0  # that the last answer took

    async def replies(self, request: Request, work: Generator[Reply, None, None]) -> AsyncGenerator[Reply, None]:
        """The reply as it grows. A client that has gone gives up its place, or stops the models."""
        if len(self._waiting) >= self._places:
            message = f"The queue is full, at max_requests = {self._places}. Try again shortly."
            raise ApiError(429, message, None, "rate_limit_exceeded", {"Retry-After": str(int(self._seconds) + 1)})
        self._waiting.append(request)
        try:
            while self._waiting[0] is not request:
                await _require_client(request)
                await asyncio.sleep(_POLL_SECONDS)
            with closing(work):
                async for reply in iterate_in_threadpool(work):
                    await _require_client(request)
                    yield reply
            self._seconds = reply.seconds
        finally:
            self._waiting.remove(request)

    async def reply(self, request: Request, work: Generator[Reply, None, None]) -> Reply:
        async for reply in self.replies(request, work):
            last = reply
        return last


async def _require_client(request: Request) -> None:
    if await request.is_disconnected():
        raise ClientDisconnect
