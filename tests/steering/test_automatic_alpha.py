"""Each branch of automatic α, on a backend whose models say what the test has them say."""

from itertools import count

import numpy as np
import pytest

from csks_core import Passage, Steerer
from csks_core.models.backends import BACKENDS, Backend
from tests import tiny

QUESTION = "Who runs Acme?"
_NAMES = count()


class Scripted:
    """Without passages the target says `memory`, that surely. With them it and P say Bo, and N says Ada."""

    chunk_tokens = 1000
    tokenizer = tiny.tokenizer()

    def __init__(self, proxies, memory, sureness):
        self._proxies, self._memory, self._sureness = proxies, memory, sureness

    def prefill(self, tokens):
        return (cache := []), self.extend([cache], [tokens])[0]

    def extend(self, caches, tokens):
        for cache, own in zip(caches, tokens, strict=True):
            cache += own
        return [self._logits(self.tokenizer.decode(cache)) for cache in caches]

    def _logits(self, text):
        prompt, _, so_far = text.rpartition("<|im_start|>assistant")
        if self._proxies:
            return np.stack([self._saying("Bo", so_far), self._saying("Ada", so_far)])
        if "Context:" not in prompt:
            return self._saying(self._memory, so_far, self._sureness)[None]
        return np.logaddexp(self._saying("Bo", so_far), self._saying("Ada", so_far) - 1)[None]

    def _saying(self, answer, so_far, sureness=12):
        rest, logits = answer[len(so_far) :] if answer.startswith(so_far) else "", np.zeros(600, np.float32)
        logits[self.tokenizer.encode(rest[:1] or "<|im_end|>")[0]] = sureness
        return logits

    fork = staticmethod(list)

    def release(self, cache):
        pass


@pytest.fixture
def answer(tiny_models, monkeypatch):
    def ask(trusts, memory="Ada", sureness=12, alpha="auto"):
        name = f"scripted {next(_NAMES)}"
        monkeypatch.setitem(BACKENDS, name, Backend(lambda own, _: Scripted(own.adapters, memory, sureness)))
        passages = [Passage("Bo runs Acme.", trust, "wiki") for trust in trusts]
        found = Steerer.load(**tiny_models(), backend=name).answer(QUESTION, passages, alpha)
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
