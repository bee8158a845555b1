"""OpenAI's request for a chat completion, and the question in it."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from csks_core.answering.request import MAX_PASSAGES
from csks_core.web.api.footer import without_footer
from csks_core.web.api.model_names import MODEL, parse_model
from csks_core.web.api.questions import Body, Steering, named_passages
from csks_core.web.api.wrappers import Unwrapped, Wrapped, is_chore, tool_results, unwrap
from csks_core.web.server.errors import ApiError, unsupported
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.workspace import Workspace

# Clients send these whether or not their user set them. Any other value is refused.
_NEUTRAL: dict[str, Any] = {"n": 1, "logit_bias": {}, "logprobs": False, "top_logprobs": 0, "modalities": ["text"]}
# These would not change the answer.
_IGNORED = {"user", "metadata", "safety_identifier", "prompt_cache_key", "service_tier", "parallel_tool_calls"}
_IGNORED |= {"store", "verbosity", "prediction", "prompt_cache_retention", "keep_alive", "cache_prompt", "num_ctx"}
# These multiply a logit, which has no meaning for a steered score.
_UNAPPLIED = {"repetition_penalty", "repeat_penalty"}
# Of the options that it shares with our other routes, those that clients send to any server.
_USUAL = {"temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty"}
_THINKING_TOKENS = {"none": 0, "minimal": 0, "low": 256, "medium": 1024, "high": 4096, "xhigh": 8192, "max": 8192}
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_GROUNDED_JSON = (
    'Answers are grounded by default here, and a grounded answer cannot be JSON. Send "grounded": false for a JSON '
    "answer that is not checked, or leave response_format out."
)
_NO_TOOLS = "CSKS calls no tools, so it answered in text."
_NO_REPETITION_PENALTY = "A repetition penalty is not applied. Use frequency_penalty."
_NO_PASSAGES = "The request has no passages to steer by, so this is the plain target's answer."
_NOT_SEARCHED = "The messages hold passages, so those were read, and the model's collection was not searched."
_TOO_MANY = f"Only the first {MAX_PASSAGES} of the messages' passages were taken."


class Part(BaseModel):
    type: str
    text: str = ""


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[Any] | None = Field(None, description="Another model's. Their results can be passages.")

    def parts(self) -> list[str]:
        if not isinstance(self.content, list):
            return [self.content or ""]
        if other := next((part.type for part in self.content if part.type != "text"), None):
            raise ApiError(400, f"CSKS reads only text, and a message has a part of type '{other[:50]}'.", "messages")
        return [part.text for part in self.content]

    def text(self) -> str:
        return "\n".join(self.parts())


class StreamOptions(Body):
    include_usage: bool = False
    include_obfuscation: bool = False


class JsonSchema(Body):
    name: str = ""
    description: str = ""
    strict: bool = Field(True, description="The answer is held to the schema either way.")
    definition: dict[str, Any] = Field({"type": "object"}, alias="schema")


class ResponseFormat(Body):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: JsonSchema | None = None

    def definition(self) -> dict[str, Any] | None:
        if self.type != "json_schema":
            return {"type": "object"} if self.type == "json_object" else None
        if not self.json_schema:
            raise ApiError(400, "A response_format of type json_schema needs 'json_schema'.", "response_format")
        return self.json_schema.definition


@dataclass(frozen=True)
class ChatQuestion:
    question: Question
    notes: tuple[str, ...]  # on how the request was read
    chore: bool  # An app asks it for itself.
    with_footer: bool


class ChatRequest(Steering):
    model_config = ConfigDict(extra="allow")

    model: str = Field(MODEL, max_length=300, description="`csks[:ALPHA][:grounded][:plain][@COLLECTION]`.")
    messages: list[Message] = Field(min_length=1, max_length=10_000)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    stop: tuple[str, ...] = ()
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    response_format: ResponseFormat = ResponseFormat()
    reasoning_effort: Effort | None = Field(None, description="From `low` up, it turns `thinking` on.")
    tools: list[dict[str, Any]] = Field([], description="They are never called: the answer is text.")
    tool_choice: str | dict[str, Any] = Field("auto", description="One that forces a call is refused.")
    functions: list[dict[str, Any]] = Field([], description="The older name of `tools`.")
    function_call: str | dict[str, Any] = Field("auto", description="The older name of `tool_choice`.")

    @field_validator("stop", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _listed(cls, stop: Any) -> Any:
        return [stop] if isinstance(stop, str) else stop

    def asked(self, workspace: Workspace) -> ChatQuestion:
        """A field of the request comes before what the model's name says."""
        self._check_options()
        named, schema = parse_model(self.model), self.response_format.definition()
        given = self.documents is not None or self.collection is not None
        chore = not given and is_chore(self.messages[-1].text())
        said, wrapped = _read(self.messages, unwrapping=not (given or chore))
        more: dict[str, Any] = {"alpha": named.alpha if self.alpha is None else self.alpha, "json_schema": schema}
        attached = not all(one.found for one in wrapped)
        if named.collection and not (given or chore or attached):
            more["collection"] = named.collection
        if not given and (wrapped or "collection" not in more):
            more["documents"] = named_passages(workspace, wrapped[:MAX_PASSAGES])
        texts = (one.text for one in self.documents or wrapped)
        bare = self.collection is None and "collection" not in more and not any(map(str.strip, texts))
        if bare and isinstance(self.alpha, float) and self.alpha:
            raise ApiError(
                400,
                f"α is {self.alpha:g}, and there are no passages to steer by. Give 'documents' or 'collection', put "
                "them between <context> and </context>, or leave α out.",
                "alpha",
            )
        grounded = named.grounded if self.grounded is None else self.grounded
        if grounded is None and named.collection and not given:  # Its default holds for attached files too.
            grounded = workspace.profiles.grounded(named.collection)
        more["grounded"] = bool(self.grounded) if chore else grounded

        system = [text for role, text in said if role in ("system", "developer")]
        text, history = _conversation(said)
        more |= {"history": history, "system": "\n\n".join(system) if system else None, "stop": self.stop}
        if self.reasoning_effort and self.thinking is None and (budget := _THINKING_TOKENS[self.reasoning_effort]):
            more |= {"thinking": True, "max_thinking_tokens": self.max_thinking_tokens or budget}
        length = self.max_completion_tokens or self.max_tokens
        question = self.as_question(workspace, text, **more, max_new_tokens=length)
        if question.grounded and schema is not None and not (self.grounded or named.grounded):
            raise ApiError(400, _GROUNDED_JSON, "grounded")
        offered = (self.tools and self.tool_choice != "none") or (self.functions and self.function_call != "none")
        notes = {
            _NO_TOOLS: offered,
            _NO_REPETITION_PENALTY: any((self.model_extra or {}).get(name, 1) != 1 for name in _UNAPPLIED),
            _NO_PASSAGES: bare and named.alpha and not question.grounded,
            _NOT_SEARCHED: named.collection and attached,
            _TOO_MANY: wrapped[MAX_PASSAGES:],
        }
        # A client that sends any of our fields can read those of the reply.
        reads_fields = bool(self.model_fields_set & (Steering.model_fields.keys() - _USUAL))
        # An app that offers tools may keep its documents behind one, and its user must learn that none were read.
        with_footer = not ((bare and not offered) or chore or named.plain or reads_fields or schema is not None)
        return ChatQuestion(question, tuple(note for note, due in notes.items() if due), chore, with_footer)

    def _check_options(self) -> None:
        for name, value in (self.model_extra or {}).items():
            if name not in _IGNORED | _UNAPPLIED and (_NEUTRAL.get(name) != value or value is True):
                raise unsupported(name)
        for name, choice in (("tool_choice", self.tool_choice), ("function_call", self.function_call)):
            match choice:
                case "auto" | "none" | {"type": "allowed_tools", "allowed_tools": {"mode": "auto"}}:
                    continue
            message = f"CSKS answers only in text, and '{name}' forces a tool call. Leave it out, or give \"auto\"."
            raise ApiError(400, message, name, "unsupported_parameter")


