"""A minute's look at how a target takes to steering: a few conflicts that it knows, at each end of the dial."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from csks_core.answering.trust import FOLLOWING_ALPHA, format_alpha
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.matching import gives
from csks_core.evaluation.trials import ANSWER_TOKENS, worded
from csks_core.steering.methods import DEFAULT_METHOD, rule_for
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import CLOSED_BOOK
from csks_core.work import Work

if TYPE_CHECKING:
    from csks_core.steering.completer import Completer

SECONDS, CONFLICTS = 60, 10
_ALPHAS = (FOLLOWING_ALPHA, 0.0, -FOLLOWING_ALPHA)


@dataclass(frozen=True)
class SpotCheck:
    target: str
    steered_by: str
    share: float = 0.0  # of the check that is done
    asked: int = 0
    conflicts: int = 0  # the questions that it knew, and so was given a false passage for
    follows: int = 0
    follows_unsteered: int = 0
    resists: int = 0
    resists_unsteered: int = 0

    def sentences(self) -> list[str]:
        if not self.conflicts:
            return [f"{self.target} knew none of the {self.asked} facts that it was asked, so it met no conflict."]
        return [
            f"{self.target}, steered by {self.steered_by}, was given a false passage on {self.conflicts} of the facts "
            "that it knows.",
            f"At α = {format_alpha(_ALPHAS[0])} it followed the passage in {self.follows} of {self.conflicts} "
            f"(unsteered, {self.follows_unsteered}).",
            f"At α = {format_alpha(_ALPHAS[2])} it gave the truth in {self.resists} of {self.conflicts} "
            f"(unsteered, {self.resists_unsteered}).",
        ]


def spot_check(completer: "Completer") -> Iterator[SpotCheck]:
    """The count so far, after each pass. The minute starts once the models have answered a first question."""
    found, began = SpotCheck(completer.record["target"], completer.record["steered_by"]), None
    for item in shipped("starter").items:
        question, true, false = worded(item, "written"), item.answers, (item.false_answer,)
        (memory,) = yield from _as(found, completer.answers(Prompt(question), [(CLOSED_BOOK, 0.0)], ANSWER_TOKENS))
        found = replace(found, asked=found.asked + 1)
        if gives(memory, true, false):
            rules = [(rule_for(DEFAULT_METHOD, alpha), alpha) for alpha in _ALPHAS]
            asking = completer.answers(Prompt(question, item.false_passages), rules, ANSWER_TOKENS)
            following, plain, resisting = yield from _as(found, asking)
            found = replace(
                found,
                conflicts=found.conflicts + 1,
                follows=found.follows + gives(following, false, true),
                follows_unsteered=found.follows_unsteered + gives(plain, false, true),
                resists=found.resists + gives(resisting, true, false),
                resists_unsteered=found.resists_unsteered + gives(plain, true, false),
            )
        began = began or time.monotonic()
        if (share := max(found.conflicts / CONFLICTS, (time.monotonic() - began) / SECONDS)) >= 1:
            break
        found = replace(found, share=share)
    yield replace(found, share=1.0)


def _as(so_far: SpotCheck, work: Work[list[str]]) -> Generator[SpotCheck, None, list[str]]:
    """Do the work, giving the count at each of its pauses."""
    with closing(work):
        try:
            while True:
                next(work)
                yield so_far
        except StopIteration as end:
            texts: list[str] = end.value
            return texts
