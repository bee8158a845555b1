"""A server as a language model. A sequence is only its tokens here: the server keeps the caches."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from csks_core.models.chat_template import Chat
from csks_core.models.interface import Tokens
from csks_core.models.language_model import LanguageModel, SequenceId, TopLogprobs
from csks_core.servers import Server, is_loopback

CHOICES_ONLY = (
    "A chat API cannot go on from part of an answer, and gives no token ids, so only its first token can be steered. "
    "That is enough for multiple choice, in an evaluation with letters. For written answers, serve the target with "
    "llama-server or vLLM."
)


@dataclass(frozen=True)
class Remote:
    """What a connection found."""

    address: str
    api: str  # `llama-server`, `vllm` or `chat`
    model: str
    top_k: int
    context_tokens: int | None

    @property
    def letters_only(self) -> bool:
        return self.api == "chat"

    def cautions(self) -> list[str]:
        here = is_loopback(urlsplit(self.address).hostname or "")
        sent = "are sent to the server" if here else "leave this machine, for the server"
        return [f"Questions and their passages {sent} at {self.address}.", *[CHOICES_ONLY] * self.letters_only]


@dataclass(eq=False)
class RemoteModel(LanguageModel):
    server: Server
    prefix: str  # of OpenAI's routes, such as /v1

    def likeliest(self, chat: Chat, tokens: Tokens) -> TopLogprobs:
        raise NotImplementedError

    def tokenise(self, text: str) -> list[int] | None:
        """None where the server's tokens play no part."""
        return None

    def open(self, chats: Mapping[Any, Chat], request: Hashable) -> "RemoteSequences":
        return RemoteSequences(self, chats)


class RemoteSequences:
    def __init__(self, model: RemoteModel, chats: Mapping[Any, Chat]) -> None:
        self._model, self._chats = model, chats
        self.log_probs: dict[SequenceId, TopLogprobs] = {}

    def prefill(self) -> Iterator[float]:
        self.step({(name, ()): 0 for name in self._chats}, {})
        yield 1.0

    def step(self, wanted: Mapping[SequenceId, int], drafts: Mapping[SequenceId, Callable[[], Tokens]]) -> None:
        missing = [sequence for sequence in wanted if sequence not in self.log_probs]
        with ThreadPoolExecutor(8) as pool:  # At once, so that the server batches them and gives each its own cache.
            found = pool.map(lambda one: self._model.likeliest(self._chats[one[0]], one[1]), missing)
            self.log_probs.update(zip(missing, found, strict=True))

    def close(self) -> None:
        self.log_probs.clear()
