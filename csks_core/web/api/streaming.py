"""What OpenAI's two routes for answers share: starting the work, and sending it as it grows."""

from collections.abc import AsyncIterator, Generator
from contextlib import AsyncExitStack, aclosing
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from csks_core.web.api.chat_request import ChatRequest
from csks_core.web.api.queue import RequestQueue
from csks_core.workspace.access.users import User
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.workspace import Workspace


async def _until_sent() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


UntilSent = Annotated[AsyncExitStack, Depends(_until_sent)]
# For the OpenAPI spec.
MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}


async def answering(workspace: Workspace, body: ChatRequest, user: User) -> tuple[Generator[Reply, None, None], bool]:
    """The work, and whether its text is to end with a footer."""
    asked = await run_in_threadpool(body.asked, workspace)
    work = await run_in_threadpool(workspace.answer, asked.question, user, asked.notes, not asked.chore)
    return work, asked.with_footer


async def started(
    queue: RequestQueue, request: Request, work: Generator[Reply, None, None], stack: AsyncExitStack
) -> AsyncIterator[Reply]:
    replies = await stack.enter_async_context(aclosing(queue.replies(request, work)))
    await anext(replies)  # Bad input shows by now, while it can still have a status.
    return replies


def event_stream(events: AsyncIterator[str]) -> StreamingResponse:
    uncached = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=uncached, media_type="text/event-stream")


def beside(reply: Reply) -> dict[str, object]:
    """What a reply has beside OpenAI's fields."""
    return reply.steering() | {"history_id": reply.history_id}
