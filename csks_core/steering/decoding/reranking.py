"""Steers a target that cannot go on from part of an answer: it writes whole ones, and α and the proxies choose."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing

import numpy as np

from csks_core.errors import UnsupportedModelError
from csks_core.models.interface import Tokens
from csks_core.models.language_model import WholeAnswer
from csks_core.models.loading import Models
from csks_core.models.tokenization.chat_template import Chat
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.decoding.top_k import on_host
from csks_core.steering.rules import NOISE, SMALL, View

_CANDIDATES = (View.CONTEXT, View.BELIEVING, View.DOUBTING, View.MEMORY)
_MARGIN = 1.0  # by which another must beat the plain answer, so that a small α changes little
_TICK = 0.1


def rerank(models: Models, chat: Callable[[View], Chat], completions: Sequence[Completion]) -> Iterator[float]:
    """Finish the completions, yielding while the target writes. Each distinct prompt is sent once."""
    growing = [one for one in completions if not one.finish_reason]
    asked = {(view, one.sampling): one for one in sorted(growing, key=_length) for view in _sources(one)}
    pool, calls = ThreadPoolExecutor(len(_CANDIDATES)), dict[tuple[View, Sampling], Future[WholeAnswer]]()
    try:
        for (view, how), one in asked.items():
            calls[view, how] = pool.submit(models.target.answer, chat(view), _length(one), how.given())
        while waiting := wait(calls.values(), _TICK).not_done:
            yield 1 - len(waiting) / len(calls)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    answers = {key: call.result() for key, call in calls.items()}
    choosing = [one for one in growing if len(_sources(one)) > 1]
    rivals = {answers[view, one.sampling].tokens for one in choosing for view in _CANDIDATES}
    contrasts = _contrasts(models, chat(View.PROXIES), sorted(rivals)) if len(rivals) > 1 else {}
    for one in growing:
        own = [answers[view, one.sampling] for view in _sources(one)]
        scores = [
            one.alpha * contrasts.get(answer.tokens, 0) - (_MARGIN if answer is not own[0] else 0) for answer in own
        ]
        best = own[int(np.argmax(scores))]
        one.tokens, one.log_probs, one.thoughts = best.tokens, list(best.log_probs), best.thoughts
        one.finish_reason = best.finish_reason
    yield 1.0


def _length(completion: Completion) -> int:
    return completion.max_new_tokens


def _sources(completion: Completion) -> tuple[View, ...]:
    """The prompts whose answers it chooses among, the plain one first."""
    views = completion.rule.views(completion.alpha)
    if View.CONTEXT in views and View.PROXIES in views and View.BASE not in views:
        return _CANDIDATES
    if len(views) == 1 and views[0] not in (*SMALL, View.ALTERED):
        return views
    raise UnsupportedModelError(
        "A chat API cannot go on from part of an answer, so this method can steer only multiple choice on it. Use "
        "the default method or prompt, or serve the target with Ollama, llama-server or vLLM."
    )


def _contrasts(models: Models, chat: Chat, answers: Sequence[Tokens]) -> Mapping[Tokens, float]:
    """P − N, summed over each answer. As in the rule, it is nothing where both find a token absurd."""
    found = {}
    for answer in answers:
        with closing(models.proxies.open({View.PROXIES: chat}, answer)) as sequences:
            list(sequences.prefill())
            tokens, total = answer[: sequences.room(View.PROXIES)], 0.0
            for size, token in enumerate(tokens):
                ahead = (View.PROXIES, tokens[: min(size - size % 4 + 4, len(tokens) - 1)])
                sequences.retain([here := (View.PROXIES, tokens[:size])])
                p, n = np.exp(on_host(sequences.compute([here, ahead])[0])[:, token])
                total += float(np.log((p + NOISE) / (n + NOISE)))
        found[answer] = total
    return found
