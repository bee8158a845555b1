"""OpenAI's Responses API, for text. A request is read as the chat completion that asks the same."""

import json
import secrets
import time
from collections.abc import AsyncIterator
from itertools import count
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict, Field, ValidationError

from csks_core.web.api.chat_request import ChatRequest, Effort, Part
from csks_core.web.api.footer import annotations, footer
from csks_core.web.api.model_names import MODEL
from csks_core.web.api.questions import Body, Steering
from csks_core.web.api.queue import RequestQueue
from csks_core.web.api.streaming import MAY_STREAM, UntilSent, answering, beside, event_stream, started
from csks_core.web.roles import Caller
from csks_core.web.server.errors import HANDLED, ApiError, as_api_error
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.workspace import Workspace

_STORED = ("previous_response_id", "conversation", "prompt", "background")
_IGNORED = {"include", "truncation", "max_tool_calls", *_STORED}


class _Open(Body):
    model_config = ConfigDict(extra="ignore")


class Item(_Open):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: str | list[Part] = ""
    output: str | list[Part] = ""

    def message(self) -> dict[str, Any]:
        role, said = (self.role, self.content) if self.type == "message" else ("tool", self.output)
        if isinstance(said, str):
            return {"role": role, "content": said}
        kinds = (part.type.removeprefix("input_").removeprefix("output_") for part in said)
        return {
            "role": role,
            "content": [{"type": kind, "text": one.text} for kind, one in zip(kinds, said, strict=True)],
        }


class Reasoning(_Open):
    effort: Effort | None = None


class Text(_Open):
    format: dict[str, Any] = Field(default={"type": "text"})


class ResponsesRequest(Steering):
    model_config = ConfigDict(extra="allow")

    model: str = Field(MODEL, max_length=300, description="As for a chat completion.")
    input: str | list[Item] = Field(min_length=1)
    instructions: str | None = None
    stream: bool = False
    max_output_tokens: int | None = Field(None, ge=1)
    reasoning: Reasoning = Reasoning()
    text: Text = Text()

    def as_chat(self) -> ChatRequest:
        if stored := next(filter((self.model_extra or {}).get, _STORED), None):
            message = f"CSKS keeps no responses, so it cannot use '{stored}'. Send the whole conversation as 'input'."
            raise ApiError(400, message, stored, "unsupported_parameter")
        items = [Item(content=self.input)] if isinstance(self.input, str) else self.input
        system = [{"role": "system", "content": self.instructions}] if self.instructions is not None else []
        schema = dict(self.text.format)
        own = {
            "messages": system + [item.message() for item in items if item.type in ("message", "function_call_output")],
            "max_tokens": self.max_output_tokens,
            "reasoning_effort": self.reasoning.effort,
            "response_format": {"type": schema.pop("type", "text"), "json_schema": schema or None},
        }
        renamed = {"input", "instructions", "max_output_tokens", "reasoning", "text"}
        try:
            chat: ChatRequest = ChatRequest.model_validate(
                self.model_dump(exclude_unset=True, exclude=renamed | _IGNORED) | own
            )
        except ValidationError as error:
            raise RequestValidationError([one | {"loc": ("body", *one["loc"])} for one in error.errors()]) from error
        return chat


def response_routes(workspace: Workspace, queue: RequestQueue) -> APIRouter:
    router = APIRouter(tags=["OpenAI"])

    @router.post("/responses", response_model=None, responses=MAY_STREAM)
    async def create_response(
        body: ResponsesRequest, request: Request, user: Caller, stack: UntilSent
    ) -> dict[str, Any] | StreamingResponse:
        """It takes the extra fields of a chat completion, and gives the same ones."""
        work, with_footer = await answering(workspace, body.as_chat(), user)
        about = {"id": f"resp_{secrets.token_hex(12)}", "object": "response", "created_at": int(time.time())}
        about |= {"model": body.model, "status": "in_progress", "output": [], "error": None}
        about |= {"tools": [], "tool_choice": "none", "parallel_tool_calls": False}
        if not body.stream:
            return _finished(about, await queue.reply(request, work), with_footer)
        return event_stream(_events(about, await started(queue, request, work, stack), with_footer))

    return router


def _message(about: dict[str, Any], status: str, *content: dict[str, Any]) -> dict[str, Any]:
    own = {"id": about["id"].replace("resp_", "msg_"), "type": "message", "role": "assistant"}
    return own | {"status": status, "content": content}


def _part(text: str, *cited: dict[str, Any]) -> dict[str, Any]:
    listed = [{"type": one["type"], **one["url_citation"]} for one in cited]
    return {"type": "output_text", "text": text, "annotations": listed, "logprobs": []}


def _finished(about: dict[str, Any], reply: Reply, with_footer: bool) -> dict[str, Any]:
    cut, read, written = reply.steered.finish_reason == "length", reply.prompt_tokens, len(reply.steered.tokens)
    status = "incomplete" if cut else "completed"
    part = _part(reply.steered.text + (footer(reply) if with_footer else ""), *annotations(reply))
    usage: dict[str, Any] = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    own = {"status": status, "output": [_message(about, status, part)], "usage": usage}
    return about | own | {"incomplete_details": {"reason": "max_output_tokens"} if cut else None} | beside(reply)


async def _events(about: dict[str, Any], replies: AsyncIterator[Reply], with_footer: bool) -> AsyncIterator[str]:
    numbers, empty, sent = count(), _message(about, "in_progress"), 0
    place = {"item_id": empty["id"], "output_index": 0, "content_index": 0}

    def event(kind: str, **fields: Any) -> str:
        data = {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}
        return f"event: response.{kind}\ndata: {json.dumps(data)}\n\n"

    yield event("created", response=about) + event("in_progress", response=about)
    yield event("output_item.added", output_index=0, item=empty) + event("content_part.added", **place, part=_part(""))
    try:
        async for reply in replies:
            if new := reply.steered.text[sent:]:
                sent += len(new)
                yield event("output_text.delta", **place, delta=new, logprobs=[])
    except HANDLED as error:
        cause = {"code": "server_error", "message": as_api_error(error).body()["error"]["message"]}
        yield event("failed", response=about | {"status": "failed", "error": cause})
        return
    (message,) = (whole := _finished(about, reply, with_footer))["output"]
    (part,) = message["content"]
    if part["text"][sent:]:
        yield event("output_text.delta", **place, delta=part["text"][sent:], logprobs=[])
    yield event("output_text.done", **place, text=part["text"], logprobs=[])
    yield event("content_part.done", **place, part=part) + event("output_item.done", output_index=0, item=message)
    yield event(whole["status"], response=whole)
