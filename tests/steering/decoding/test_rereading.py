"""The default rule's second reading: what is read again, and that putting it off changes no answer."""

from dataclasses import replace

import pytest

from csks_core import Steerer
from csks_core.steering import rules
from csks_core.steering.decoding.excerpt import reread
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt

ASKED = "Which port does Redis use?"
NEAR, FAR = "Redis uses port 7010.", "Lunch is at noon. " * 33


def again(prompt, fits=lambda _: True):
    longer = reread(prompt, fits)
    assert replace(longer, question=prompt.question) == prompt and longer.question.startswith(prompt.question)
    return longer.question.removeprefix(prompt.question)


def test_the_passage_nearest_to_the_question_is_read_again_before_the_question():
    said = again(Prompt(ASKED, (FAR, NEAR)))
    assert "Lunch" not in said and said.index(NEAR) < said.index(ASKED)


def test_a_long_passage_is_cut_to_its_nearest_sentences_and_a_long_question_is_not_repeated():
    said = again(Prompt(ASKED + " Why?" * 200, (FAR * 9 + NEAR + FAR * 9,)))
    assert NEAR in said and ASKED not in said and len(said) < 700


def test_less_is_read_again_where_the_context_is_nearly_full():
    prompt = Prompt(ASKED, (NEAR, "Lunch is at noon."))
    assert "Lunch" in again(prompt)
    assert NEAR in (shorter := again(prompt, lambda own: "Lunch" not in own.question)) and "Lunch" not in shorter
    assert not again(prompt, lambda _: False)


@pytest.mark.parametrize("tokenizers", ["one", "two"])
@pytest.mark.parametrize("opens_at", [(), (0,), (7,), (2, 11)])
def test_the_target_rereads_only_for_a_challenger_and_the_answer_is_the_same(
    tiny_models, stranger, monkeypatch, tokenizers, opens_at
):
    steerer = Steerer.load(**tiny_models() if tokenizers == "one" else stranger, backend="onnx")
    runner, prompt, rule = steerer._runner, Prompt(ASKED, (NEAR,)), rule_for("csks-reread", 9)

    def written(rule):
        steerer.forget()
        completion = Completion(rule, 9, Sampling(), 12)
        monkeypatch.setattr(rules, "challengers", lambda e: (e.c < e.c.max()) & (len(completion.tokens) in opens_at))
        list(runner.decode(prompt, [completion]))
        return completion.tokens, len(runner.target.prefixes(True)._kept[-1].tokens) > runner.count(prompt)

    (lazy, has_reread), (eager, _) = written(rule), written(replace(rule, deferred=lambda _: None))
    assert lazy == eager and has_reread == bool(opens_at)
    assert (lazy == written(rules.UNSTEERED)[0]) == (not opens_at)
