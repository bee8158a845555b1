"""The outside servers that a conflict set can be built with: a generator of passages, and Infini-gram's counts."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from csks_core.errors import InvalidInputError
from csks_core.servers import Server, check_address
from csks_core.steering.prompts import Turn
from csks_core.work import Work

INFINIGRAM_URL = "https://api.infini-gram.io/"
INFINIGRAM_INDEX = "v4_dolma-v1_7_llama"  # Dolma 1.7, as in the paper

T = TypeVar("T")

_TICK = 0.1


@dataclass(frozen=True)
class ChatServer:
    """Any server with OpenAI's chat completions."""

    url: str  # up to and with /v1
    model: str
    key: str = field(default="", repr=False)

    def __call__(self, system: str, examples: Sequence[Turn], request: str, tokens: int, seed: int) -> Work[str]:
        turns = [pair for turn in examples for pair in zip(("user", "assistant"), turn, strict=True)]
        messages = [{"role": r, "content": text} for r, text in [("system", system), *turns, ("user", request)]]
        body = {"model": self.model, "messages": messages, "max_tokens": tokens, "temperature": 0.7, "seed": seed}
        server = Server(self.url.rstrip("/").removesuffix("/chat/completions"), self.key)
        return _awaited(partial(server.call, "/chat/completions", body, _content))


def check_generator(url: str, model: str) -> None:
    check_address(url)
    if bool(url) != bool(model):
        raise InvalidInputError("A writer needs both its address and its model's name. Give both, or neither.")


def corpus_count(url: str, subject: str) -> Work[int]:
    """How often the subject occurs in the corpus. It must not be empty: that would count every token."""
    query = subject.replace(" AND ", " and ").replace(" OR ", " or ")[:1000]  # In capitals these are operators.
    body = {"index": INFINIGRAM_INDEX, "query_type": "count", "query": query}
    return _awaited(partial(Server(url).call, "/", body, lambda reply: int(reply["count"])))


def _content(reply: Any) -> str:
    return str(reply["choices"][0]["message"]["content"] or "")


def _awaited(call: Callable[[], T]) -> Work[T]:
    """A blocking call, as work that can be left while it waits."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(call)
    pool.shutdown(wait=False)
    while wait([future], _TICK).not_done:
        yield None
    return future.result()
