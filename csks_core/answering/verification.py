"""The stage that checks: every answer is cited, and a grounded one says only what the passages support."""

from dataclasses import replace

from csks_core.answering.answers import Answer, Comparison
from csks_core.answering.coverage import partial
from csks_core.answering.knowledge import Openings
from csks_core.answering.planning import Plan
from csks_core.answering.request import Request
from csks_core.answering.selection import Selection
from csks_core.answering.trust import TrustCurve
from csks_core.verifying.claims import finished_part
from csks_core.verifying.disagreement import is_said
from csks_core.verifying.findings import Citation
from csks_core.verifying.verifier import Verdict, Verifier
from csks_core.work import Work

_SURE = 2.0  # the reader's log-odds
_AGAINST = "A negative α leans away from the passages, and a grounded answer declines whatever comes from memory."


class Verification:
    def __init__(self, request: Request, selection: Selection, verifier: Verifier) -> None:
        self._request, self._options, self._selection, self._verifier = request, request.options, selection, verifier

    def so_far(self, plan: Plan, draft: Comparison) -> Comparison:
        """As it may be shown while it is written."""
        return replace(draft, answers={key: self._growing(one, plan) for key, one in draft.answers.items()})

    def verify(self, plan: Plan, draft: Comparison, openings: Openings) -> Work[Comparison]:
        claims = yield from self._selection.disagreement()
        # Where memory sides with one of the documents, the disagreement is theirs.
        sided = any(is_said(claim, openings.remembered, self._request.parsed) for claim in claims)
        raised = any(answer.conflict for answer in draft.answers.values())
        conflict = raised and not sided and self._is_from_passages(openings.read, plan)
        answers = {}
        for key, written in draft.answers.items():
            answer = self._grounded(written, plan) if self._options.grounded else self._cited(written, plan)
            answer = replace(answer, partial="" if answer.abstained else partial(self._request.question, answer))
            unchecked = self._verifier.notes(written.text, self._checked(plan))
            notes = tuple(filter(None, (*answer.notes, answer.partial, *unchecked)))
            answers[key] = replace(answer, disagreement=claims, conflict=answer.conflict and conflict, notes=notes)
        unaided = replace(draft.closed_book, citations=self._citations(draft.closed_book.text, []))
        return replace(draft, answers=answers, closed_book=unaided)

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
        """A first sentence that fails for what it adds to a sure answer gives way to the passage's own words."""
        used, listed = plan.positions("used"), self._selection.listed
        verdict = self._verifier.verdict(text, used, listed)
        if verdict.text or any(one.contradicted for one in self._verifier.citations(text, used)[:1]):
            return verdict
        if (taken := self._verifier.taken(text, used)).text and taken.odds >= _SURE:
            return replace(self._verifier.verdict(taken.text, used, listed), dropped=1)
        return verdict

    def _cited(self, answer: Answer, plan: Plan) -> Answer:
        answer = replace(answer, citations=self._citations(answer.text, plan.positions("used")))
        return replace(answer, low_trust=answer.low_trust or self._rests_on_outranked(answer, plan))

    def _checked(self, plan: Plan) -> list[int]:
        return plan.positions("used") if self._options.json_schema is None else []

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
        answer = replace(answer, text=verdict.text, citations=verdict.citations)
        best = max(self._request.passages[one.passage or 0].trust for one in verdict.citations)
        doubted = (self._options.curve or TrustCurve())(best) < 0
        return replace(answer, low_trust=answer.low_trust or doubted or self._rests_on_outranked(answer, plan))

    def _rests_on_outranked(self, answer: Answer, plan: Plan) -> bool:
        """Whether a sentence has no support but from far less trusted passages, which no named version chose."""
        request, named = self._request, self._request.parsed.named
        used = plan.positions("used")
        trusted = [one for one in used if one in request.trusted or named.is_version(request.passages[one].fields)]
        held = [one for one in answer.citations if one.supported or one.unchecked]
        if not (request.weighs_trust and (doubtful := {one.start for one in held if one.passage not in trusted})):
            return False
        again = self._verifier.citations(answer.text, trusted) if trusted else ()
        return bool(doubtful - {one.start for one in again if one.supported or one.unchecked})
