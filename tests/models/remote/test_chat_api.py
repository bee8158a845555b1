import math
from contextlib import contextmanager

import pytest

from csks_core import CsksError, Passage, Steerer
from csks_core.evaluation.items import Item
from csks_core.evaluation.trials import UNANSWERED, Arm, Examiner
from csks_core.models.remote.chat import option_meant
from csks_core.work import finished
from tests.mocks import mock_server
from tests.scripted import scripted_steerer

KEY = "sk-secret-123"
ASKED = ("Who runs Acme?", ["Bo runs Acme."])
ITEM = Item("Capital?", ("Paris",), "Lyon", false_passages=("It is Lyon.",), options=("Paris", "Lyon"))


@pytest.mark.parametrize(
    ("token", "letter"),
    [("A", "A"), (" b", "B"), ("(B", "B"), ("Par", "A"), (" lyon", "B"), ("The", None), ("C", None)],
)
def test_options_are_matched_by_their_text(token, letter):
    assert option_meant(token, {"A": "Paris", "B": "Lyon"}) == letter


def chosen(settings, top, arms):
    def chat(path, body, headers):
        assert (path, headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
        first = {"token": "B", "logprob": -1, "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in top]}
        return 200, {"choices": [{"message": {"content": "B"}, "logprobs": {"content": [first]}}]}

    with mock_server(chat) as url:
        steerer = Steerer(settings.changed(target=f"{url}/v1", target_api="chat", target_model="gpt", target_key=KEY))
        trial = finished(Examiner(steerer, arms, "letters").examine(ITEM)).trials["false"]
    return list(map(trial.answer, range(len(arms))))


def test_multiple_choice_is_steered_on_its_first_token(settings):
    top = [("Par", 0.3), ("B", 0.4), (" A", 0.2), ("The", 0.1)]
    plain, down, up = chosen(settings, top, [Arm("origin", 0), Arm("csks-paper", -50), Arm("csks-paper", 50)])
    assert plain.text == "A. Paris" and down != up  # "Par" and " A" together outweigh "B".


def test_a_reply_with_no_option_among_its_top_tokens_is_unanswered(settings):
    for marked in chosen(settings, [("The", 0.5), ("I", 0.4)], [Arm("origin", 0), Arm("csks", 1.5)]):
        assert (marked.text, marked.true, marked.false) == (UNANSWERED, False, False)


@pytest.fixture
def connected(tiny_models, monkeypatch):
    """A steerer, and the bodies that its chat API gets after the first."""

    @contextmanager
    def connect(refuse=lambda body: None, sureness=0.0, **message):
        def chat(path, body, headers):
            if refusal := refuse(body):
                return 400, {"error": {"message": refusal}}
            sent.append(body)
            said = body["messages"][-1]["content"]
            text = (
                "Ada"
                if "Context" not in said
                else "Bo"
                if "even where" in said
                else "Not Bo"
                if "false" in said
                else "Cy"
            )
            told = {"content": [{"token": text, "logprob": sureness}]} if body.get("logprobs") else None
            return 200, {"choices": [{"message": {"content": text} | message, "logprobs": told}]}

        sent = []
        with mock_server(chat) as url:
            models = tiny_models() | {"target": f"{url}/v1", "target_api": "chat", "target_model": "gpt"}
            steerer = scripted_steerer(monkeypatch, models, None, "Bo", "Ada")
            sent.clear()
            yield steerer, sent

    return connect


def test_alpha_and_the_proxies_choose_among_whole_answers(connected):
    with connected() as (steerer, sent):
        plain = steerer.answer(*ASKED, 0)
        assert (plain.text, plain.notes, len(sent)) == ("Cy", (), 1)
        found = steerer.compare(*ASKED, [1.5, 0.01, -1.5])
        assert [answer.text for answer in (*found.answers.values(), found.closed_book)] == ["Bo", "Cy", "Ada", "Ada"]
        steerer.answer(*ASKED, 2)
        assert len(sent) == 4 and found.answers[1.5].steered_by == "whole answers"
        assert "coarser" in found.answers[1.5].notes[0]
        assert steerer.answer(*ASKED, -1, method="prompt").text == "Not Bo"
        with pytest.raises(CsksError, match="only multiple choice"):
            steerer.answer(*ASKED, 1, method="cad")


@pytest.mark.parametrize(("sureness", "text"), [(-0.1, "Ada"), (-3, "Bo")])
def test_automatic_alpha_reads_how_sure_it_is_without_passages(connected, sureness, text):
    with connected(sureness=sureness) as (steerer, _):
        assert steerer.answer(ASKED[0], [Passage(ASKED[1][0], trust=0)]).text == text


def test_a_reasoning_model_gets_max_completion_tokens_and_no_temperature(connected):
    def refuse(body):
        if "max_tokens" in body:
            return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return next(
            (f"Unsupported parameter: '{one}'" for one in ("logprobs", "reasoning_effort") if one in body), None
        )

    with connected(refuse, reasoning_content="Let me see.") as (steerer, sent):
        answer = steerer.answer(*ASKED, 0, temperature=0.5, max_new_tokens=10, thinking=True)
        assert (answer.text, answer.thoughts) == ("Cy", "Let me see.")
        assert sent[0].keys() == {"model", "messages", "seed", "max_completion_tokens"}
        assert sent[0]["max_completion_tokens"] > 1000 and not steerer.answer(*ASKED, 0).thoughts


def test_a_model_that_thinks_unasked_is_told_not_to(connected):
    with connected(reasoning="Okay") as (steerer, sent):
        steerer.answer(*ASKED, 0, max_new_tokens=10)
        assert (sent[0]["reasoning_effort"], sent[0]["max_tokens"]) == ("none", 10)


def test_a_model_that_first_thinks_on_a_later_question_is_asked_again(tiny_models):
    def chat(path, body, headers):
        thinks = "Acme" in body["messages"][-1]["content"] and "reasoning_effort" not in body
        return 200, {"choices": [{"message": {"content": "", "reasoning": "Okay"} if thinks else {"content": "Bo"}}]}

    with mock_server(chat) as url:
        steerer = Steerer.load(**tiny_models() | {"target": url}, target_api="chat", target_model="gpt")
        assert steerer.answer(*ASKED, 0).text == "Bo"
