"""What answering asks of the checks. Passages are known by their positions among those that were given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from csks_core.verifying.findings import Citation, Claim
from csks_core.verifying.support import Signals
from csks_core.work import Work


@dataclass(frozen=True)
class Verdict:
    """An answer without its unsupported sentences. It has no text if the answer proper is one of them."""

    text: str = ""
    citations: tuple[Citation, ...] = ()
    support: float = 0.0
    dropped: int = 0
    signals: Signals | None = None  # that the support comes from

    def passes(self, min_support: float) -> bool:
        return bool(self.text) and self.support >= min_support


class Taken(NamedTuple):
    """The words of a passage that an answer gives as its own, and the log-odds that they answer the question."""

    text: str = ""
    odds: float = -math.inf


class Verifier(Protocol):
    """For one question and its passages."""

    def notes(self, answer: str, among: Sequence[int]) -> list[str]:
        """For the user, on any check of this answer or of the passages that could not be made."""

    def citations(self, answer: str, among: Sequence[int]) -> tuple[Citation, ...]:
        """At least one for each sentence that claims something."""

    def verdict(self, answer: str, among: Sequence[int], listed: Sequence[Claim] = ()) -> Verdict:
        """What of the answer these passages support. If any answers are `listed`, it may give no other.

        The text for an answer's first sentences is the start of that for the whole.
        """

    def taken(self, answer: str, among: Sequence[int]) -> Taken:
        """What its first claim takes from these passages, whatever else that claim says."""

    def most_support(self, position: int, among: Sequence[int]) -> float:
        """That any answer from this passage can have. Where it is too little, none need be written."""

    def disagreement(self, among: Sequence[int]) -> Work[tuple[Claim, ...]]:
        """The different answers that these passages give, or none if they agree."""

    def repeats(self, among: Sequence[int], places: int) -> Work[tuple[list[int], bool]]:
        """The first of these, as many as it takes to give each place another answer, and whether any repeat one."""

    def contradictions(self, among: Sequence[int], trusted: Sequence[int]) -> Work[list[Claim]]:
        """These passages' sentences that the trusted ones contradict, each after the `preferred` words that do."""
