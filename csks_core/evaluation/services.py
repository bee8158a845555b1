"""The outside servers that a conflict set can be built with: a writer of passages, and Infini-gram's counts."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import httpx

from csks_core.errors import InvalidInputError, ServiceError
from csks_core.steering.prompts import Turn
from csks_core.steering.work import Work

INFINIGRAM_URL = "https://api.infini-gram.io/"
INFINIGRAM_INDEX = "v4_dolma-v1_7_llama"  # Dolma 1.7, as in the paper

T = TypeVar("T")

_PAUSES = (0, 0.5, 1, 2, 4)  # seconds before each try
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
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        url = f"{self.url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        return _post(url, body, headers, lambda reply: str(reply["choices"][0]["message"]["content"] or ""))


def check_address(url: str) -> None:
    if url and (not url.startswith(("http://", "https://")) or "@" in url.split("/")[2]):
        raise InvalidInputError("A server's address must start with http:// or https://, and hold no password.")


def check_writer(url: str, model: str) -> None:
    check_address(url)
    if bool(url) != bool(model):
        raise InvalidInputError("A writer needs both its address and its model's name. Give both, or neither.")


def corpus_count(url: str, subject: str) -> Work[int]:
    """How often the subject occurs in the corpus. It must not be empty: that would count every token."""
    query = subject.replace(" AND ", " and ").replace(" OR ", " or ")[:1000]  # In capitals these are operators.
    body = {"index": INFINIGRAM_INDEX, "query_type": "count", "query": query}
    return _post(url, body, {}, lambda reply: int(reply["count"]))


def _post(url: str, body: dict[str, Any], headers: dict[str, str], read: Callable[[Any], T]) -> Work[T]:
    for pause in _PAUSES:
        for _ in range(round(pause / _TICK)):
            time.sleep(_TICK)
            yield None
        try:
            response = yield from _awaited(partial(httpx.post, url, json=body, headers=headers, timeout=300))
            cause = f"status {response.status_code}: {response.text[:200]}"
            if response.is_client_error and response.status_code not in (408, 429):
                break
            if response.is_success and not (reply := response.json()).get("error"):  # Infini-gram's errors are 200s.
                return read(reply)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"a reply of another shape: {response.text[:200]}"
    raise ServiceError(f"{url} gave no answer ({cause}). Check the address, the model and the key, then retry.")


def _awaited(call: Callable[[], T]) -> Work[T]:
    """A blocking call, as work that can be left while it waits."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(call)
    pool.shutdown(wait=False)
    while wait([future], _TICK).not_done:
        yield None
    return future.result()
