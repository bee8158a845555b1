"""A request and its options, which the library, the command, the API and the page all pass as one value."""

import math
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, TypeAlias, TypedDict, TypeVar

from csks_core.answering.trust import Alpha, Calibrated, TrustCurve, most_trusted, parse_alpha
from csks_core.errors import InvalidInputError
from csks_core.passages import Passage
from csks_core.steering.baselines.ircan import Neurons
from csks_core.steering.methods import DEFAULT_METHOD, rule_for
from csks_core.steering.prompts import DEFAULT_SYSTEM
from csks_core.steering.rules import Rule
from csks_core.verifying.claims import declines
from csks_core.verifying.editions import speaks_for_itself
from csks_core.verifying.questions import ParsedQuestion

T = TypeVar("T")
Passages: TypeAlias = str | Iterable[str | Passage]
Key: TypeAlias = Alpha | tuple[str, float | None]  # an α, or a method with its α

DEFAULT_ANSWER_TOKENS = 256
DEFAULT_DECLINE = "The documents do not answer this question."
DEFAULT_MIN_SUPPORT = 0.5
DEFAULT_K = 4  # of the passages that a search finds
MAX_ALPHAS = 41
MAX_PASSAGES = 200
MAX_STOPS, MAX_STOP_LENGTH = 16, 200
MAX_DECLINE_LENGTH = 1000
_RANGES = {"min_p": (0, 1), "frequency_penalty": (-2, 2), "presence_penalty": (-2, 2)}
_RECALLED = 300  # characters of a declined turn


def _offered(default: T, about: str) -> T:
    """An option with a description is also a flag of `csks ask`, and a field of the API's requests."""
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True, kw_only=True)
class RequestOptions:
    """Replies and jobs store these: a new field needs a default."""

    k: int = _offered(MAX_PASSAGES, "The most passages to read.")
    method: str = _offered(DEFAULT_METHOD, "A method whose α is a dial, such as csks-paper or cad.")
    system: str = _offered(DEFAULT_SYSTEM, "The system prompt.")
    max_new_tokens: int | None = _offered(None, f"The longest answer. [default: {DEFAULT_ANSWER_TOKENS}]")
    temperature: float = _offered(0.0, "0, the default, is greedy.")
    top_p: float = _offered(1.0, "Sample among tokens with this much probability. [default: 1]")
    top_k: int = _offered(0, "Sample among this many of the likeliest tokens. [default: all]")
    min_p: float = _offered(0.0, "Sample among tokens with this share of the top probability. [default: 0]")
    frequency_penalty: float = _offered(0.0, "From −2 to 2, for each time that the answer has a token. [default: 0]")
    presence_penalty: float = _offered(0.0, "From −2 to 2, if the answer has a token. [default: 0]")
    seed: int | None = _offered(None, "Of the sampling. [default: random]")
    thinking: bool = _offered(False, "Let a reasoning model think before it answers.")
    max_thinking_tokens: int = _offered(1024, "The longest that it may think. [default: 1024]")
    grounded: bool = _offered(False, "Say only what the passages support, or else decline.")
    decline: str = _offered(DEFAULT_DECLINE, "The sentence with which a grounded answer declines.")
    min_support: float = _offered(
        DEFAULT_MIN_SUPPORT, f"The support, from 0 to 1, that a grounded answer needs. [default: {DEFAULT_MIN_SUPPORT}]"
    )
    compress: bool = _offered(
        False, "Read only the sentences that bear on the question. [default: on for passages from a search]"
    )
    history: tuple[tuple[str, str], ...] = ()  # Chat messages with `role` and `content` will do too.
    stop: tuple[str, ...] = ()  # An answer ends before the first of these.
    json_schema: dict[str, Any] | None = field(default=None, hash=False)  # The answer is JSON that fits it.
    weigh_trust: bool = False  # Trust settles between passages even where α is a number.
    curve: TrustCurve | None = None  # for α = `auto` and `source`
    calibrated: Calibrated | None = None  # for α = `calibrated`
    neurons: Neurons = ()  # for `ircan`

    def trust_counts(self, alphas: Iterable[Alpha]) -> bool:
        """Whether trust settles between passages."""
        return self.weigh_trust or self.grounded or any(isinstance(alpha, str) for alpha in alphas)

    def checked(self) -> Self:
        """With each value in its declared form, and with the seed fixed, so that the answer can be repeated."""
        check_count(self.k, "number of passages")
        check_count(self.max_thinking_tokens, "thinking length")
        if self.max_new_tokens is not None:
            check_count(self.max_new_tokens, "answer length")
        if not (math.isfinite(self.temperature) and self.temperature >= 0):
            raise InvalidInputError(f"The temperature is {self.temperature}. Give a number from 0 (greedy) up.")
        if not 0 < self.top_p <= 1:
            raise InvalidInputError(f"Top-p is {self.top_p}. Give a number above 0 and at most 1.")
        if not isinstance(self.top_k, int) or self.top_k < -1:
            raise InvalidInputError(f"top_k is {self.top_k}. Give a whole number, or 0 for all tokens.")
        for name, (least, most) in _RANGES.items():
            if not least <= getattr(self, name) <= most:
                raise InvalidInputError(f"{name} is {getattr(self, name)}. Give a number from {least} to {most}.")
        if self.seed is not None and (not isinstance(self.seed, int) or self.seed < 0):
            raise InvalidInputError(f"The seed is {self.seed}. Give a whole number from 0 up.")
        if not isinstance(self.grounded, bool):
            raise InvalidInputError(f"grounded is {self.grounded!r}. Give True or False.")
        if not isinstance(self.compress, bool):
            raise InvalidInputError(f"compress is {self.compress!r}. Give True or False.")
        if self.grounded and self.json_schema is not None:
            raise InvalidInputError("A grounded answer is checked sentence by sentence, so it cannot be JSON.")
        check_min_support(self.min_support)
        seed = secrets.randbits(31) if self.seed is None and self.temperature else self.seed
        history, system = _turns(self.history), well_formed(self.system)
        decline = check_decline(self.decline)
        return replace(self, history=history, system=system, stop=_stops(self.stop), seed=seed, decline=decline)


