"""llama.cpp's server, through its own routes, which take token ids."""

from collections.abc import Collection, Generator
from typing import Any

from csks_core.models.interface import Tokens
from csks_core.models.language_model import TopLogprobs
from csks_core.models.remote.model import MOST_AHEAD, RemoteModel, Step
from csks_core.models.remote.tokenizer import ServerTokenizer
from csks_core.models.tokenization.chat_template import Chat

# It fails on a text of its own that is not UTF-8, as one that starts inside a character is. The log-probabilities
# are from before this limit.
_WHOLE_CHARACTERS = r"root ::= [\x01-\uD7FF\uE000-\U0010FFFF]*"


class LlamaServer(RemoteModel):
    def write_ahead(self, chat: Chat, tokens: Tokens, count: int) -> Generator[Step, None, None]:
        body = {"model": self.revision, "prompt": self.encode(chat) + tokens, "n_probs": self.capabilities.top_k}
        body |= {"temperature": 0, "repeat_penalty": 1, "post_sampling_probs": False, "cache_prompt": True}
        body |= {"n_predict": count, "return_tokens": True, "grammar": _WHOLE_CHARACTERS, "speculative.n_max": 0}
        steps = self.server.call("/completion", body, self._read)
        if not steps:
            # It tells nothing of a place where it wrote part of a character, so it is made to write a letter.
            forced = {"n_predict": 1, "logit_bias": [[self.tokenizer.encode_text("a")[0], 1000]]}
            steps = self.server.call("/completion", body | forced, self._read)
        if not steps:
            raise self.no_log_probs()
        yield from steps

    def at_once(self, sequences: Collection[tuple[Chat, Tokens]]) -> int:
        """Its slots may share one context, and it fails them all when that is full."""
        longest = max((len(self.encode(chat)) + len(tokens) for chat, tokens in sequences), default=0)
        return max(1, min(super().at_once(sequences), self.context_tokens // (longest + MOST_AHEAD)))

    def _read(self, reply: Any) -> list[Step]:
        steps = list[Step]()
        for token, place in zip(reply["tokens"], reply.get("completion_probabilities") or (), strict=False):
            # Not every build can be told not to draft, and a drafted token comes without its rivals.
            if place["id"] != token or (steps and not place["top_logprobs"]):
                break
            if isinstance(self.tokenizer, ServerTokenizer):
                self.tokenizer.learn({one["id"]: bytes(one["bytes"]) for one in place["top_logprobs"]})
            top = {int(one["id"]): float(one["logprob"]) for one in place["top_logprobs"]}
            steps.append(Step(TopLogprobs(top, self.floor(top.values())), token))
        return steps


class LlamaServerTokenizer(ServerTokenizer):
    def tokenise(self, text: str, whole_prompt: bool) -> list[int]:
        body = {"model": self.model, "content": text, "add_special": whole_prompt, "with_pieces": True}
        found = self.server.call("/tokenize", body, lambda reply: [(t["id"], t["piece"]) for t in reply["tokens"]])
        # A piece is a list of bytes where it is part of a character.
        self.learn({token: own.encode() if isinstance(own, str) else bytes(own) for token, own in found})
        return [token for token, _ in found]

    def apply_template(self, messages: list[dict[str, str]], thinking: bool) -> str:
        body = {"model": self.model, "messages": messages, "chat_template_kwargs": {"enable_thinking": thinking}}
        return self.server.call("/apply-template", body, lambda reply: str(reply["prompt"]))
