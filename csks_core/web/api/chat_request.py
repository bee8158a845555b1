"""OpenAI's request for a chat completion, and the question in it."""

import re
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from csks_core.errors import InvalidInputError
from csks_core.steering.trust import Alpha, Passage, parse_alpha
from csks_core.web.api.questions import Body, Steering
from csks_core.web.server.errors import ApiError, unsupported
from csks_core.workspace.answering.asking import paragraphs
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.workspace import Workspace

MODEL = "csks"

# Clients send these whether or not their user set them. Any other value is refused.
_NEUTRAL: dict[str, Any] = {"n": 1, "presence_penalty": 0, "frequency_penalty": 0, "logit_bias": {}, "store": False}
_NEUTRAL |= {"logprobs": False, "top_logprobs": 0, "response_format": {"type": "text"}, "modalities": ["text"]}
_NEUTRAL |= {"tools": [], "functions": [], "tool_choice": "none", "function_call": "none"}
# These would not change the answer.
_IGNORED = {"user", "metadata", "safety_identifier", "prompt_cache_key", "service_tier", "parallel_tool_calls"}
_TAG = re.compile(r"(<context(?:\s[^<>]{0,500})?>|</context\s{0,9}>)", re.IGNORECASE)


class Part(BaseModel):
    type: str
    text: str = ""


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Part]

    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        if other := next((part.type for part in self.content if part.type != "text"), None):
            raise ApiError(400, f"CSKS reads only text, and a message has a part of type '{other[:50]}'.", "messages")
        return "\n".join(part.text for part in self.content)


class StreamOptions(Body):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class ChatRequest(Steering):
    model_config = ConfigDict(extra="allow")

    model: str = Field(MODEL, max_length=200, description="`csks:1.5` or `csks:auto` sets α. Other names do not.")
    messages: list[Message] = Field(min_length=1, max_length=10_000)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    stop: tuple[str, ...] = ()
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)

    @field_validator("stop", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _listed(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    def question(self, workspace: Workspace) -> Question:
        for name, value in (self.model_extra or {}).items():
            if name not in _IGNORED and _NEUTRAL.get(name) != value:
                raise unsupported(name)
        named = alpha_in(self.model)
        alpha, said = named if self.alpha is None else self.alpha, [(one.role, one.text()) for one in self.messages]
        more: dict[str, Any] = {"alpha": alpha, "stop": self.stop}
        if self.documents is None and self.collection is None:
            said, more["documents"] = _without_contexts(said)
        system = [text for role, text in said if role in ("system", "developer")]
        text, history = _conversation(said)
        more |= {"history": history, "system": "\n\n".join(system) if system else None}
        question = self.as_question(
            workspace, text, **more, max_new_tokens=self.max_completion_tokens or self.max_tokens
        )
        bare = question.documents is not None and not any(passage.text.strip() for passage in question.documents)
        if bare and isinstance(alpha, float) and alpha:
            raise ApiError(
                400,
                f"α is {alpha:g}, and there are no passages to steer by. Give 'documents' or 'collection', put them "
                "between <context> and </context>, or leave α out.",
                "model" if self.alpha is None else "alpha",
            )
        return question


def alpha_in(model: str) -> Alpha | None:
    """A name that is not ours is taken as it is, since many clients insist on their own."""
    name = model.strip().lower()
    if name == MODEL or not name.startswith(MODEL):
        return None
    try:
        return parse_alpha(name.removeprefix(f"{MODEL}:"))
    except InvalidInputError as error:
        message = f"There is no model named '{model}'. Use csks, or a name such as csks:auto, csks:1.5 or csks:-1."
        raise ApiError(404, message, "model", "model_not_found") from error


def _without_contexts(said: list[tuple[Any, str]]) -> tuple[list[tuple[Any, str]], tuple[Passage, ...]]:
    """The messages, and the passages that were in them. Those of later messages come first, and so are kept longest."""
    left, contexts = [], list[str]()
    for role, text in said:
        pieces, own = [text] if role == "assistant" else _TAG.split(text), []
        for opening in range(1, len(pieces) - 2, 2):  # A tag without its partner is text.
            if pieces[opening][1:2] not in ("/", "") and pieces[opening + 2][1] == "/":
                own.append(pieces[opening + 1])
                pieces[opening : opening + 3] = ["", "", ""]
        left.append((role, "".join(pieces)))
        contexts[:0] = own
    return left, tuple(map(Passage, paragraphs("\n\n".join(dict.fromkeys(contexts)))))


def _conversation(said: list[tuple[Any, str]]) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The question and the turns before it. Messages in a row from one side are one."""
    spoken = [(role, text) for role, text in said if role in ("user", "assistant")]
    if not spoken or spoken[-1][0] != "user":
        raise ApiError(
            400, "The last message must be the user's. CSKS cannot go on from part of an answer.", "messages"
        )
    texts = ["\n\n".join(text for _, text in run).strip() for _, run in groupby(spoken, key=lambda one: one[0])]
    *earlier, question = texts if spoken[0][0] == "user" else ["", *texts]
    return question, tuple(zip(earlier[::2], earlier[1::2], strict=True))