def _read(messages: list[Message], unwrapping: bool) -> tuple[list[tuple[str, str]], list[Wrapped]]:
    """The roles and texts, and the passages that were in them. Those of later messages come first, and stay longest.

    What tools have returned since the user last spoke is passages too. Their calls and earlier results are left out.
    """
    said, contexts = list[tuple[str, str]](), list[tuple[Wrapped, ...]]()
    last = max((place for place, message in enumerate(messages) if message.role == "user"), default=0)
    for place, message in enumerate(messages):
        if message.role == "tool":
            contexts += [tool_results(message.text())] if unwrapping and place > last else []
        elif message.role == "assistant":
            said += [] if message.tool_calls else [(message.role, without_footer(message.text()))]
        else:
            found = unwrap(message.parts()) if unwrapping else Unwrapped(message.text())
            if found.instructions:
                said.append(("system", found.instructions))
            said.append((message.role, found.text))
            contexts.append(found.passages)
    return said, list(dict.fromkeys(passage for own in reversed(contexts) for passage in own))


def _conversation(said: list[tuple[str, str]]) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The question and the turns before it. Messages in a row from one side are one."""
    spoken = [(role, text) for role, text in said if role in ("user", "assistant")]
    if not spoken or spoken[-1][0] != "user":
        raise ApiError(
            400, "The last message must be the user's. CSKS cannot go on from part of an answer.", "messages"
        )
    texts = ["\n\n".join(text for _, text in run).strip() for _, run in groupby(spoken, key=lambda one: one[0])]
    *earlier, question = texts if spoken[0][0] == "user" else ["", *texts]
    return question, tuple(zip(earlier[::2], earlier[1::2], strict=True))
