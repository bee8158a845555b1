"""How each kind of server is asked for its likeliest next tokens."""

import math
import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from csks_core.errors import ServiceError
from csks_core.models.chat_template import Chat
from csks_core.models.interface import Tokens
from csks_core.models.language_model import TopLogprobs
from csks_core.models.remote.model import RemoteModel

_OPTION = re.compile(r"^([A-Z])\. (.+)$", re.MULTILINE)


class Api(RemoteModel):
    def _first_token(self, text: str) -> int:
        return self.tokenizer.encode_text(text)[0]

    def _floor(self, log_probs: Collection[float]) -> float:
        if len(log_probs) < 2 or any(map(math.isnan, log_probs)):
            raise ServiceError(
                f"{self.server.url} gave no log-probabilities to choose among, so its answer cannot be steered. "
                "Choose a server and a model that give them."
            )
        return min(log_probs)


class LlamaServer(Api):
    def likeliest(self, chat: Chat, tokens: Tokens) -> TopLogprobs:
        # The probabilities are from before sampling, but are left out if the sampled token is part of a character.
        whole_character = [[self._first_token("a"), 1000]]
        body = {
            "model": self.revision,
            "prompt": self.encode(chat) + tokens,
            "n_predict": 1,
            "n_probs": self.abilities.top_k,
            "cache_prompt": True,
        }
        body |= {"temperature": 0, "logit_bias": whole_character, "post_sampling_probs": False}
        return self.server.call("/completion", body, self._read)

    def tokenise(self, text: str) -> list[int]:
        body = {"model": self.revision, "content": text, "add_special": False, "parse_special": True}
        return self.server.call("/tokenize", body, lambda reply: list(reply["tokens"]))

    def _read(self, reply: Any) -> TopLogprobs:
        (first, *_) = reply.get("completion_probabilities") or [{}]
        found = {int(one["id"]): float(one["logprob"]) for one in first.get("top_logprobs") or ()}
        return TopLogprobs(found, self._floor(found.values()))


class Vllm(Api):
    def likeliest(self, chat: Chat, tokens: Tokens) -> TopLogprobs:
        body = {
            "model": self.revision,
            "prompt": self.encode(chat) + tokens,
            "max_tokens": 1,
            "logprobs": self.abilities.top_k,
            "temperature": 0,
        }
        return self.server.call(f"{self.prefix}/completions", body | {"return_tokens_as_token_ids": True}, self._read)

    def tokenise(self, text: str) -> list[int]:
        body = {"model": self.revision, "prompt": text, "add_special_tokens": False}
        return self.server.call("/tokenize", body, lambda reply: list(reply["tokens"]))

    def _read(self, reply: Any) -> TopLogprobs:
        (first, *_) = (reply["choices"][0].get("logprobs") or {}).get("top_logprobs") or [None]
        found = {int(name.split("token_id:")[1]): float(log_prob) for name, log_prob in (first or {}).items()}
        return TopLogprobs(found, self._floor(found.values()))


class ChatApi(Api):
    """It has its own tokenizer and cannot go on from part of an answer, so only an option's letter can be steered."""

    def likeliest(self, chat: Chat, tokens: Tokens) -> TopLogprobs:
        messages = [{"role": role, "content": content} for role, content in chat.messages]
        body = {"model": self.revision, "messages": messages, "max_tokens": 1, "temperature": 0}
        body |= {"logprobs": True, "top_logprobs": self.abilities.top_k}
        options = dict(_OPTION.findall(messages[-1]["content"].rpartition("Question: ")[2]))
        return self.server.call(f"{self.prefix}/chat/completions", body, partial(self._read, options))

    def _read(self, options: Mapping[str, str], reply: Any) -> TopLogprobs:
        (first, *_) = (reply["choices"][0].get("logprobs") or {}).get("content") or [{}]
        found = [(str(one["token"]), float(one["logprob"])) for one in first.get("top_logprobs") or ()]
        letters: dict[int, float] = {}
        for text, log_prob in found:
            if letter := option_meant(text, options):
                token = self._first_token(letter)
                letters[token] = float(np.logaddexp(letters.get(token, -math.inf), log_prob))
        return TopLogprobs(letters, self._floor([log_prob for _, log_prob in found]))


def option_meant(token: str, options: Mapping[str, str]) -> str | None:
    """The letter that a token spells, or that of the one option whose text it begins."""
    text = token.strip(" \t\n.:()[]*\"'").casefold()
    if len(text) == 1 and text.upper() in options:
        return text.upper()
    begun = [letter for letter, option in options.items() if len(text) > 2 and option.casefold().startswith(text)]
    return begun[0] if len(begun) == 1 and text not in ("the", "ans", "answer") else None


APIS: dict[str, type[Api]] = {"llama-server": LlamaServer, "vllm": Vllm, "chat": ChatApi}
