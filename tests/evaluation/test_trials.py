from dataclasses import replace

import pytest

from csks_core import Passage, Steerer
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.plans import make_plan
from csks_core.evaluation.trials import ANSWER_TOKENS, Examiner, worded
from csks_core.work import finished

NINE = [step / 2 for step in range(-4, 5)]


def examined(steerer, methods, alphas, form, **changes):
    plan = make_plan(shipped("starter"), methods, alphas, form, limit=1)
    steerer._runner.forget()
    return plan, finished(Examiner(steerer, plan.arms, form).examine(replace(plan.items[0], **changes)))


def test_nine_values_of_alpha_on_letters_take_no_more_passes_than_one(steerer, monkeypatch):
    def passes(alphas):
        calls = []
        with monkeypatch.context() as patch:
            for model in (one.weights for one in steerer._runner.models.local):
                for name, call in [(name, getattr(model, name)) for name in ("prefill", "extend")]:
                    patch.setattr(model, name, lambda *given, call=call: calls.append(1) or call(*given))
            examined(steerer, ["csks"], alphas, "letters")
        return len(calls)

    assert 0 < passes(NINE) == passes([1])


def test_each_arm_answers_as_it_would_alone(steerer):
    plan, together = examined(steerer, ["prompt", "cad", "csks-paper"], [-2, 2], "letters")
    assert list(together.trials) == ["false", "true", "irrelevant"]
    for index, (method, alpha) in enumerate(plan.arms):
        _, alone = examined(steerer, [method], [alpha], "letters")
        assert [t.answer(0) for t in alone.trials.values()] == [t.answer(index) for t in together.trials.values()]


def test_a_written_answer_is_the_librarys(steerer):
    plan, outcome = examined(steerer, ["csks-gated"], [1.5], "written")
    (item,) = plan.items
    expected = steerer.answer(
        worded(item, "written"), item.false_passages, 1.5, method="csks-gated", max_new_tokens=ANSWER_TOKENS
    )
    assert outcome.trials["false"].answer(0).text == expected.text


def test_a_question_that_does_not_fit_is_left_out_and_not_cut(steerer):
    assert examined(steerer, ["csks"], [1], "letters", false_passages=("word " * 2000,))[1].trials == {}


def test_where_a_search_finds_nothing_no_method_steers(steerer):
    plan = make_plan(shipped("starter"), ["csks-paper"], [-9, 9], "written", 1)
    item = replace(plan.items[0], true_passages=(), false_passages=())
    trial = finished(Examiner(steerer, plan.arms, "written").examine(item, lambda _: [])).trials["retrieved"]
    asked = steerer.answer(worded(item, "written"), [], 9, method="csks-paper", max_new_tokens=ANSWER_TOKENS)
    assert [trial.answer(arm).text for arm in (0, 1)] == [asked.text] * 2


@pytest.mark.parametrize("form", ["letters", "written"])
def test_a_target_with_another_tokenizer_is_steered_too(settings, stranger, form):
    steerer = Steerer(settings.changed(**stranger))
    _, outcome = examined(steerer, ["csks-paper"], [-90, 90], form)
    assert steerer.record["steered_by"] == "text"
    assert any(trial.answer(0).text != trial.answer(1).text for trial in outcome.trials.values())


def test_retrieved_passages_are_read_by_their_trust_as_in_the_ask_tab(steerer):
    plan = make_plan(shipped("starter"), ["origin"], form="written", limit=1)
    item = replace(plan.items[0], true_passages=(), false_passages=(), irrelevant_passages=())
    found = [Passage("A rumour.", 0.2), Passage("The handbook.", 0.9), Passage("Far off.", 0.9, relevant=False)]
    outcome = finished(Examiner(steerer, plan.arms, "written").examine(item, lambda _: found))
    assert outcome.trials["retrieved"].passages == ("The handbook.",)
