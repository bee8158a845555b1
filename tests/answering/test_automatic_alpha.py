"""Each branch of automatic α, on a backend whose models say what the test has them say."""

import pytest

from csks_core import Passage
from tests.scripted import scripted_steerer


@pytest.fixture
def answer(tiny_models, monkeypatch):
    def ask(trusts, memory="Ada", sureness=12, alpha="auto"):
        def target(prompt):
            return {"Bo": 12, "Ada": 11} if "Context:" in prompt else {memory: sureness}

        steerer = scripted_steerer(monkeypatch, tiny_models(), target, "Bo", "Ada")
        found = steerer.answer("Who runs Acme?", [Passage("Bo runs Acme.", trust, "wiki") for trust in trusts], alpha)
        return found.text, found.alpha, found.low_trust, found.conflict, found.alpha_reason

    return ask


@pytest.mark.parametrize(
    ("trusts", "model", "expected", "reason"),
    [
        ([], {}, ("Ada", 0, False, False), "No passage is relevant"),
        ([1.0], {}, ("Bo", 1.5, False, True), "with trust 1."),
        ([1.0], {"memory": "Bo"}, ("Bo", 1.5, False, False), "with trust 1."),
        ([1.0], {"sureness": 2}, ("Bo", 1.5, False, False), "with trust 1."),
        ([0.5], {}, ("Bo", 0, False, True), "with trust 0.5."),
        ([0.0], {}, ("Ada", -1.5, False, True), "the model knows the answer"),
        ([0.0], {"sureness": 2}, ("Bo", 1.5, True, False), "does not know"),
        ([0.0], {"memory": "Sorry"}, ("Bo", 1.5, True, False), "does not know"),
        ([0.0, 0.7], {}, ("Bo", 1, False, True), "with trust 0.7."),
        ([0.0], {"memory": "Ada", "alpha": "source"}, ("Ada", -1.5, False, False), "with trust 0."),
    ],
    ids=[
        "no passage",
        "trusted, against memory",
        "trusted, agreeing",
        "trusted, against a guess",
        "middling",
        "untrusted, known",
        "untrusted, guessed",
        "untrusted, hedged",
        "the most trusted leads",
        "by source, memory is not asked",
    ],
)
def test_each_branch(answer, trusts, model, expected, reason):
    *found, why = answer(trusts, **model)
    assert tuple(found) == expected and reason in why
