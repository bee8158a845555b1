"""The stage that checks: every answer is cited, and a grounded one says only what the passages support."""

from dataclasses import replace

from csks_core.answering.answers import Answer, Comparison
from csks_core.answering.knowledge import Openings
from csks_core.answering.planning import Plan, Planner
from csks_core.answering.request import Request
from csks_core.answering.trust import TrustCurve
from csks_core.verifying.claims import finished_part
from csks_core.verifying.disagreement import agree, is_said, leading_claims, side_by_side
from csks_core.verifying.findings import Citation, Claim
from csks_core.verifying.verifier import Verdict, Verifier
from csks_core.work import Work

_AGAINST = "A negative α leans away from the passages, and a grounded answer declines whatever comes from memory."


class Verification:
    def __init__(self, request: Request, planner: Planner, verifier: Verifier) -> None:
        self._request, self._options, self._planner, self._verifier = request, request.options, planner, verifier
        self._claims: tuple[Claim, ...] | None = None

    def screen(self, plan: Plan) -> Work[Plan]:
        """Before a grounded answer is written: leave out the passages whose answer has lost to another's.

        None need be written where the documents disagree and nothing decides, or where none could support one.
        """
        if not self._options.grounded:
            return plan
        yield None
        least, asked = self._options.min_support, self._request.parsed
        claims = [claim for claim in (yield from self._disagreement()) if claim.passage in plan.among]
        leading = leading_claims(claims, asked)
        if lost := {one.passage for one in claims if not any(agree(one.answer, won.answer, asked) for won in leading)}:
            plan = self._planner.plan([position for position in plan.among if position not in lost])
        if len(leading) > 1:
            supports = (self._verifier.most_support(one.passage or 0, plan.among) for one in leading)
            return replace(plan, foregone=Verdict(*side_by_side(leading), max(supports)))
        used, most = plan.positions("used"), 0.0
        for position in used:
            if (most := max(most, self._verifier.most_support(position, used))) >= least:
                return plan
            yield None
        return replace(plan, foregone=Verdict(support=most))

    def so_far(self, plan: Plan, draft: Comparison) -> Comparison:
        """As it may be shown while it is written."""
        return replace(draft, answers={key: self._growing(one, plan) for key, one in draft.answers.items()})

    def verify(self, plan: Plan, draft: Comparison, openings: Openings) -> Work[Comparison]:
        claims = yield from self._disagreement()
        # Where memory sides with one of the documents, the disagreement is theirs.
        sided = any(is_said(claim, openings.remembered, self._request.parsed) for claim in claims)
        raised = any(answer.conflict for answer in draft.answers.values())
        conflict = raised and not sided and self._is_from_passages(openings.read, plan)
        answers = {}
        for key, written in draft.answers.items():
            answer = self._grounded(written, plan) if self._options.grounded else self._cited(written, plan)
            notes = (*answer.notes, *self._verifier.notes)
            answers[key] = replace(answer, disagreement=claims, conflict=answer.conflict and conflict, notes=notes)
        unaided = replace(draft.closed_book, citations=self._citations(draft.closed_book.text, []))
        return replace(draft, answers=answers, closed_book=unaided)

    def _disagreement(self) -> Work[tuple[Claim, ...]]:
        if self._claims is None:
            among = [*self._planner.first.positions("used"), *self._planner.reserve]
            self._claims = yield from self._verifier.disagreement(among)
        return self._claims

    def _is_from_passages(self, opening: str, plan: Plan) -> bool:
        """Two inventions differ, and are no conflict with the documents."""
        cited = self._verifier.citations(opening, plan.positions("used"))
        return any(one.supported or one.unchecked for one in cited[:1])

    def _growing(self, answer: Answer, plan: Plan) -> Answer:
        done = answer.text if answer.finish_reason else finished_part(answer.text)
        if not self._options.grounded:
            return replace(answer, citations=self._citations(done, plan.positions("used")))
        verdict = self._verdict(done, plan)
        verdict = verdict if verdict.passes(self._options.min_support) else Verdict()
        return replace(
            answer, text=verdict.text, citations=verdict.citations, tokens=(), finish_reason=None, thoughts=""
        )

    def _verdict(self, text: str, plan: Plan) -> Verdict:
        return self._verifier.verdict(text, plan.positions("used"), self._claims or ())

    def _cited(self, answer: Answer, plan: Plan) -> Answer:
        return replace(answer, citations=self._citations(answer.text, plan.positions("used")))

    def _citations(self, text: str, used: list[int]) -> tuple[Citation, ...]:
        return self._verifier.citations(text, used) if self._options.json_schema is None else ()

    def _grounded(self, answer: Answer, plan: Plan) -> Answer:
        verdict = plan.foregone or self._verdict(answer.text, plan)
        answer = replace(answer, support=verdict.support, finish_reason=answer.finish_reason or "stop")
        if not verdict.passes(self._options.min_support):
            notes = (*answer.notes, _AGAINST) if answer.alpha < 0 else answer.notes
            declined = replace(answer, text=self._options.decline, finish_reason="stop", abstained=True)
            return replace(declined, draft=answer.text, conflict=False, notes=notes, low_trust=False)
        if verdict.dropped:
            note = f"Left out as unsupported: {verdict.dropped} of its sentences."
            answer = replace(answer, draft=answer.text, notes=(*answer.notes, note))
        low_trust = answer.low_trust or self._little_trusted(verdict.citations)
        return replace(answer, text=verdict.text, citations=verdict.citations, low_trust=low_trust)

    def _little_trusted(self, citations: tuple[Citation, ...]) -> bool:
        """The curve leans away from all that is cited, or it was outranked and no named version chose it."""
        request, positions = self._request, {one.passage for one in citations if one.passage is not None}
        cited = [request.passages[position] for position in positions]
        if (self._options.curve or TrustCurve())(max(passage.trust for passage in cited)) < 0:
            return True
        return positions.isdisjoint(request.trusted) and not any(request.parsed.named.fits(one.fields) for one in cited)
