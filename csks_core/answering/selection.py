"""The stage that settles between passages, before an answer is written: by what they claim, and by their trust."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from csks_core.answering import memory
from csks_core.answering.planning import COPY, Plan, Planner
from csks_core.answering.request import Request
from csks_core.answering.trust import FOLLOWING_ALPHA, most_trusted
from csks_core.errors import PromptTooLongError
from csks_core.steering.decoding.runner import ModelRunner
from csks_core.verifying.disagreement import agree, leading_claims, side_by_side
from csks_core.verifying.findings import Claim
from csks_core.verifying.verifier import Verdict, Verifier
from csks_core.work import Work

_ANSWERED = -2.0  # log-odds, from which the more trusted passages have the say
_LOST = "a passage that outranks it says otherwise"


class Selection:
    def __init__(self, runner: ModelRunner, request: Request, planner: Planner, verifier: Verifier) -> None:
        self._runner, self._request, self._planner, self._verifier = runner, request, planner, verifier
        self._compared = [*planner.first.positions("used"), *planner.reserve]
        self._claims: tuple[Claim, ...] | None = None
        self._overruled: tuple[Claim, ...] = ()
        self._has_say = False  # The trusted passages answer, so no less trusted one may.

    def first(self) -> Work[Plan]:
        """The most trusted passages' plan, unless less trusted ones answer and they do not."""
        plan = yield from self.screened(self._planner.first)
        lost = [one for one in self._planner.first.positions("used") if plan.reasons.get(one) == _LOST]
        for rival in self._rivals(plan, [lost if self._request.parsed.narrow else [], *self._planner.later]):
            if (ours := (yield from self._odds(plan))) >= _ANSWERED:
                self._has_say = True
                break
            if (yield from self._odds(rival)) > ours:
                self._compared, self._claims = [one for one in self._compared if one not in plan.eligible], None
                plan = yield from self.screened(rival)
        return plan

    def fallbacks(self) -> Iterator[Work[Plan]]:
        """For a grounded answer that was declined."""
        outranked = [one.among for one in self._rivals(self._planner.first, self._planner.later) if self._has_say]
        return (self.screened(plan) for plan in self._planner.fallbacks() if plan.among not in outranked)

    def screened(self, plan: Plan) -> Work[Plan]:
        """Without the passages whose claim has lost to another's, and with one passage for each claim that is left."""
        plan = yield from self._without_overruled(plan)
        passages, options, asked = self._request.passages, self._request.options, self._request.parsed
        read, repeats = yield from self._verifier.repeats(plan.eligible, options.k)
        if unread := [position for position in read if position not in self._compared]:
            self._compared, self._claims = [*self._compared, *unread], None
        unequal = self._request.weighs_trust and len({passages[one].trust for one in plan.positions("used")}) > 1
        if not (options.grounded or repeats or unequal):  # The passages are compared once the answer is out.
            return plan
        claims = [claim for claim in (yield from self.claims()) if claim.passage in plan.eligible]
        leading, kept, reasons = leading_claims(claims, asked), list[Claim](), dict(plan.reasons)
        for claim in claims:
            beaten = options.grounded or (unequal and claim.trust < leading[0].trust)
            if beaten and not any(agree(claim.answer, won.answer, asked) for won in leading):
                reasons[claim.passage or 0] = _LOST
            elif any(agree(claim.answer, other.answer, asked) for other in kept):
                reasons[claim.passage or 0] = COPY
            else:
                kept.append(claim)
        voices = {claim.passage or 0 for claim in kept}
        if reasons == plan.reasons and voices <= {*plan.positions("used")}:
            return plan
        return self._planner.plan(plan.among, reasons, voices)

    def concluded(self, plan: Plan) -> Work[Plan]:
        """No grounded answer need be written where the documents disagree and nothing decides, or none could pass."""
        if not self._request.options.grounded:
            return plan
        claims = [claim for claim in (yield from self.claims()) if claim.passage in plan.eligible]
        if len(leading := leading_claims(claims, self._request.parsed)) > 1:
            supports = (self._verifier.most_support(one.passage or 0, plan.among) for one in leading)
            return replace(plan, foregone=Verdict(*side_by_side(leading), max(supports)))
        used, most = plan.positions("used"), 0.0
        for position in used:
            if (most := max(most, self._verifier.most_support(position, used))) >= self._request.options.min_support:
                return plan
            yield None
        return replace(plan, foregone=Verdict(support=most))

    @property
    def listed(self) -> tuple[Claim, ...]:
        """The claims, as far as they are known by now."""
        return self._claims or ()

    def claims(self) -> Work[tuple[Claim, ...]]:
        """The passages' different answers. Those that were found to lack one have no say."""
        if self._claims is None:
            self._claims = yield from self._verifier.disagreement(sorted({*self._compared}))
        return self._claims

    def disagreement(self) -> Work[tuple[Claim, ...]]:
        return (yield from self.claims()) or self._overruled

    def _without_overruled(self, plan: Plan) -> Work[Plan]:
        """Where passages of very different trust are read together, the more trusted have a veto."""
        checked = set[int]()
        while self._request.weighs_trust:
            used = plan.positions("used")
            trusted = most_trusted(self._request.passages, used)
            if not (others := [position for position in used if position not in (*trusted, *checked)]):
                break
            checked.update(others)
            if found := (yield from self._verifier.contradictions(others, trusted)):
                self._overruled += tuple(claim for claim in found if claim not in self._overruled)
                lost = {claim.passage or 0: _LOST for claim in found if not claim.preferred}
                plan = self._planner.plan(plan.among, {**plan.reasons, **lost})
        return plan

    def _rivals(self, plan: Plan, groups: Sequence[Collection[int]]) -> Iterator[Plan]:
        passages = self._request.passages
        best = max((passages[position].trust for position in plan.positions("used")), default=0)
        for group in groups if self._request.weighs_trust else ():
            if group and all(passages[position].trust < best for position in group):
                with suppress(PromptTooLongError):
                    yield self._planner.plan(group)

    def _odds(self, plan: Plan) -> Work[float]:
        """That these passages answer. Where they do not, the target makes an answer up, or takes a poor one."""
        key, choice = next(iter(plan.choices.items()))
        prompt, alpha = replace(plan.prompt, thinking=False), choice.alpha if choice.alpha > 0 else FOLLOWING_ALPHA
        opening = memory.opening(self._runner, prompt, plan.answer_tokens, self._request.rule(key, alpha), alpha)
        yield from self._runner.decode(prompt, [opening])
        return self._verifier.taken(self._runner.text(opening), plan.positions("used")).odds
