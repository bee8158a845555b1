from datetime import date

import pytest
from openai import OpenAI

from csks_core.models.tokenization.chat_template import Chat, ChatTemplate
from tests import tiny
from tests.scripted import scripted_steerer
from tests.using import api_in_thread

ASKED = ("Who runs Acme?", ["Bo runs Acme."])


@pytest.fixture(scope="module")
def thinker(tiny_models, tmp_path_factory):
    return tiny_models() | {"target": tiny.stranger(tmp_path_factory.mktemp("thinker"), tiny.THINKING_TURNS)}


@pytest.fixture
def read():
    return {"target": set(), "proxies": set()}


@pytest.fixture
def steerer(thinker, read, monkeypatch):
    def target(prompt):
        read["target"].add(prompt)
        if prompt.endswith("<think>\n"):
            return {"It says Bo.</think>Bo" if "Context:" in prompt else "I recall Ada.</think>Ada": 12}
        return {"Bo": 12, "Ada": 11} if "Context:" in prompt else {"Ada": 12}

    return scripted_steerer(monkeypatch, thinker, target, lambda own: read["proxies"].add(own) or {"Bo": 12}, "Ada")


def test_thinking_is_off_by_default_and_the_date_is_fixed(steerer):
    found = steerer.compare(*ASKED, [-1.5])
    assert found.prompt.startswith("01 January 2026, 00:00:00") and found.prompt.endswith("<think></think>")
    assert (found.answers[-1.5].text, found.answers[-1.5].thoughts) == ("Ada", "")


def test_thoughts_are_apart_from_the_answer_and_are_not_steered(steerer, read):
    found = steerer.compare(*ASKED, [1.5, -1.5], thinking=True)
    said = [(one.thoughts, one.text) for one in (*found.answers.values(), found.closed_book)]
    assert said == [("It says Bo.", "Bo"), ("It says Bo.", "Ada"), ("I recall Ada.", "Ada")]
    assert sum("It says Bo.\n</think>" in prompt for prompt in read["target"] if "Remember" not in prompt) == 1
    assert not any("think" in prompt for prompt in read["proxies"])


def test_streamed_thoughts_only_grow_and_can_be_cut(steerer):
    thoughts = [piece.answer.thoughts for piece in steerer.stream(*ASKED, 1.5, thinking=True)]
    assert len(set(thoughts)) > 2 and all("It says Bo.".startswith(one) for one in thoughts)
    cut = steerer.answer(*ASKED, 1.5, thinking=True, max_thinking_tokens=2)
    assert cut.text == "Bo" and len(cut.thoughts) < 8 and "thinking length" in cut.notes[0]


def test_a_target_that_cannot_think_says_so(stranger, monkeypatch):
    answer = scripted_steerer(monkeypatch, stranger, lambda _: {"Bo": 12}, "Bo", "Bo").answer(*ASKED, thinking=True)
    assert (answer.text, answer.thoughts) == ("Bo", "") and "answered directly" in answer.notes[0]


def test_a_template_that_always_opens_thoughts_has_them_closed():
    template, chat = ChatTemplate(lambda said, _: f"{said[-1]['content']}<think>\n"), Chat((("user", "Who?"),))
    assert "".join(template.parts(chat)) == "Who?<think>\n\n</think>\n\n"
    assert "".join(template.parts(chat._replace(thinking=True))) == "Who?<think>\n"


def test_a_servers_date_is_fixed_too():
    template = ChatTemplate(lambda said, _: f"Today is {date.today():%d %b %Y}. {said[-1]['content']}")
    assert "".join(template.parts(Chat((("user", "Who?"),)))) == "Today is 01 Jan 2026. Who?"


def test_a_chat_completion_has_the_thoughts_apart(steerer, workspace, monkeypatch):
    monkeypatch.setattr(workspace.models, "steerer", lambda: steerer)
    asked = {"model": "csks:1.5", "messages": [{"role": "user", "content": ASKED[0]}]}
    asked["extra_body"] = {"documents": ASKED[1], "thinking": True}
    with api_in_thread(workspace) as url:
        create = OpenAI(base_url=url, api_key="none").chat.completions.create
        whole, deltas = create(**asked), [chunk.choices[0].delta for chunk in create(**asked, stream=True)]
    message = whole.choices[0].message
    assert (message.reasoning_content, message.content, whole.steered_by) == ("It says Bo.", "Bo", "text")
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "It says Bo."
    assert "".join(delta.content or "" for delta in deltas) == "Bo"
