"""The plan of an answer: which passages are read, which spans of them, at which α, and why."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from csks_core.answering import precedence
from csks_core.answering.answers import PassageUse
from csks_core.answering.compression import Compressor, Spans, joined
from csks_core.answering.copies import copies
from csks_core.answering.coverage import evenly
from csks_core.answering.request import DEFAULT_ANSWER_TOKENS, Key, Request
from csks_core.answering.trust import Choice, TrustCurve, choose_alpha, for_grounding, most_trusted
from csks_core.errors import PromptTooLongError
from csks_core.passages import Passage
from csks_core.steering.decoding.constraint import Constraint
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.steering.prompts import MOST_CHARACTERS, Prompt, Turn, fit
from csks_core.verifying.verifier import Verdict

MAX_TURNS = 200
COPY = "another passage says the same"
_NO_THINKING = "This target has no way of thinking that CSKS knows, so it answered directly."


@dataclass(frozen=True)
class Plan:
    among: tuple[int, ...]  # the positions of the passages that it could choose from
    reasons: Mapping[int, str]  # why some of those are set aside
    uses: tuple[PassageUse, ...]  # of each passage that was given
    read: tuple[Spans | None, ...]  # of each, where it is cut
    choices: Mapping[Key, Choice]  # α, and why
    notes: tuple[str, ...]  # on what was left out
    prompt: Prompt
    rendered: str  # the prompt, as the target reads it
    prompt_tokens: int
    room: int  # for the prompt with its thoughts
    thinking_tokens: int
    answer_tokens: int
    foregone: Verdict | None = None  # Where the passages alone settle a grounded answer, none is written.

    @property
    def eligible(self) -> list[int]:
        return [position for position in self.among if position not in self.reasons]

    def positions(self, use: PassageUse) -> list[int]:
        return [position for position, own in enumerate(self.uses) if own == use]


class Planner:
    """For one request. One that the target cannot take is refused here, before any model runs."""

    def __init__(self, runner: ModelRunner, request: Request, compressor: Compressor | None = None) -> None:
        options, window = request.options, runner.models.context_tokens
        self._runner, self._request, self._compressor = runner, request, compressor if options.compress else None
        # A longer answer than this gets only the room that the prompt leaves.
        self._answer_tokens = min(options.max_new_tokens or DEFAULT_ANSWER_TOKENS, window // 2)
        if options.json_schema is not None:
            Constraint(options.json_schema, runner.target)  # It refuses a schema that cannot be used.
        continues = runner.target.capabilities.continues
        self._thinking = options.thinking and (runner.target.template.thinks or not continues)
        self._room = runner.room(self._answer_tokens, [request.rule(key, 1) for key in request.arms])
        self._thinking_tokens = min(options.max_thinking_tokens, self._room // 2) if self._thinking and continues else 0
        self._budget = self._room - self._thinking_tokens
        self._longest = MOST_CHARACTERS * max(self._budget, 1)
        if (length := len(request.question) + len(options.system)) > self._longest:
            raise PromptTooLongError(
                f"The question and system prompt have {length:,} characters, and only {max(self._budget, 0):,} tokens "
                "fit beside the answer. Shorten them, lower the answer length, or raise the context_tokens setting."
            )
        first, *later = precedence.rounds(request)
        self.first = self.plan(first)
        aside = [position for position in self.first.positions("set aside") if position not in first]
        aside = [position for position in aside if position in request.readable]
        # The passages that the first plan sets aside, and that are still worth checking or falling back on.
        self.reserve = precedence.best_few(request.passages, [*later, aside])
        self.later = [own for group in later if (own := [position for position in group if position in self.reserve])]

    def fallbacks(self) -> Iterator[Plan]:
        for group in self.later:
            with suppress(PromptTooLongError):
                yield self.plan(group)

    def plan(self, among: Collection[int], aside: Mapping[int, str] = {}, needed: Collection[int] = ()) -> Plan:
        """With the first k of these passages that are not set `aside`, as far as they fit. The `needed` go first."""
        request, longest = self._request, self._longest
        options, passages = request.options, request.passages
        left_in = (position for position in sorted(among) if position not in aside)
        reasons = dict.fromkeys(copies(passages, left_in, request.question), COPY) | dict(aside)
        eligible = [position for position in sorted(among) if position not in reasons]
        offered = self._offered(eligible, needed)
        cut = [_within(passages[position], longest) for position in offered]
        compressor = None if any(one.via in ("document", "table") for one in cut) else self._compressor
        spans = compressor(request.question, request.earlier, cut) if compressor else [None] * len(cut)
        texts = [joined(passage.text, own) for passage, own in zip(cut, spans, strict=True)]
        history = tuple(Turn(asked[:longest], answer[:longest]) for asked, answer in request.answered[-MAX_TURNS:])
        whole = Prompt(request.put + request.instruction, tuple(texts), history, options.system, self._thinking)
        prompt = fit(whole, self._budget, self._runner.count)

        uses = [_unread(one, position in eligible, position in offered) for position, one in enumerate(passages)]
        read: list[Spans | None] = [None] * len(passages)
        left = list(prompt.passages)
        for position, text, own in zip(offered, texts, spans, strict=True):
            if left[:1] == [text]:
                uses[position], read[position] = "used", own
                del left[0]
        used = [passage for passage, use in zip(passages, uses, strict=True) if use == "used"]
        whys = (reasons.get(one) or self._outranked(one, among) for one, use in enumerate(uses) if use == "set aside")
        prompt_tokens = self._runner.count(prompt)
        spare = 0 if self._thinking_tokens else self._budget - prompt_tokens
        return Plan(
            among=tuple(sorted(among)),
            reasons=reasons,
            uses=tuple(uses),
            read=tuple(read),
            choices=self._choices(used),
            notes=tuple(self._notes(Counter(whys), len(offered) - len(used), prompt)),
            prompt=prompt,
            rendered=self._runner.target.render(prompt.chat()),
            prompt_tokens=prompt_tokens,
            room=self._room,
            thinking_tokens=self._thinking_tokens,
            answer_tokens=min(options.max_new_tokens or self._answer_tokens, self._answer_tokens + spare),
        )

    def _offered(self, eligible: list[int], needed: Collection[int]) -> list[int]:
        """The most trusted have half of the places if they want them. α comes from the very best, so that is read."""
        passages, k = self._request.passages, self._request.options.k
        if all(passages[position].via == "document" for position in eligible):
            return self._spread(eligible)
        if self._request.weighs_trust:
            best = max(eligible, key=lambda position: passages[position].trust)
            needed = [best, *needed, *most_trusted(passages, eligible)[: k // 2]]
        return sorted([*dict.fromkeys([*needed, *eligible])][:k])

    def _spread(self, whole: list[int]) -> list[int]:
        """As many of a document's passages as fit, from its start to its end."""
        request = self._request

        def too_long(count: int) -> bool:
            texts = tuple(request.passages[position].text for position in evenly(whole, count))
            history = tuple(Turn(*turn) for turn in request.answered[-1:])
            return self._runner.count(Prompt(request.put, texts, history, request.options.system)) > self._budget

        return evenly(whole, max(bisect_left(range(1, len(whole) + 1), True, key=too_long), 1)) if whole else []

    def _outranked(self, position: int, among: Collection[int]) -> str:
        request, own = self._request, self._request.passages[position]
        if own.is_overruled:
            return "an admin has overruled it"
        leading = most_trusted(request.passages, [position, *among])
        if request.weighs_trust and position not in leading:
            return "more trusted passages come first"
        best = max((request.passages[other].trust for other in among), default=1)
        if request.weighs_trust and own.trust > best and not (own.fields and request.parsed.named.matches):
            return "only less trusted passages have an answer"
        return "an answer goes by a named version or period, and by what is newer"

    def _choices(self, used: Sequence[Passage]) -> dict[Key, Choice]:
        options, choices = self._request.options, {}
        for key, (_, alpha) in self._request.arms.items():
            choice = choose_alpha(alpha, used, options.curve or TrustCurve(), options.calibrated)
            choices[key] = for_grounding(choice, alpha, used) if options.grounded else choice
        return choices

    def _notes(self, aside: Counter[str], dropped: int, prompt: Prompt) -> Iterator[str]:
        options = self._request.options
        for why, number in aside.items():
            yield f"{_were(number, 'passage')} set aside: {why}."
        for number, noun in ((dropped, "passage"), (len(self._request.answered) - len(prompt.history), "earlier turn")):
            if number:
                yield f"{_were(number, noun)} dropped to fit the prompt into {self._budget:,} tokens."
        if options.thinking and not self._thinking:
            yield _NO_THINKING


def _within(passage: Passage, characters: int) -> Passage:
    """What is cut here could not have fitted."""
    return replace(passage, text=passage.text[:characters]) if len(passage.text) > characters else passage


def _unread(passage: Passage, eligible: bool, offered: bool) -> PassageUse:
    """Why it is not in the prompt, if it is not."""
    if not passage.relevant:
        return "not relevant"
    if offered or not passage.text.strip():
        return "dropped"
    return "beyond k" if eligible else "set aside"


def _were(number: int, noun: str) -> str:
    return f"1 {noun} was" if number == 1 else f"{number} {noun}s were"
