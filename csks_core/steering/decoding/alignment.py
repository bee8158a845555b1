"""Steering across tokenizers. A candidate is a piece of text, and the proxies score it in their own tokens.

A piece may end inside one of the proxies' tokens, as " Sap" does in " Sapporo". So its probability is that of every way
in which their answer could start with it, and not only that of its own spelling.
"""

import codecs
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from csks_core.models.interface import Array, Tokens
from csks_core.models.language_model import TopLogprobs
from csks_core.models.local.sequences import LocalSequences
from csks_core.models.local.speculation import likely_draft
from csks_core.models.tokenization.tokenizer import Tokenizer
from csks_core.steering.decoding.top_k import ABSENT, log_probs_of, on_host, top
from csks_core.steering.rules import MEMORY_ALPHA, NOISE, PLAUSIBLE, LogProbs, View

_OFFERED = 20  # of the target's likeliest tokens, in each of its views
_POSSIBLE = math.log(0.01)  # A negative α may raise a token that is too rare for a positive one.
_PROPOSALS = 5
_LOOKAHEAD = 3  # tokens that P writes beyond a proposal's first, to fill one of the target's
_OVERLAP = 3  # of the proxies' last tokens, which one longer token might replace
_SETTLED = 6  # Tokens this far from an answer's end are seldom spelled anew, so earlier caches are released.


class Alignment:
    """The proxies' view of one request's answers, which are given as bytes."""

    def __init__(self, sequences: LocalSequences, view: View) -> None:
        self._tokenizer, self._sequences, self._view = sequences.tokenizer, sequences, view
        self._totals: dict[Tokens, Array] = {(): np.zeros(len(sequences.log_probs[view, ()]))}  # [adapters] each

    def scores(self, answer: bytes, longer: Sequence[bytes | None]) -> Array:
        """[adapters, texts]: the log-probability that the answer goes on to each text, or for None that it ends."""
        own, found = self._spell(answer), np.full((len(self._totals[()]), len(longer)), ABSENT)
        spelled = {n: own if text is None else self._spell(text) for n, text in enumerate(longer)}
        # A text that adds nothing, or is beyond their context, is left to the target.
        spelled = {n: one for n, one in spelled.items() if (longer[n] is None or one != own) and self._fits(one)}
        if spelled and self._fits(own):
            self._after([own[:-1], *(one if longer[n] is None else one[:-1] for n, one in spelled.items())])
            before, ends = self._starting_with(own), list(self._tokenizer.end_ids)
            for n, one in spelled.items():
                after = self._followed_by(own, ends) if longer[n] is None else self._starting_with(one)
                found[:, n] = np.clip(after - before, ABSENT, 0)
        return found

    def proposals(self, answer: bytes, offered: Collection[bytes]) -> list[bytes | None]:
        """The texts that P finds plausible next, or None for the end. Each is long enough to tell the offered apart."""
        own, found = self._spell(answer), []
        if not self._fits(own):
            return []
        for base, rest in [(own, b""), *self._boundaries(own)]:
            longer = self._tokenizer.starting_with(rest) if rest else np.arange(self._tokenizer.size)
            p = self._after([base])[0][0, longer] + self._total(base)[0]
            for index in np.flatnonzero(p >= p.max(initial=-math.inf) + PLAUSIBLE):
                token = int(longer[index])
                if (text := self._tokenizer.piece(token)[len(rest) :]) or token in self._tokenizer.end_ids:
                    found.append((p[index], (*base, token), text))
        found = sorted(found, reverse=True)[:_PROPOSALS]
        plausible = (one[1:] for one in found if one[0] >= found[0][0] + PLAUSIBLE)
        return [self._written_on(answer, tokens, text, offered) if text else None for tokens, text in plausible]

    def draft(self, answer: bytes, least: float) -> str:
        """How P would go on, while that is likely."""
        draft = likely_draft(
            lambda own: self._after([own])[0][0] if self._fits(own) else None, self._spell(answer), least
        )
        return self._tokenizer.spell(draft).decode(errors="ignore")

    def retain(self, answers: Iterable[bytes]) -> None:
        self._sequences.retain([(self._view, self._spell(answer)[:-_SETTLED]) for answer in answers])

    def _written_on(self, answer: bytes, tokens: Tokens, text: bytes, offered: Collection[bytes]) -> bytes:
        """P spells 1923 a digit at a time, and the target may have 192 and 194."""
        for _ in range(_LOOKAHEAD):
            undecided = any(piece != text and piece.startswith(text) for piece in offered)
            if not ((undecided or _whole(answer + text)[1]) and self._fits(tokens)):
                break
            tokens += (int(self._after([tokens])[0][0].argmax()),)
            if not (piece := self._tokenizer.piece(tokens[-1])):
                break
            text += piece
        return text

    def _spell(self, text: bytes) -> Tokens:
        """A target may open with a space or a line break, which the proxies never do."""
        whole, rest = _whole(text.lstrip())
        return (*self._tokenizer.encode_text(whole), *self._tokenizer.encode_bytes(rest))

    def _fits(self, tokens: Tokens) -> bool:
        return len(tokens) < self._sequences.room(self._view)

    def _boundaries(self, tokens: Tokens) -> list[tuple[Tokens, bytes]]:
        """The last few places between tokens, each with the bytes that follow it."""
        places = range(max(len(tokens) - _OVERLAP, 0), len(tokens))
        return [(tokens[:place], self._tokenizer.spell(tokens[place:])) for place in places]

    def _starting_with(self, tokens: Tokens) -> Array:
        """The log-probability that the answer starts with these tokens' text, however its end is spelled."""
        ways = [self._followed_by(base, self._tokenizer.starting_with(rest)) for base, rest in self._boundaries(tokens)]
        return np.logaddexp.reduce(ways) if ways else self._totals[()]

    def _followed_by(self, tokens: Tokens, any_of: Any) -> Array:
        if not len(any_of):
            return self._totals[()] - math.inf
        log_probs = self._after([tokens])[0][:, any_of]
        highest = log_probs.max(axis=1)
        return self._total(tokens) + highest + np.log(np.exp(log_probs - highest[:, None]).sum(axis=1))

    def _total(self, tokens: Tokens) -> Array:
        known = next(size for size in range(len(tokens), -1, -1) if tokens[:size] in self._totals)
        for size in range(known, len(tokens)):
            step = self._after([tokens[:size]])[0][:, tokens[size]]
            self._totals[tokens[: size + 1]] = self._totals[tokens[:size]] + step
        return self._totals[tokens]

    def _after(self, sequences: Sequence[Tokens]) -> list[Array]:
        return list(map(on_host, self._sequences.compute([(self._view, tokens) for tokens in sequences])))


