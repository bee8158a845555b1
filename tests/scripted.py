"""A backend whose models say what a test has them say, in their own tokens."""

from itertools import count

import numpy as np

from csks_core import Steerer
from csks_core.models.backends import BACKENDS, Backend
from csks_core.models.loading import describe

_NAMES = count()


class Scripted:
    chunk_tokens = 10_000

    def __init__(self, folder, scripts):
        """A script gives, for a prompt's text, each answer with its logit. A cache is [prompt, answer so far]."""
        self._tokenizer, self._scripts = describe(folder)[1], scripts

    def prefill(self, tokens):
        return (cache := [list(tokens), []]), self._logits(cache)

    def extend(self, caches, tokens):
        for cache, own in zip(caches, tokens, strict=True):
            cache[1] += own
        return list(map(self._logits, caches))

    def fork(self, cache):
        return [cache[0], list(cache[1])]

    def release(self, cache):
        pass

    def _logits(self, cache):
        tokenizer = self._tokenizer
        logits, so_far = np.zeros((len(self._scripts), tokenizer.size), np.float32), tokenizer.spell(cache[1])
        for own, script in zip(logits, self._scripts, strict=True):
            answers = {text.encode(): logit for text, logit in script(tokenizer.decode(cache[0])).items()}
            going = {text: logit for text, logit in answers.items() if text.startswith(so_far)} or {so_far: 12}
            lift = max(answers.values()) - max(going.values())  # Once it is on its way, it is as sure of any answer.
            for text, logit in going.items():
                token = self._next(text, len(so_far))
                own[token] = max(own[token], logit + lift)
        return logits

    def _next(self, text, done):
        """In the text's own spelling, where the answer so far ends between two of its tokens."""
        tokens = self._tokenizer.encode_text(text.decode(errors="ignore"))
        for place in range(len(tokens)):
            if len(self._tokenizer.spell(tokens[:place])) == done:
                return tokens[place]
        return [*self._tokenizer.encode_bytes(text[done:]), self._tokenizer.end_ids[0]][0]


def scripted_steerer(monkeypatch, models, target, positive, negative, **settings):
    """P and N are each an answer, or a script."""
    proxies = [one if callable(one) else lambda _, one=one: {one: 12} for one in (positive, negative)]
    backend = Backend(lambda own, _: Scripted(own.model, proxies if own.adapters else [target]), crops=lambda _: False)
    monkeypatch.setitem(BACKENDS, name := f"scripted {next(_NAMES)}", backend)
    return Steerer.load(**models, backend=name, **settings)
