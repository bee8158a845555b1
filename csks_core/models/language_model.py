"""A loaded model, as the decoding loop sees it. The target is one, and the proxy pair is another."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from csks_core.models.interface import Tokens
from csks_core.models.tokenization.chat_template import Chat, ChatTemplate
from csks_core.models.tokenization.tokenizer import Tokenizer

# A sequence is known by the caller's name for its prompt, and by the tokens that follow that prompt.
SequenceId: TypeAlias = tuple[Any, Tokens]
Options: TypeAlias = tuple[tuple[str, float], ...]  # of a request, under OpenAI's names


class Capabilities(NamedTuple):
    top_k: int | None = None  # It tells only so many log-probabilities, and not all of its logits.
    continues: bool = True  # It can go on from part of an answer.
    crops: bool = True  # Its cache can be cut back to a prefix.
    batches: bool = True  # It runs several sequences at once, without one evicting another's cache.


class TopLogprobs(NamedTuple):
    likeliest: Mapping[int, float]  # by token
    floor: float  # the k-th log-probability, which no other token exceeds


class WholeAnswer(NamedTuple):
    tokens: Tokens
    log_probs: tuple[float, ...]
    finish_reason: Literal["stop", "length"]
    thoughts: str


class Sequences(Protocol):
    """One request's sequences on one model. Those with the same tokens are one, however many answers need it."""

    # Of the token after each sequence: [adapters, vocabulary], or the `TopLogprobs` of a model with a top k.
    log_probs: dict[SequenceId, Any]

    def prefill(self, names: Collection[Any] = ()) -> Iterator[float]:
        """Read these prompts, or else all, yielding after each pass the share that is done."""

    def step(
        self,
        wanted: Mapping[SequenceId, int],
        drafts: Mapping[SequenceId, Callable[[], Tokens]],
        waiting: Collection[SequenceId] = (),
    ) -> None:
        """One pass toward these, each with the most tokens that could follow it.

        Those that are `waiting` will be wanted later, and others may be forgotten. A model that speculates calls a
        sequence's draft, if it is given one.
        """

    def close(self) -> None: ...


@dataclass(eq=False)
class LanguageModel:
    name: str
    revision: str
    precision: str
    tokenizer: Tokenizer
    template: ChatTemplate
    context_tokens: int
    capabilities: Capabilities

    def render(self, chat: Chat) -> str:
        return "".join(self.template.parts(chat))

    def encode(self, chat: Chat) -> Tokens:
        return tuple(self.tokenizer.encode(self.template.parts(chat)))

    def open(self, chats: Mapping[Any, Chat], request: Hashable) -> Sequences:
        """`request` is the same for all of the models that one caller runs in turn."""
        raise NotImplementedError

    def answer(self, chat: Chat, tokens: int, sampling: Options) -> WholeAnswer:
        """For one that cannot go on from part of an answer."""
        raise NotImplementedError

    def load(self) -> None:
        """Have its weights ready. Otherwise they are loaded when it is first read."""

    def forget(self) -> None:
        """Drop its cached prefixes."""


def continues_any(sequence: SequenceId, others: Collection[SequenceId]) -> bool:
    """Whether it is one of the others, or goes on from one."""
    return any(sequence[0] == prompt and sequence[1][: len(tokens)] == tokens for prompt, tokens in others)