OFFERED = {one.name: one for one in fields(RequestOptions) if one.metadata}
# The same, as the library's keyword arguments.
Options = TypedDict("Options", RequestOptions.__annotations__, total=False)  # type: ignore[misc]


@dataclass(frozen=True)
class Request:
    """A question with its passages and options, checked once for all of the stages."""

    question: str
    passages: tuple[Passage, ...]
    arms: Mapping[Key, tuple[str, Alpha]]  # the method and the α of each answer. The first is the main one.
    options: RequestOptions
    instruction: str = ""  # after the question, for the models alone

    @classmethod
    def of(cls, question: str, passages: Passages, keys: Iterable[Key], options: RequestOptions) -> Self:
        options, keys = options.checked(), list(keys)
        check_alpha_count(len({key[1] or 0 if isinstance(key, tuple) else parse_alpha(key) for key in keys}))
        arms = {
            key: (key[0], key[1] or 0.0) if isinstance(key, tuple) else (options.method, parse_alpha(key))
            for key in keys
        }
        return cls(check_question(question), tuple(as_passages(passages)), arms, options)

    def rule(self, key: Key, alpha: float) -> Rule:
        return rule_for(self.arms[key][0], alpha, self.options.neurons)

    @property
    def earlier(self) -> list[str]:
        """The conversation's questions."""
        return [asked for asked, _ in self.options.history]

    @cached_property
    def answered(self) -> list[tuple[str, str]]:
        """The conversation without the turns that were declined. A model that reads one declines again."""
        return [turn for turn in self.options.history if not self._is_decline(turn[1])]

    @property
    def put(self) -> str:
        """The question as the models read it: with the one before, if it leans on that and that was declined."""
        for asked, answer in self.options.history[-1:]:
            if self._is_decline(answer) and self.parsed.follows:
                return f"{self.question}\n(The question before this one was: {asked[-_RECALLED:].strip()})"
        return self.question if self.parsed.compares else self.parsed.named.without_setting(self.question)

    def _is_decline(self, answer: str) -> bool:
        short = self.options.grounded and len(answer) <= _RECALLED
        return answer.strip() in (self.options.decline, DEFAULT_DECLINE) or (short and declines(answer))

    @property
    def weighs_trust(self) -> bool:
        return self.options.trust_counts(alpha for _, alpha in self.arms.values())

    @cached_property
    def readable(self) -> list[int]:
        own = enumerate(self.passages)
        return [position for position, one in own if one.relevant and one.text.strip() and not one.is_overruled]

    @cached_property
    def trusted(self) -> list[int]:
        return most_trusted(self.passages, self.readable)

    @cached_property
    def parsed(self) -> ParsedQuestion:
        believed = (one.fields for one in self.passages if one.relevant and speaks_for_itself(one))
        return ParsedQuestion(self.question, self.earlier, believed)


