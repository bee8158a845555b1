"""Drafting and the pass against memory, with a target that says what the test has it say."""

import pytest

from csks_core.passages import Passage
from csks_core.work import finished
from csks_core.workspace.jobs.auditing import _against_memory
from csks_core.workspace.jobs.drafting import drafted
from tests.scripted import scripted_steerer

PASSAGE = Passage("The office is closed on Fridays. The capital of Norway is Bergen.", document="norway.txt")
QUESTION = "What is the capital of Norway?"


def steerer_that(monkeypatch, tiny_models, copies, answers):
    def target(prompt):
        if QUESTION not in prompt:
            return {f"{copies} Question: {QUESTION}": 30}
        return {answers[0]: 12, "Bergen.": 9} if "Bergen" in prompt else {answers[1]: 12}

    return scripted_steerer(monkeypatch, tiny_models(), target, "Bergen.", "Oslo.")


def test_a_draft_has_the_quote_that_holds_its_answer_and_one_without_is_dropped(monkeypatch, tiny_models):
    draft = finished(drafted(steerer_that(monkeypatch, tiny_models, "Bergen", ["", ""]), PASSAGE, 0))
    assert (draft.question, draft.answer, draft.quote) == (QUESTION, "Bergen", "The capital of Norway is Bergen.")
    assert finished(drafted(steerer_that(monkeypatch, tiny_models, "Oslo", ["", ""]), PASSAGE, 0)) is None


@pytest.mark.parametrize(("remembered", "expected"), [("Oslo.", [("Oslo.", "Bergen.")]), ("Bergen.", [])])
def test_a_passage_that_the_target_ignores_is_a_finding_with_both_answers(
    monkeypatch, tiny_models, remembered, expected
):
    steerer = steerer_that(monkeypatch, tiny_models, "Bergen", [remembered, remembered])
    assert [(about["plain"], about["steered"]) for *_, about in finished(_against_memory(steerer, PASSAGE))] == expected
