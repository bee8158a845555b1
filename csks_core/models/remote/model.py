"""A server as a language model. A sequence is only its tokens here: the server keeps the caches.

The server writes ahead, and tells its likeliest tokens at each place. As with draft tokens, all of that is used until
steering leaves its text, so most tokens cost no request of their own.
"""

import math
from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from cachetools import LRUCache

from csks_core.errors import ServiceError
from csks_core.models.interface import Tokens
from csks_core.models.language_model import LanguageModel, SequenceId, TopLogprobs
from csks_core.models.tokenization.chat_template import THINK, Chat
from csks_core.servers import Server, is_loopback

_AHEAD, MOST_AHEAD = 8, 32  # tokens in one request: at first, and once its text keeps being taken
_STREAMED = 256
_WORTH_A_PROMPT = 48  # On a CPU, writing so many tokens takes about as long as reading a short prompt again.
_REMEMBERED = 50_000  # log-probabilities


@dataclass(frozen=True)
class Remote:
    """What a connection found."""

    address: str
    api: str  # `ollama`, `llama-server`, `vllm` or `chat`
    model: str
    top_k: int
    context_tokens: int | None

    def cautions(self) -> list[str]:
        here = is_loopback(urlsplit(self.address).hostname or "")
        sent = "are sent to the server" if here else "leave this machine, for the server"
        return [f"Questions and their passages {sent} at {self.address}."]


class Step(NamedTuple):
    top: TopLogprobs
    token: int  # the one that the server went on with


