"""OpenAI's routes: the list of models, and chat completions, streamed or whole."""

import json
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import StreamingResponse

from csks_core.web.api.chat_request import ChatRequest
from csks_core.web.api.footer import annotations, footer
from csks_core.web.api.model_names import MODEL, listed, parse_model
from csks_core.web.api.queue import RequestQueue
from csks_core.web.api.streaming import MAY_STREAM, UntilSent, answering, beside, event_stream, started
from csks_core.web.roles import Caller, signed_in
from csks_core.web.server.errors import HANDLED, as_api_error
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.workspace import Workspace


def chat_routes(workspace: Workspace, queue: RequestQueue) -> APIRouter:
    router, created = APIRouter(tags=["OpenAI"], dependencies=[Depends(signed_in)]), int(time.time())

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": created, "owned_by": MODEL}

    @router.get("/models")
    def list_models(user: Caller) -> dict[str, Any]:
        """One target, under names that set α, ground the answer and choose a collection."""
        return {"object": "list", "data": list(map(card, listed(workspace.documents.collections(user, filled=True))))}

    @router.get("/models/{name:path}")
    def get_model(name: str, user: Caller) -> dict[str, Any]:
        if collection := parse_model(name).collection:
            workspace.search_of(user).scope(collection, ())
        return card(name)

    @router.post("/chat/completions", response_model=None, responses=MAY_STREAM)
    async def complete_chat(
        body: ChatRequest, request: Request, user: Caller, stack: UntilSent
    ) -> dict[str, Any] | StreamingResponse:
        """The passages are `documents`, a search of `collection`, or what a chat app has wrapped in the messages."""
        work, with_footer = await answering(workspace, body, user)
        about = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": body.model}
        if not body.stream:
            return _completion(about, await queue.reply(request, work), with_footer)
        replies, about["object"] = await started(queue, request, work, stack), "chat.completion.chunk"
        return event_stream(_events(about, replies, body.stream_options.include_usage, with_footer))

    return router


def _completion(about: dict[str, Any], reply: Reply, with_footer: bool) -> dict[str, Any]:
    content = reply.steered.text + (footer(reply) if with_footer else "")
    message = {"role": "assistant", "content": content, "refusal": None, "annotations": annotations(reply)}
    message |= {"reasoning_content": reply.steered.thoughts} if reply.steered.thoughts else {}
    choices = _choices(reply.steered.finish_reason, message=message)
    return about | {"object": "chat.completion", "choices": choices, "usage": _usage(reply)} | beside(reply)


async def _events(
    about: dict[str, Any], replies: AsyncIterator[Reply], with_usage: bool, with_footer: bool
) -> AsyncIterator[str]:
    def event(**fields: Any) -> str:
        return f"data: {json.dumps(about | ({'usage': None} if with_usage else {}) | fields)}\n\n"

    yield event(choices=_choices(None, delta={"role": "assistant", "content": ""}))
    sent = {"reasoning_content": 0, "content": 0}
    try:
        async for reply in replies:
            for field, text in zip(sent, (reply.steered.thoughts, reply.steered.text), strict=True):
                if new := text[sent[field] :]:
                    sent[field] += len(new)
                    yield event(choices=_choices(None, delta={field: new}))
    except HANDLED as error:
        yield f"data: {json.dumps(as_api_error(error).body())}\n\n"
        return
    for field, last in (("content", with_footer and footer(reply)), ("annotations", annotations(reply))):
        if last:
            yield event(choices=_choices(None, delta={field: last}))
    yield event(choices=_choices(reply.steered.finish_reason, delta={}), **beside(reply))
    if with_usage:
        yield event(choices=[], usage=_usage(reply))
    yield "data: [DONE]\n\n"


def _choices(finish_reason: str | None, **content: Any) -> list[dict[str, Any]]:
    return [{"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}]


def _usage(reply: Reply) -> dict[str, int]:
    read, written = reply.prompt_tokens, len(reply.steered.tokens)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
