"""The queue in which the API's requests wait for the models."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Generator, MutableSequence
from contextlib import closing

from fastapi import Request
from starlette.concurrency import iterate_in_threadpool
from starlette.requests import ClientDisconnect

from csks_core.web.server.errors import ApiError
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.monitoring.metrics import Metrics

_POLL_SECONDS = 0.02
_AT_ONCE = 4


class RequestQueue:
    """Prompts are read one at a time, in order: the cores are shared, so prompts that took turns would all come late.

    A few answers are written at once, since they share their passes.
    """

    def __init__(self, places: int, metrics: Metrics) -> None:
        self._places, self._waiting = places, deque[Request]()
        self._writing: list[Request] = []
        self._seconds = 5.0  # that the last answer took
        self._waits = metrics.queue_seconds
        metrics.queue.labels("waiting").set_function(self._waiting.__len__)  # The first of them reads its prompt.
        metrics.queue.labels("writing").set_function(self._writing.__len__)

    async def replies(self, request: Request, work: Generator[Reply, None, None]) -> AsyncGenerator[Reply, None]:
        """The reply as it grows. A client that has gone gives up its place, or stops the models."""
        if len(self._waiting) + len(self._writing) >= self._places:
            message = f"The queue is full, at max_requests = {self._places}. Try again shortly."
            raise ApiError(429, message, None, "rate_limit_exceeded", {"Retry-After": str(int(self._seconds) + 1)})
        place: MutableSequence[Request] = self._waiting
        place.append(request)
        try:
            with self._waits.time():
                while self._waiting[0] is not request or len(self._writing) >= _AT_ONCE:
                    await require_client(request)
                    await asyncio.sleep(_POLL_SECONDS)
            with closing(work):
                async for reply in iterate_in_threadpool(work):
                    await require_client(request)
                    if reply.status == "writing" and place is self._waiting:
                        place = self._writing
                        place.append(self._waiting.popleft())
                    yield reply
            self._seconds = reply.seconds
        finally:
            place.remove(request)

    async def reply(self, request: Request, work: Generator[Reply, None, None]) -> Reply:
        async for reply in self.replies(request, work):
            last = reply
        return last


async def require_client(request: Request) -> None:
    if await request.is_disconnected():
        raise ClientDisconnect
