"""Any server with OpenAI's chat completions. It writes whole answers, and tells the odds of a first token.

Its tokenizer is unknown, so the proxies' stands in, to count a prompt and to number an answer's tokens.
"""

import math
import re
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from csks_core.models.interface import Tokens
from csks_core.models.language_model import Options, TopLogprobs, WholeAnswer
from csks_core.models.remote.model import RemoteModel, Step
from csks_core.models.tokenization.chat_template import THINK, THOUGHT, Chat
from csks_core.servers import RefusedError

_OPTION = re.compile(r"^([A-Z])\. (.+)$", re.MULTILINE)
_NEGOTIABLE: tuple[str, ...] = ("max_tokens", "temperature", "top_p", "seed", "reasoning_effort", "logprobs")
_NEGOTIABLE += ("top_k", "min_p", "frequency_penalty", "presence_penalty")
_REASONING_TOKENS = 4096  # They count toward a request's limit.


@dataclass(eq=False)
class ChatApi(RemoteModel):
    _refused: set[str] = field(default_factory=set)  # the parameters that this model does not take
    _reasons: bool = False
    _recent: Any = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._recent = lru_cache(32)(self._answer)  # Moving α chooses among the same answers.

    def answer(self, chat: Chat, tokens: int, sampling: Options) -> WholeAnswer:
        found: WholeAnswer = self._recent(chat, tokens, sampling)
        return found

    def forget(self) -> None:
        super().forget()
        self._recent.cache_clear()

    def probe(self) -> None:
        """Find out which parameters it takes, and whether it thinks before it answers."""
        asked = {"max_tokens": 8, "temperature": 0, "logprobs": True}
        self._complete(Chat((("user", "Which is the larger number, 9.8 or 9.11?"),)), asked)

    def _answer(self, chat: Chat, tokens: int, sampling: Options) -> WholeAnswer:
        choice = self._complete(chat, {"max_tokens": tokens, "temperature": 0, "logprobs": True, **dict(sampling)})
        (thoughts, text), places = _message(choice), (choice.get("logprobs") or {}).get("content") or ()
        pieces = [(str(place["token"]), float(place["logprob"])) for place in places]
        if "".join(piece for piece, _ in pieces).strip() != text:
            pieces = [(text, 0.0)]
        ids = self.tokenizer.encode_text(text)
        # Each piece's log-probability goes to the stand-in token that holds its last byte.
        ends = np.cumsum([len(self.tokenizer.piece(token)) for token in ids])
        log_probs, place = [0.0] * len(ids), len(text.encode()) - len("".join(p for p, _ in pieces).rstrip().encode())
        for piece, log_prob in pieces if ids else ():
            place += len(piece.encode())
            log_probs[min(int(np.searchsorted(ends, place)), len(ids) - 1)] += log_prob
        cut = choice.get("finish_reason") == "length"
        return WholeAnswer(tuple(ids), tuple(log_probs), "length" if cut else "stop", thoughts if chat.thinking else "")

    def write_ahead(self, chat: Chat, tokens: Tokens, count: int) -> Generator[Step, None, None]:
        """The odds of each option's letter."""
        asked = {"max_tokens": 1, "temperature": 0, "logprobs": True, "top_logprobs": self.capabilities.top_k}
        (first, *_) = (self._complete(chat, asked).get("logprobs") or {}).get("content") or [{}]
        found = [(str(one["token"]), float(one["logprob"])) for one in first.get("top_logprobs") or ()]
        options, letters = dict(_OPTION.findall(chat.messages[-1][1].rpartition("Question: ")[2])), dict[int, float]()
        for text, log_prob in found:
            if letter := option_meant(text, options):
                token = self.tokenizer.encode_text(letter)[0]
                letters[token] = float(np.logaddexp(letters.get(token, -math.inf), log_prob))
        yield Step(TopLogprobs(letters, self.floor([log_prob for _, log_prob in found])), -1)

    def _complete(self, chat: Chat, asked: dict[str, Any]) -> Any:
        """The reply's first choice. A parameter that the server refuses by name is left out from then on."""
        messages = [{"role": role, "content": content} for role, content in chat.messages]
        negotiable = set(_NEGOTIABLE) - ({"logprobs"} if "top_logprobs" in asked else set())
        while True:
            body = asked | ({"reasoning_effort": "none"} if self._reasons and not chat.thinking else {})
            body = {name: value for name, value in body.items() if name not in self._refused & negotiable}
            limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
            body[limit] = asked["max_tokens"] + (
                _REASONING_TOKENS if self._reasons and "reasoning_effort" not in body else 0
            )
            try:
                body |= {"model": self.revision, "messages": messages}
                choice = self.server.call(f"{self.prefix}/chat/completions", body, lambda reply: reply["choices"][0])
                if self._reasons or not _message(choice)[0]:
                    return choice
                # A model may think on some questions only, and its thoughts took the answer's room.
                self._reasons = True
            except RefusedError as refusal:
                named = [name for name in body.keys() & negotiable if name in refusal.text]
                if not named:
                    raise
                # A model that takes only max_completion_tokens is one that reasons, and takes no temperature.
                self._refused |= {*named, *(("temperature", "top_p") if "max_tokens" in named else ())}
                self._reasons |= "max_tokens" in named


def _message(choice: Any) -> tuple[str, str]:
    """Its thoughts, which servers put in any of three places, and its answer."""
    message = choice.get("message") or {}
    thoughts, text = message.get("reasoning") or message.get("reasoning_content") or "", message.get("content") or ""
    if text.lstrip().startswith(THINK):
        thoughts, _, text = text.lstrip().removeprefix(THINK).partition(THOUGHT)
    return str(thoughts).strip(), str(text).strip()


def option_meant(token: str, options: Mapping[str, str]) -> str | None:
    """The letter that a token spells, or that of the one option whose text it begins."""
    text = token.strip(" \t\n.:()[]*\"'").casefold()
    if len(text) == 1 and text.upper() in options:
        return text.upper()
    begun = [letter for letter, option in options.items() if len(text) > 2 and option.casefold().startswith(text)]
    return begun[0] if len(begun) == 1 and text not in ("the", "ans", "answer") else None