def candidates(
    told: Mapping[View, Array | TopLogprobs],
    proxies: Mapping[View, Alignment],
    tokenizer: Tokenizer,
    answer: Tokens,
    alpha: float,
    reach: float,
    choices: Tokens = (),
) -> tuple[list[int], LogProbs]:
    """The target's tokens that may come next, and every view's log-probabilities for just those.

    They are any choices, and at α < 0 its possible tokens with or without the passages. Otherwise they are its tokens
    within the rule's reach, and those that fit P's proposals.
    """
    text, tops = tokenizer.spell(answer), [top(own, _OFFERED) for view, own in told.items() if view is not View.REREAD]
    least = reach if alpha > 0 else _POSSIBLE
    found = {token for own in tops for token, one in own.items() if one >= max(own.values()) + least} | {*choices}
    if alpha >= 0:
        pieces = {token: tokenizer.piece(token) for own in tops for token in own}
        offered = {piece if text.strip() else piece.lstrip(): token for token, piece in pieces.items()}
        ends = [token for token in pieces if token in tokenizer.end_ids] or sorted(tokenizer.end_ids)
        for proposal in proxies[View.PROXIES].proposals(text, offered) if View.PROXIES in proxies else ():
            found.update(ends[:1] if proposal is None else _fitting(proposal, offered, tokenizer))
    tokens = sorted(found or tokenizer.end_ids)
    longer = [None if token in tokenizer.end_ids else tokenizer.spell((*answer, token)) for token in tokens]
    views = {view: log_probs_of(own, tokens) for view, own in told.items()}
    for view, own in proxies.items():  # One candidate needs no proxy.
        views[view] = own.scores(text, longer) if len(tokens) > 1 else np.zeros((2, 1), np.float32)
    if alpha < 0 and not choices and View.MEMORY in views and View.PROXIES in views:
        kept = np.flatnonzero(_within_reach(LogProbs(views), alpha))
        tokens, views = [tokens[index] for index in kept], {view: own[:, kept] for view, own in views.items()}
    return tokens, LogProbs(views)


def _within_reach(e: LogProbs, alpha: float) -> Array:
    """Whether the target's memory or a proxy would write each. The dial has no hold on a token that none of them would.

    Such tokens are how a capable target goes on from its answer to discuss the passage. Near α = 0 all are kept.
    """
    slack = max(1, MEMORY_ALPHA / alpha)
    return (e.u >= e.u.max() + slack * PLAUSIBLE) | (np.maximum(e.p, e.n) >= slack * math.log(NOISE))


def _fitting(proposal: bytes, offered: Mapping[bytes, int], tokenizer: Tokenizer) -> list[int]:
    """The longest offered token that the proposal starts with, and the one that the target would spell it with."""
    fitting = [piece for piece in offered if proposal.startswith(piece) and (piece.strip() or piece == proposal)]
    longest = max(filter(None, fitting), key=len, default=b"")
    found = [offered[longest]] if longest else []
    return found if longest == proposal else [*found, *tokenizer.encode_within(_whole(proposal, "ignore")[0])[:1]]


def _whole(text: bytes, errors: str = "replace") -> tuple[str, bytes]:
    """Its whole characters, and the first bytes of one that is not."""
    whole, used = codecs.utf_8_decode(text, errors, False)
    return whole, text[used:]
