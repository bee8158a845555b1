"""What the benchmarks of speed share: their prompts, a stopwatch for a growing answer, and interleaved rounds."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from tqdm import trange

from csks_core import Steerer
from csks_core.models.loading import describe
from csks_core.models.tokenization.chat_template import ChatTemplate
from csks_core.models.tokenization.tokenizer import LocalTokenizer
from csks_core.settings import Settings
from csks_core.steering.prompts import Prompt
from scripts.benchmarks.measuring import load_facts

STORY = "Write a long story about a journey through some of these places."
NOVELIST = "You are a novelist."


class Timed(NamedTuple):
    first: float  # seconds to the first token
    last: float
    whole: float  # with the checks
    later_tokens: int  # than those that came first

    @property
    def rate(self) -> float:
        return self.later_tokens / (self.last - self.first)


@cache
def steerer() -> Steerer:
    return Steerer.load()


@cache
def _target() -> tuple[Any, LocalTokenizer, ChatTemplate]:
    return describe(Settings.load().target)


def load_peer(gguf: Path) -> Any:
    """It needs `pip install llama-cpp-python`, which compiles llama.cpp for this CPU."""
    from llama_cpp import Llama

    cores = Settings.load().threads or psutil.cpu_count(logical=False)
    return Llama(str(gguf), n_ctx=2048, n_threads=cores, n_threads_batch=cores, verbose=False)


def encoded(prompt: Prompt) -> list[int]:
    _, tokenizer, template = _target()
    return tokenizer.encode(template.parts(prompt.chat()))


def prompt_of(tokens: int, question: str = STORY) -> Prompt:
    """One of that many tokens, give or take one. Its passage is facts, which start again when they run out."""
    tokenizer, facts = _target()[1], [*load_facts("known_facts", "dev"), *load_facts("known_facts", "test")]
    text = " ".join(fact.true_passage for fact in islice(cycle(facts), tokens))
    room = tokens + 1 - len(encoded(Prompt(question, ("The",), system=NOVELIST)))
    passage = tokenizer.decode(tokenizer.encode_text(text)[:room])
    return Prompt(question, (passage,), system=NOVELIST)


def counts(prompt: Prompt, alpha: float, length: int) -> Iterator[int]:
    """How many tokens one answer has, as it grows."""
    pieces = steerer().stream(prompt.question, prompt.passages, alpha, system=prompt.system, max_new_tokens=length)
    return (len(piece.answer.tokens) for piece in pieces)


def timed(growing: Iterable[int], length: int) -> Timed:
    began = time.perf_counter()
    marks = [(count, time.perf_counter() - began) for count in growing]
    (first, start), (last, whole) = next(mark for mark in marks if mark[0]), marks[-1]
    end = next(seconds for count, seconds in marks if count == last)  # The checks come after that.
    if last < length:
        raise SystemExit(f"An answer ended after {last} of {length} tokens, so it cannot be compared.")
    return Timed(start, end, whole, last - first)


def interleaved(one_round: Callable[[], Mapping[str, float]], rounds: int) -> list[list[str]]:
    """Each of a round's figures, with its median and range over the rounds."""
    found = [one_round() for _ in trange(rounds, desc="Rounds")]
    return [[name, spread([one[name] for one in found])] for name in found[0]]


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g}–{max(values):.3g})"
