"""vLLM's server, whose completions take and give token ids."""

from collections.abc import Callable, Generator, Iterable
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

from csks_core.models.interface import Tokens
from csks_core.models.language_model import TopLogprobs
from csks_core.models.remote.model import RemoteModel, Step
from csks_core.models.remote.tokenizer import BROKEN, LIKE_A_CONTROL, ServerTokenizer
from csks_core.models.tokenization.chat_template import Chat
from csks_core.servers import Server


class Vllm(RemoteModel):
    def write_ahead(self, chat: Chat, tokens: Tokens, count: int) -> Generator[Step, None, None]:
        body = {"model": self.revision, "prompt": self.encode(chat) + tokens, "logprobs": self.capabilities.top_k}
        body |= {"max_tokens": count, "temperature": 0, "repetition_penalty": 1, "return_tokens_as_token_ids": True}
        steps, stopped = self.server.call(f"{self.prefix}/completions", body, self._read)
        if isinstance(self.tokenizer, VllmTokenizer):
            self.tokenizer.look_up(token for step in steps for token in step.top.likeliest)
            self.tokenizer.learn({steps[-1].token: b""} if stopped else {})
        yield from steps

    def _read(self, reply: Any) -> tuple[list[Step], bool]:
        choice, steps = reply["choices"][0], []
        if not (told := choice.get("logprobs")) or not told["top_logprobs"]:
            raise self.no_log_probs()
        for token, place in zip(told["tokens"], told["top_logprobs"], strict=True):
            top = {_id(name): float(log_prob) for name, log_prob in place.items()}
            steps.append(Step(TopLogprobs(top, self.floor(top.values())), _id(token)))
        return steps, choice.get("finish_reason") == "stop"


class VllmTokenizer(ServerTokenizer):
    def __init__(self, server: Server, model: str) -> None:
        super().__init__(server, model)
        self._unparsed: dict[str, int] = {}  # Mistral's own tokenizer finds no control tokens in a text.

    def tokenise(self, text: str, whole_prompt: bool) -> list[int]:
        tokens, start = list[int](), 0
        for found in (one for one in LIKE_A_CONTROL.finditer(text) if one[0] in self._unparsed):
            tokens += [*self._plain(text[start : found.start()]), self._unparsed[found[0]]]
            start = found.end()
        return [*tokens, *self._plain(text[start:])]

    def apply_template(self, messages: list[dict[str, str]], thinking: bool) -> str:
        asked = {"messages": messages, "add_generation_prompt": True}
        asked |= {"chat_template_kwargs": {"enable_thinking": thinking}, "return_token_strs": True}
        tokens, names = self._tokenised(asked)
        for token, name in set(zip(tokens, names, strict=False)):
            if LIKE_A_CONTROL.fullmatch(name) and token not in self._plain(name):
                self._unparsed[name] = token
        return self._text(tuple(tokens))

    def encode_text(self, text: str) -> list[int]:
        self.look_up(tokens := super().encode_text(text))
        return tokens

    def look_up(self, tokens: Iterable[int]) -> None:
        """In one request. Each follows a control token, which parts it from the others and keeps its leading space."""
        if unknown := sorted(set(tokens) - self.pieces.keys()):
            mark = min(self.end_ids)
            text = self._text(tuple(one for token in unknown for one in (mark, token)))
            self.learn(dict(zip(unknown, text.encode().split(self._text((mark,)).encode())[1:], strict=True)))

    def spell(self, tokens: Iterable[int]) -> bytes:
        """The server joins the parts of characters. One that is not yet whole is left out."""
        spelled = b""
        for broken, run in groupby(tokens, lambda token: BROKEN.encode() in self.piece(token)):
            own = tuple(run)
            spelled += self._joined(own) if broken else b"".join(map(self.piece, own))
        return spelled

    def _joined(self, tokens: Tokens) -> bytes:
        mark = min(self.end_ids)
        return self._text((mark, *tokens)).removeprefix(self._text((mark,))).rstrip(BROKEN).encode()

    @cached_property
    def _plain(self) -> Callable[[str], list[int]]:
        return lru_cache(64)(lambda text: self._tokenised({"prompt": text})[0] if text else [])

    def _tokenised(self, asked: dict[str, Any]) -> tuple[list[int], list[str]]:
        body = {"model": self.model, "add_special_tokens": False} | asked
        return self.server.call("/tokenize", body, lambda reply: (reply["tokens"], reply.get("token_strs") or []))

    @cached_property
    def _text(self) -> Callable[[Tokens], str]:
        def text(tokens: Tokens) -> str:
            return self.server.call("/detokenize", {"model": self.model, "tokens": tokens}, lambda r: str(r["prompt"]))

        return lru_cache(1024)(text)


def _id(name: str) -> int:
    return int(name.split("token_id:")[1])
