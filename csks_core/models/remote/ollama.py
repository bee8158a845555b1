"""Ollama, which continues raw text and tells its likeliest pieces of text, but no token ids."""

import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from csks_core.errors import UnsupportedModelError
from csks_core.models.interface import Tokens
from csks_core.models.language_model import Capabilities, TopLogprobs
from csks_core.models.remote.model import RemoteModel, Step
from csks_core.models.remote.ollama_server import explained, not_pulled, ollama_server, pulled, too_long
from csks_core.models.remote.ollama_tokenizer import END, PieceTokenizer
from csks_core.models.remote.tokenizer import BROKEN
from csks_core.models.tokenization.chat_template import Chat, ChatTemplate
from csks_core.models.tokenization.tokenizer import Tokenizer
from csks_core.servers import Server
from csks_core.settings import OLLAMA, Settings

_FIRST_VERSION = (0, 12, 11)  # with log-probabilities
_MOST_LOGPROBS = 20
_ENDED = Step(TopLogprobs({END: 0.0}, -100.0), END)  # It tells nothing of the place where it ends a turn.
_CLOSINGS = tuple('.!?\n`"}')


@dataclass(eq=False)
class Ollama(RemoteModel):
    tokenizer: PieceTokenizer
    window: int = 0  # the context that it is run with
    streams = True

    def write_ahead(self, chat: Chat, tokens: Tokens, count: int) -> Generator[Step, None, None]:
        prompt = self.tokenizer.prompt([*self.template.parts(chat), self.tokenizer.decode(tokens)])
        # A model's own defaults would change what it writes ahead. One character may take four tokens.
        plain = {"temperature": 0, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
        body = _request(self.name, self.window, **plain, num_predict=count + 3)
        body |= {"raw": True, "prompt": prompt, "logprobs": True, "top_logprobs": self.capabilities.top_k}
        with explained(self.server, self.name), closing(self.server.stream("/api/generate", body)) as events:
            if not (first := next(steps := self._steps(events, prompt), None)):
                raise too_long(self.name)
            yield first
            yield from islice(steps, count - 1)

    def _steps(self, events: Iterator[Any], before: str) -> Iterator[Step]:
        for event in events:
            text, places = event.get("response", ""), event.get("logprobs") or []
            if text and not places:
                raise _too_old(self.server, "This version")
            if any(BROKEN in place["token"] for place in places):
                # The tokens of a character come together, and are one piece. It may have run out before the last.
                yield self._step(places[0], None if text.isascii() else text, before)
                if text.isascii():
                    return
            else:
                yield from (self._step(place, place["token"], before) for place in places)
            before += text
            if event.get("done_reason") == "stop":
                yield _ENDED

    def _step(self, place: Any, text: str | None, before: str) -> Step:
        """Since 0.30 Ollama passes on what llama-server tells, which differs in two ways.

        Of a character of several tokens, it lists the rivals of the last. And it spells a character's first bytes as
        it does the end of the turn, as nothing.
        """
        listed, top = place.get("top_logprobs") or [], dict[int, float]()
        floor, pieces = self.floor([one["logprob"] for one in listed]), [one["token"] for one in listed]
        may_end = before.endswith(_CLOSINGS) or "".join([before, *pieces]).isascii()
        for one in listed if place["token"] in pieces else ():
            if BROKEN not in one["token"] and (one["token"] or may_end):
                token = self.tokenizer.token(one["token"])
                top[token] = float(np.logaddexp(top.get(token, -math.inf), one["logprob"]))
        written = -1 if text is None else self.tokenizer.token(text)
        if text is not None:
            top.setdefault(written, float(place["logprob"]))
        return Step(TopLogprobs(top or {END: 0.0}, floor), written)


def _request(name: str, window: int, **options: int) -> dict[str, Any]:
    """Ollama loads the model again if `shift`, the window or drafting changes. Drafts have no log-probabilities."""
    launched = {"num_ctx": window, "draft_num_predict": 0}
    return {"model": name, "truncate": False, "shift": False, "options": launched | options}


def connect_ollama(settings: Settings, stand_in: Tokenizer) -> Ollama:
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
    if (rendered := "".join(template.parts(Chat((("user", "?"),))))).strip() == "?":
        raise UnsupportedModelError(
            f"Ollama has no chat template for {name}. Choose an instruction-tuned model, or create this one again with "
            "a TEMPLATE in its Modelfile."
        )
    tokenizer = PieceTokenizer(info, rendered + template.end_of_turn(), stand_in)
    room = window - window // 32  # Our count of its tokens may be a little low.
    about = (name, found[0].digest, f"ollama top-{top_k}", tokenizer, template, room)
    return Ollama(*about, Capabilities(top_k, batches=False), server, "", window)


def _render(server: Server, name: str, window: int, thinks: bool, messages: list[dict[str, str]], think: bool) -> str:
    """It loads the model."""
    body = {"messages": messages, "think": think and thinks, "stream": False, "_debug_render_only": True}
    with explained(server, name):
        reply = server.call("/api/chat", _request(name, window, num_predict=1) | body, dict)
    if "_debug_info" not in reply:
        raise _too_old(server, "This version")
    return str(reply["_debug_info"]["rendered_template"])


def _too_old(server: Server, version: str) -> Exception:
    return UnsupportedModelError(
        f"{version} of Ollama, at {server.url}, gives no log-probabilities, which steering needs. Upgrade it to "
        f"{'.'.join(map(str, _FIRST_VERSION))} or later."
    )
