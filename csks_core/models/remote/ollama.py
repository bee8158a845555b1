"""Ollama, which continues raw text and tells its likeliest pieces of text, but no token ids."""

import math
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np

from csks_core.errors import UnsupportedModelError
from csks_core.models.interface import Tokens
from csks_core.models.language_model import Capabilities, TopLogprobs
from csks_core.models.remote.model import RemoteModel, Step
from csks_core.models.remote.ollama_server import explained, not_pulled, ollama_server, pulled, too_long
from csks_core.models.remote.tokenizer import BROKEN, as_text
from csks_core.models.tokenization.chat_template import THINK, THOUGHT, Chat, ChatTemplate
from csks_core.models.tokenization.tokenizer import Tokenizer, piece_of
from csks_core.servers import Server
from csks_core.settings import OLLAMA, Settings

_FIRST_VERSION = (0, 12, 11)  # with log-probabilities
_MOST_LOGPROBS = 20
_CONTROL = 3  # GGUF's type of token
_END = 0
_LONGEST_PIECE = 24
_ENDED = Step(TopLogprobs({_END: 0.0}, -100.0), _END)  # It tells nothing of the place where it ends a turn.


class PieceTokenizer(Tokenizer):
    """Numbers pieces of text as they come. Each is whole characters, since Ollama can be sent nothing less."""

    end_ids = frozenset({_END})

    def __init__(self, info: dict[str, Any]) -> None:
        entries, byte_level = info.get("tokenizer.ggml.tokens") or (), info.get("tokenizer.ggml.model") == "gpt2"
        kinds = zip(entries, info.get("tokenizer.ggml.token_type") or (), strict=False)
        self.controls = {entry for entry, kind in kinds if kind == _CONTROL} - {THINK, THOUGHT}
        self._known = {piece_of(entry, byte_level).decode(errors="replace") for entry in entries}
        self._pieces, self._ids, self._lock = [b""], dict.fromkeys(["", *self.controls], _END), Lock()
        self.size = 1

    def token(self, text: str) -> int:
        """A model writes a control token only to end its turn."""
        with self._lock:
            if text not in self._ids:
                self._ids[text], self.size = self.size, self.size + 1
                self._pieces.append(text.encode())
            return self._ids[text]

    def encode(self, parts: Sequence[str]) -> list[int]:
        """The longest known pieces in turn, which are about as many as the model's own tokens."""
        text, tokens, place = as_text(parts, self.controls.__contains__), [], 0
        while place < len(text):
            pieces = (text[place : place + size] for size in range(_LONGEST_PIECE, 1, -1))
            tokens.append(self.token(piece := next(filter(self._known.__contains__, pieces), text[place])))
            place += len(piece)
        return tokens

    def piece(self, token: int) -> bytes:
        return self._pieces[token]


@dataclass(eq=False)
class Ollama(RemoteModel):
    tokenizer: PieceTokenizer
    window: int = 0  # the context that it is run with
    streams = True

    def write_ahead(self, chat: Chat, tokens: Tokens, count: int) -> Generator[Step, None, None]:
        parts = [*self.template.parts(chat), self.tokenizer.decode(tokens)]
        body = {"model": self.name, "raw": True, "prompt": as_text(parts, self.tokenizer.controls.__contains__)}
        body |= {"logprobs": True, "top_logprobs": self.capabilities.top_k, "truncate": False, "shift": False}
        # A model's own defaults would change what it writes ahead. One character may take four tokens.
        plain = {"temperature": 0, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
        options = plain | {"num_ctx": self.window, "num_predict": count + 3}
        with (
            explained(self.server, self.name),
            closing(self.server.stream("/api/generate", body | {"options": options})) as events,
        ):
            if not (first := next(steps := self._steps(events), None)):
                raise too_long(self.name)
            yield first
            yield from islice(steps, count - 1)

    def _steps(self, events: Iterator[Any]) -> Iterator[Step]:
        for event in events:
            text, places = event.get("response", ""), event.get("logprobs") or []
            if text and not places:
                raise _too_old(self.server, "This version")
            if any(BROKEN in place["token"] for place in places):
                # The tokens of a character come together, and are one piece. It may have run out before the last.
                yield self._step(places[0], None if text.isascii() else text)
                if text.isascii():
                    return
            else:
                yield from (self._step(place, place["token"]) for place in places)
            if event.get("done_reason") == "stop":
                yield _ENDED

    def _step(self, place: Any, text: str | None) -> Step:
        listed, top = place.get("top_logprobs") or [], dict[int, float]()
        for one in (one for one in listed if BROKEN not in one["token"]):
            token = self.tokenizer.token(one["token"])
            top[token] = float(np.logaddexp(top.get(token, -math.inf), one["logprob"]))
        written = -1 if text is None else self.tokenizer.token(text)
        if text is not None:
            top.setdefault(written, float(place["logprob"]))
        return Step(TopLogprobs(top or {_END: 0.0}, self.floor([one["logprob"] for one in listed])), written)


def connect_ollama(settings: Settings) -> Ollama:
    name, server = settings.target[len(OLLAMA) :].strip(), ollama_server(settings.target_key, settings.target_timeout)
    with explained(server, name):
        version = server.call("/api/version", None, lambda reply: str(reply["version"]))
        # A build from source calls itself 0.0.0, and the first answer shows what it can do.
        if (0, 0, 0) < tuple(map(int, re.findall(r"\d+", version)[:3])) < _FIRST_VERSION:
            raise _too_old(server, f"Version {version}")
        present = pulled(server)
        if not (
            found := [one for one in present if one.name.casefold() in (name.casefold(), f"{name.casefold()}:latest")]
        ):
            raise not_pulled(name, present)
        shown = server.call("/api/show", {"model": name, "verbose": True}, dict)
        info, capabilities = shown.get("model_info") or {}, shown.get("capabilities") or ()
        longest = info.get(f"{info.get('general.architecture')}.context_length") or settings.context_tokens
        window, top_k = min(settings.context_tokens, longest), min(settings.target_top_k, _MOST_LOGPROBS)
        if "embedding" in capabilities and "completion" not in capabilities:
            raise UnsupportedModelError(f"{name} makes embeddings, and writes no text. Choose a chat model.")
        template = ChatTemplate(partial(_render, server, name, window, "thinking" in capabilities))
    if "".join(template.parts(Chat((("user", "?"),)))).strip() == "?":
        raise UnsupportedModelError(
            f"Ollama has no chat template for {name}. Choose an instruction-tuned model, or create this one again with "
            "a TEMPLATE in its Modelfile."
        )
    room = window - window // 32  # Our count of its tokens may be a little low.
    about = (name, found[0].digest, f"ollama top-{top_k}", PieceTokenizer(info), template, room)
    return Ollama(*about, Capabilities(top_k, batches=False), server, "", window)


def _render(server: Server, name: str, window: int, thinks: bool, messages: list[dict[str, str]], think: bool) -> str:
    """It loads the model, and would load it again for another window."""
    body = {"model": name, "messages": messages, "think": think and thinks, "stream": False, "_debug_render_only": True}
    with explained(server, name):
        reply = server.call("/api/chat", body | {"options": {"num_ctx": window, "num_predict": 1}}, dict)
    if "_debug_info" not in reply:
        raise _too_old(server, "This version")
    return str(reply["_debug_info"]["rendered_template"])


def _too_old(server: Server, version: str) -> Exception:
    return UnsupportedModelError(
        f"{version} of Ollama, at {server.url}, gives no log-probabilities, which steering needs. Upgrade it to "
        f"{'.'.join(map(str, _FIRST_VERSION))} or later."
    )
