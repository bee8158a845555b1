"""A question with its options, checked, and the prompt that it comes to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

from csks_core.errors import InvalidInputError, PromptTooLongError
from csks_core.models.interface import Neurons
from csks_core.steering.answers import PassageUse
from csks_core.steering.prompts import Prompt, PromptEncoder, Turn
from csks_core.steering.trust import TRUST_GAP, Calibrated, Passage, TrustCurve, trusted_enough

Passages: TypeAlias = str | Iterable[str | Passage]
History: TypeAlias = Iterable[tuple[str, str] | Mapping[str, str]]

DEFAULT_ANSWER_TOKENS = 256
DEFAULT_K = 4  # of the passages that a search finds
MAX_ALPHAS = 41
MAX_PASSAGES = 200
MAX_TURNS = 200
_CHARACTERS_PER_TOKEN = 20  # above any real text, so that a huge one is refused without being tokenised


class Options(TypedDict, total=False):
    method: str  # a name in `METHODS`
    neurons: Neurons  # for `ircan`
    max_new_tokens: int
    history: History  # (question, answer) pairs, or chat messages with `role` and `content`
    system: str
    temperature: float
    top_p: float
    seed: int | None
    curve: TrustCurve  # for α = `auto` and `source`
    calibrated: Calibrated | None  # for α = `calibrated`
    k: int  # the most passages to use
    stop: str | Iterable[str]  # An answer ends before the first of these.


@dataclass(frozen=True)
class Reading:
    """What the models will read."""

    prompt: Prompt
    passages: tuple[Passage, ...]  # those in the prompt
    uses: tuple[PassageUse, ...]  # of those given
    notes: tuple[str, ...]


def as_passages(passages: Passages) -> list[Passage]:
    given = [passages] if isinstance(passages, str | Passage) else list(passages)
    if len(given) > MAX_PASSAGES:
        raise InvalidInputError(f"There are {len(given):,} passages. Give the {MAX_PASSAGES} most relevant at most.")
    return [passage if isinstance(passage, Passage) else Passage(passage) for passage in given]


def as_turns(history: History) -> tuple[Turn, ...]:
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
            return tuple(map(Turn, texts[::2], texts[1::2]))
    raise InvalidInputError("The history must be (question, answer) pairs, or user and assistant messages in turn.")


def check_question(question: str) -> str:
    if not isinstance(question, str) or not question.strip():
        raise InvalidInputError("The question is empty. Type a question.")
    return well_formed(question.strip())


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


def prepare(
    encoder: PromptEncoder, bare: Prompt, passages: Sequence[Passage], weigh_trust: bool, k: int, budget: int
) -> Reading:
    """Put the passages that are trusted enough, and fit, into a prompt that has none yet."""
    longest = _CHARACTERS_PER_TOKEN * max(budget, 1)
    if len(bare.question) + len(bare.system) > longest:
        raise PromptTooLongError(
            f"The question and system prompt have {len(bare.question) + len(bare.system):,} characters, and only "
            f"{max(budget, 0):,} tokens fit beside the answer. Shorten them, lower the answer length, or raise the "
            "context_tokens setting."
        )
    uses: list[PassageUse] = ["dropped"] * len(passages)
    written = [index for index, passage in enumerate(passages) if passage.text.strip()]
    if weigh_trust:
        for index, enough in zip(written, trusted_enough(passages[i].trust for i in written), strict=True):
            uses[index] = "dropped" if enough else "set aside"
    eligible = [index for index in written if uses[index] != "set aside"]
    offered = eligible[:k]
    if weigh_trust and eligible and (best := max(eligible, key=lambda i: passages[i].trust)) not in offered:
        offered[-1] = best  # α comes from this passage, so the models must read it
    for index in set(eligible) - set(offered):
        uses[index] = "beyond k"

    texts = [passages[index].text[:longest] for index in offered]  # what is cut here could not have fitted
    history = tuple(Turn(q[:longest], a[:longest]) for q, a in bare.history[-MAX_TURNS:])
    prompt = encoder.fit(Prompt(bare.question, tuple(texts), history, bare.system), budget)
    left = list(prompt.passages)
    for index, text in zip(offered, texts, strict=True):
        if left[:1] == [text]:
            uses[index] = "used"
            del left[0]

    notes = []
    if aside := uses.count("set aside"):
        notes.append(f"{_count(aside, 'passage')} set aside: over {TRUST_GAP} below the most trusted one.")
    if dropped := len(offered) - len(prompt.passages):
        notes.append(f"{_count(dropped, 'passage')} dropped to fit the prompt into {budget:,} tokens.")
    if forgotten := len(bare.history) - len(prompt.history):
        notes.append(f"{_count(forgotten, 'earlier turn')} dropped to fit the prompt into {budget:,} tokens.")
    used = tuple(passage for passage, use in zip(passages, uses, strict=True) if use == "used")
    return Reading(prompt, used, tuple(uses), tuple(notes))


def _count(number: int, noun: str) -> str:
    return f"1 {noun} was" if number == 1 else f"{number} {noun}s were"