@dataclass(eq=False)
class RemoteModel(LanguageModel):
    server: Server
    prefix: str  # of OpenAI's routes, such as /v1
    streams: ClassVar[bool] = False  # Its steps come as they are written, and it stops writing when they are closed.
    # What it has told lately, so that another α asks only for what is new.
    _told: LRUCache[tuple[Chat, Tokens], TopLogprobs] = field(init=False)
    _lock: Lock = field(init=False, default_factory=Lock)

    def __post_init__(self) -> None:
        self._told = LRUCache(max(_REMEMBERED // (self.capabilities.top_k or 1), 1))

    def remembered(self, chat: Chat, tokens: Tokens) -> TopLogprobs | None:
        with self._lock:
            return self._told.get((chat, tokens))

    def remember(self, chat: Chat, tokens: Tokens, told: TopLogprobs) -> TopLogprobs:
        """What it told first stands, since a server's rounding may differ from one request to the next."""
        with self._lock:
            return self._told.setdefault((chat, tokens), told)

    def forget(self) -> None:
        with self._lock:
            self._told.clear()

    def write_ahead(self, chat: Chat, tokens: Tokens, count: int) -> Generator[Step, None, None]:
        """The greedy steps that follow these tokens: at least one, and at most `count`."""
        raise NotImplementedError

    def at_once(self, sequences: Collection[tuple[Chat, Tokens]]) -> int:
        """How many of these to send together, so that the server batches them and gives each its own cache."""
        return 8 if self.capabilities.batches else 1

    def open(self, chats: Mapping[Any, Chat], request: Hashable) -> "RemoteSequences":
        return RemoteSequences(self, chats)

    def probe(self) -> None:
        """Ask for one step, so that what cannot work is found now."""
        (step,) = self.write_ahead(Chat((("user", "Hello"),)), (), 1)
        self.template.thinks_unasked |= step.token >= 0 and self.tokenizer.decode([step.token]) == THINK

    def floor(self, log_probs: Collection[float]) -> float:
        if len(log_probs) < 2 or any(map(math.isnan, log_probs)):
            raise self.no_log_probs()
        return min(log_probs)

    def no_log_probs(self) -> Exception:
        return ServiceError(
            f"{self.server.url} gave no log-probabilities to choose among, so its answer cannot be steered. "
            "Choose a server and a model that give them."
        )


@dataclass
class _Stream:
    """A request on which the server is still writing."""

    steps: Generator[Step, None, None]
    sequence: SequenceId  # that its next step follows


class RemoteSequences:
    def __init__(self, model: RemoteModel, chats: Mapping[Any, Chat]) -> None:
        self._model, self._chats = model, chats
        self.log_probs: dict[SequenceId, TopLogprobs] = {}
        self._ahead: dict[SequenceId, int] = {}  # for those at which a request's text ran out
        self._stream: _Stream | None = None
        self._fresh_starts = 0  # how often the answers have left all that was written ahead

    def prefill(self, names: Collection[Any] = ()) -> Iterator[float]:
        """The server reads a prompt with its first step."""
        yield 0.0

    def step(
        self,
        wanted: Mapping[SequenceId, int],
        drafts: Mapping[SequenceId, Callable[[], Tokens]],
        waiting: Collection[SequenceId] = (),
    ) -> None:
        for name, tokens in wanted:
            if told := self._model.remembered(self._chats[name], tokens):
                self.log_probs.setdefault((name, tokens), told)
        if not (missing := [sequence for sequence in wanted if sequence not in self.log_probs]):
            return
        if (stream := self._stream) and missing == [stream.sequence] and self._advance(stream):
            return
        self._fresh_starts += len(missing) == len(wanted)
        if stream and any(name != stream.sequence[0] for name, _ in missing):
            self._before_eviction(stream, {sequence: wanted[sequence] for sequence in missing})
            missing = [sequence for sequence in missing if sequence not in self.log_probs]
        self.close()
        # The longest prompt goes last, so that it is the one that stays in a server's only cache.
        missing.sort(key=lambda sequence: self._chats[sequence[0]].has_passages)
        streamed = missing.pop() if self._model.streams else None
        with ThreadPoolExecutor(self._model.at_once([(self._chats[name], own) for name, own in missing])) as pool:
            list(pool.map(lambda sequence: self._fetch(sequence, wanted[sequence]), missing))
        if streamed:
            self._start(streamed, wanted[streamed])

    def _before_eviction(self, stream: _Stream, missing: Mapping[SequenceId, int]) -> None:
        """Another prompt will take the server's only cache, and writing on costs less than reading this one again.

        The more often the answer has left the server's text, the less of it is worth writing.
        """
        cached, (_, answer) = stream.sequence[0], next(iter(missing))
        if (own := (cached, answer)) in missing and own != stream.sequence:
            self.close()
            stream = self._start(own, missing[own])
        end = len(answer) + min((_WORTH_A_PROMPT + len(answer)) // max(self._fresh_starts, 1), _WORTH_A_PROMPT)
        while len(text := stream.sequence[1]) < end and text[: len(answer)] == answer[: len(text)]:
            if not self._advance(stream):
                break

    def _advance(self, stream: _Stream) -> bool:
        """Take its next step, and say whether it had one."""
        if step := next(stream.steps, None):
            stream.sequence = self._add(stream.sequence, step)
        return step is not None

    def _start(self, sequence: SequenceId, room: int) -> _Stream:
        steps = self._write(sequence, min(room + 1, _STREAMED))
        self._stream = _Stream(steps, self._add(sequence, next(steps)))
        return self._stream

    def _fetch(self, sequence: SequenceId, room: int) -> None:
        # Where a server caches one prompt, a second request would cost the reading of both again.
        count = self._ahead.pop(sequence, _AHEAD if self._model.capabilities.batches else 2 * _AHEAD)
        with closing(self._write(sequence, min(count, room + 1))) as steps:
            for step in steps:
                sequence = self._add(sequence, step)
        self._ahead[sequence] = min(2 * count, MOST_AHEAD)

    def _write(self, sequence: SequenceId, count: int) -> Generator[Step, None, None]:
        view, tokens = sequence
        return self._model.write_ahead(self._chats[view], tokens, count)

    def _add(self, sequence: SequenceId, step: Step) -> SequenceId:
        view, tokens = sequence
        self.log_probs.setdefault(sequence, self._model.remember(self._chats[view], tokens, step.top))
        return view, (*tokens, step.token)

    def close(self) -> None:
        if self._stream:
            self._stream.steps.close()
        self._stream = None
