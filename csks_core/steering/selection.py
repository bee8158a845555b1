"""Selects the passages that go into a prompt: those that are trusted enough, among the first k, and fit."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from csks_core.errors import PromptTooLongError
from csks_core.steering.answers import PassageUse
from csks_core.steering.compression import Spans, joined
from csks_core.steering.prompts import Prompt, Turn, fit
from csks_core.steering.trust import TRUST_GAP, Passage, trusted_enough

MAX_TURNS = 200
_OUTRANKED = "a grounded answer goes by a named version or period, by trust, and by what is newer or closer"
_CHARACTERS_PER_TOKEN = 20  # above any real text, so that a huge one is refused without being tokenised


@dataclass(frozen=True)
class Selection:
    """What the models will read."""

    prompt: Prompt
    passages: tuple[Passage, ...]  # those in the prompt
    uses: tuple[PassageUse, ...]  # of those given
    notes: tuple[str, ...]
    read: tuple[Spans | None, ...]  # of each of those given that was cut


def select(
    count: Callable[[Prompt], int],
    bare: Prompt,
    passages: Sequence[Passage],
    weigh_trust: bool,
    k: int,
    budget: int,
    among: Collection[int] | None = None,
    compress: Callable[[list[str]], list[Spans | None]] | None = None,
) -> Selection:
    """Put the passages that are trusted enough, and fit, into a prompt that has none yet.

    Where `among` gives positions, it is the others that are set aside, whatever their trust.
    """
    longest = _CHARACTERS_PER_TOKEN * max(budget, 1)
    if len(bare.question) + len(bare.system) > longest:
        raise PromptTooLongError(
            f"The question and system prompt have {len(bare.question) + len(bare.system):,} characters, and only "
            f"{max(budget, 0):,} tokens fit beside the answer. Shorten them, lower the answer length, or raise the "
            "context_tokens setting."
        )
    uses: list[PassageUse] = ["dropped"] * len(passages)
    written = [index for index, passage in enumerate(passages) if passage.text.strip()]
    trusted = trusted_enough(passages[index].trust * weigh_trust for index in written)
    for index, enough in zip(written, trusted, strict=True):
        uses[index] = "dropped" if (enough if among is None else index in among) else "set aside"
    eligible = [index for index in written if uses[index] != "set aside"]
    offered = eligible[:k]
    if weigh_trust and eligible and (best := max(eligible, key=lambda i: passages[i].trust)) not in offered:
        offered[-1] = best  # α comes from this passage, so the models must read it
    for index in set(eligible) - set(offered):
        uses[index] = "beyond k"

    texts = [passages[index].text[:longest] for index in offered]  # what is cut here could not have fitted
    spans = dict(zip(offered, compress(texts), strict=True)) if compress else {}
    texts = [joined(text, spans.get(index)) for index, text in zip(offered, texts, strict=True)]
    history = tuple(Turn(q[:longest], a[:longest]) for q, a in bare.history[-MAX_TURNS:])
    prompt = fit(replace(bare, passages=tuple(texts), history=history), budget, count)
    left = list(prompt.passages)
    for index, text in zip(offered, texts, strict=True):
        if left[:1] == [text]:
            uses[index] = "used"
            del left[0]

    notes = []
    if aside := uses.count("set aside"):
        why = f"over {TRUST_GAP} below the most trusted one" if among is None else _OUTRANKED
        notes.append(f"{_were(aside, 'passage')} set aside: {why}.")
    if dropped := len(offered) - len(prompt.passages):
        notes.append(f"{_were(dropped, 'passage')} dropped to fit the prompt into {budget:,} tokens.")
    if forgotten := len(bare.history) - len(prompt.history):
        notes.append(f"{_were(forgotten, 'earlier turn')} dropped to fit the prompt into {budget:,} tokens.")
    used = tuple(passage for passage, use in zip(passages, uses, strict=True) if use == "used")
    read = tuple(spans.get(index) if use == "used" else None for index, use in enumerate(uses))
    return Selection(prompt, used, tuple(uses), tuple(notes), read)


def _were(number: int, noun: str) -> str:
    return f"1 {noun} was" if number == 1 else f"{number} {noun}s were"