def as_passages(passages: Passages) -> list[Passage]:
    given = [passages] if isinstance(passages, str | Passage) else list(passages)
    if len(given) > MAX_PASSAGES:
        raise InvalidInputError(f"There are {len(given):,} passages. Give the {MAX_PASSAGES} most relevant at most.")
    return [passage if isinstance(passage, Passage) else Passage(passage) for passage in given]


def check_question(question: str) -> str:
    if not isinstance(question, str) or not question.strip():
        raise InvalidInputError("The question is empty. Type a question.")
    return well_formed(question.strip())


def check_decline(sentence: str) -> str:
    if not isinstance(sentence, str) or not 0 < len(sentence.strip()) <= MAX_DECLINE_LENGTH:
        raise InvalidInputError(f"The sentence that declines must be text of 1 to {MAX_DECLINE_LENGTH:,} characters.")
    return well_formed(sentence.strip())


def check_min_support(support: float) -> float:
    if isinstance(support, bool) or not isinstance(support, int | float) or not 0 <= support <= 1:
        raise InvalidInputError(f"The least support is {support!r}. Give a number from 0 to 1.")
    return support


def well_formed(text: str) -> str:
    """Without the lone surrogates that a command line's stray bytes become, which no tokenizer or database takes."""
    return text.encode(errors="replace").decode()


def check_count(number: int, name: str) -> int:
    if isinstance(number, bool) or not isinstance(number, int) or number < 1:
        raise InvalidInputError(f"The {name} is {number!r}. Give a whole number from 1 up.")
    return number


def check_alpha_count(count: int) -> None:
    if not 1 <= count <= MAX_ALPHAS:
        raise InvalidInputError(f"There are {count} values of α. Give from 1 to {MAX_ALPHAS}.")


def _turns(history: Iterable[Any]) -> tuple[tuple[str, str], ...]:
    texts: list[str] = []
    for entry in history:
        if isinstance(entry, Mapping) and entry.get("role") == ("user", "assistant")[len(texts) % 2]:
            texts.append(entry.get("content", ""))
        elif isinstance(entry, tuple | list) and len(entry) == 2 and len(texts) % 2 == 0:
            texts += entry
        else:
            break
    else:
        if len(texts) % 2 == 0 and all(isinstance(text, str) for text in texts):
            return tuple(zip(map(well_formed, texts[::2]), map(well_formed, texts[1::2]), strict=True))
    raise InvalidInputError("The history must be (question, answer) pairs, or user and assistant messages in turn.")


def _stops(stops: Iterable[str]) -> tuple[str, ...]:
    listed = (stops,) if isinstance(stops, str) else tuple(stops)
    if len(listed) > MAX_STOPS or not all(isinstance(one, str) and len(one) <= MAX_STOP_LENGTH for one in listed):
        raise InvalidInputError(f"stop takes at most {MAX_STOPS} strings, of at most {MAX_STOP_LENGTH} characters.")
    return tuple(filter(None, listed))
