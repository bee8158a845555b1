"""What saves passes of the models, and that none of it changes an answer."""

import random
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest
import torch

from csks_core import Steerer
from csks_core.answering.request import Request, RequestOptions
from csks_core.errors import NotEnoughMemoryError
from csks_core.models.local import batching
from csks_core.models.local.sequences import LocalSequences
from csks_core.models.local.speculation import likely_draft, prompt_lookup
from csks_core.steering import rules
from csks_core.steering.decoding.excerpt import reread
from csks_core.steering.decoding.loop import Completion
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.methods import rule_for
from csks_core.steering.prompts import Prompt

QUESTION = "Who runs Acme?"
PASSAGES = ["Acme's CEO is Ada Obi. She joined the company from a shipyard.", "Acme makes anvils in Leeds."]
SHORT = {"max_new_tokens": 12}
ONE_READING = SHORT | {"method": "csks-gated"}


@pytest.fixture(scope="module")
def _quantised(tiny_models):
    return Steerer.load(**tiny_models() | {"quantise": True}, backend="onnx")


@pytest.fixture
def steerer(_quantised):
    _quantised.forget()
    return _quantised


def watch(monkeypatch, model, method):
    """For each call, how many tokens each sequence was given."""
    calls, real = [], getattr(model, method)
    monkeypatch.setattr(model, method, lambda caches, tokens: calls.append([*map(len, tokens)]) or real(caches, tokens))
    return calls


@pytest.fixture
def chunks(steerer, monkeypatch):
    return watch(monkeypatch, steerer._runner.target.weights, "extend")


@pytest.fixture
def steps(steerer, monkeypatch):
    return watch(monkeypatch, steerer._runner.target.weights, "step")


def total(calls):
    return sum(map(sum, calls))


def test_each_prompt_is_read_once_and_kept_for_the_next_alpha(steerer, chunks):
    count, prompt = steerer._runner.count, Prompt(QUESTION, tuple(PASSAGES))
    steerer.compare(QUESTION, PASSAGES, [-1, 0, 1], **SHORT)
    again = count(reread(prompt, lambda _: True)) - count(prompt)
    assert 0 < total(chunks) - count(prompt) - count(prompt.closed_book()) - again < 12  # the end of the user's turn
    chunks.clear()
    steerer.compare(QUESTION, PASSAGES, [-2, 2], **SHORT)
    assert not chunks


@pytest.mark.parametrize("backend", ["onnx", "transformers"])
def test_an_answer_does_not_depend_on_what_was_asked_before(tiny_models, backend):
    steerer, rng = Steerer.load(**tiny_models() | {"quantise": True}, backend=backend), random.Random(0)
    asked = [
        (question, PASSAGES[:count] * 2, history)
        for question in (QUESTION, "Where?")
        for count in (1, 2)
        for history in ((), ((QUESTION, "Ada Obi."),))
    ]

    def answer(question, passages, history):
        return steerer.answer(question, passages, -1, history=history, max_new_tokens=4).tokens

    cold = [steerer.forget() or answer(*one) for one in asked]
    for number in rng.sample(range(len(asked)), len(asked)):
        assert answer(*asked[number]) == cold[number]


def test_recent_passages_and_the_system_prompt_are_not_read_again(steerer, chunks):
    def read(question, passages):
        chunks.clear()
        steerer.answer(question, passages, 1, **ONE_READING)
        return total(chunks)

    whole = read("Who?", PASSAGES)
    assert read("Who?", PASSAGES[::-1]) < whole - 25
    assert read("Where?", PASSAGES) < 20
    assert read("Who?", PASSAGES) == 0


def test_with_no_budget_only_the_last_prompt_is_kept(tiny_models, monkeypatch):
    steerer = Steerer.load(**tiny_models(), backend="onnx", cache_tokens=0)
    chunks = watch(monkeypatch, steerer._runner.target.weights, "extend")
    for alpha, (passages, kept) in enumerate([(PASSAGES, False), (["Bo."], False), (["Bo."], True), (PASSAGES, False)]):
        chunks.clear()
        steerer.answer(QUESTION, passages, alpha, **ONE_READING)
        assert (not chunks) == kept


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(0.9, 0.9, 4)], ids=["greedy", "sampled"])
@pytest.mark.parametrize("method", ["csks", "cad", "prompt", "csks-no-negative"])
def test_right_and_wrong_drafts_change_no_token_and_no_probability(steerer, steps, monkeypatch, method, sampling):
    rng = random.Random(method)

    def written(draft):
        monkeypatch.setattr(LocalSequences, "_draft", lambda _, sequence, given: draft(sequence[1]))
        steps.clear()
        lengths = {-1.5: 19, 0: 9, 0.1: 14, 1.5: 60}
        completions = [
            Completion(rule_for(method, alpha), alpha, sampling, length) for alpha, length in lengths.items()
        ]
        deque(steerer._runner.decode(Prompt(QUESTION, tuple(PASSAGES)), completions), maxlen=0)
        return completions, len(steps)

    plain, plain_steps = written(lambda _: ())

    def mostly_right(tokens):
        right = rng.choice([completion.tokens for completion in plain if completion.tokens[: len(tokens)] == tokens])
        return (*right[len(tokens) :][: rng.randint(1, 6)], *rng.sample(range(3, 600), rng.randint(0, 2)))

    drafted, drafted_steps = written(mostly_right)
    assert drafted == plain
    assert drafted_steps < 0.85 * plain_steps


def test_an_answer_that_repeats_itself_takes_few_passes(steerer, steps):
    (completion,) = completions = [Completion(rule_for("origin", 0), 0, Sampling(), 40, choices=(70,))]
    deque(steerer._runner.decode(Prompt(QUESTION, tuple(PASSAGES)), completions), maxlen=0)
    assert (completion.tokens, completion.finish_reason) == ((70,) * 40, "length")
    assert len(steps) < 15


@pytest.mark.parametrize(
    ("answer", "draft"),
    [
        ((99,), ()),
        ((99, 3), ()),
        ((99, 2, 3), (4, 5)),
        ((1, 2, 3, 8, 9, 2, 3), (8, 9)),
        ((4, 5), (6, 1)),
        ((9, 8, 9, 8), (9, 8)),
        ((6, 1, 5, 7), (6, 1, 5, 7)),
    ],
)
def test_a_quotation_goes_on_from_the_longest_and_latest_match(answer, draft):
    assert prompt_lookup([1, 2, 3, 4, 5, 6, 1, 5, 7], answer) == draft


def test_a_models_own_choices_are_drafted_while_they_are_likely_together():
    known = {(5,): [0.2, 0.8], (5, 1): [0.6, 0.4], (5, 1, 0): [0.6, 0.4]}

    def after(tokens):
        return np.log(known[tokens]) if tokens in known else None

    assert [likely_draft(after, (5,), least) for least in (0.9, 0.5, 0.1)] == [(1,), (1, 0), (1, 0, 0)]


def test_several_users_share_passes_and_get_their_own_answers(steerer, steps, monkeypatch):
    monkeypatch.setattr(batching, "_GRACE_SECONDS", 60)  # A slow machine must not split them.
    together = Barrier(4)

    def answer(number, wait=lambda: None):
        pieces = steerer.stream(f"Who runs depot {number}?", PASSAGES, 1, max_new_tokens=30)
        next(pieces)
        wait()
        return deque(pieces, maxlen=1)[0].answer

    alone, steps_alone = [answer(number) for number in range(4)], len(steps)
    steerer.forget()
    steps.clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(4), [together.wait] * 4)) == alone
    assert len(steps) < steps_alone / 2


def test_a_failure_in_a_shared_pass_reaches_all_who_were_in_it_and_nobody_after(steerer, monkeypatch):
    monkeypatch.setattr(batching, "_GRACE_SECONDS", 60)
    weights, together, expected = steerer._runner.target.weights, Barrier(3), steerer.answer("Who?", PASSAGES, 0)
    step = weights.step

    def fail_when_shared(caches, tokens):
        if len(caches) > 1:
            failed.append(len(caches))
            raise RuntimeError("The kernel failed.")
        return step(caches, tokens)

    def answer(number):
        pieces = steerer.stream(f"Who runs depot {number}?", PASSAGES, 0, max_new_tokens=100)
        next(pieces)
        together.wait()
        return deque(pieces, maxlen=1)

    failed, pool = [], ThreadPoolExecutor(3)
    monkeypatch.setattr(weights, "step", fail_when_shared)
    errors = [future.exception(60) for future in [pool.submit(answer, number) for number in range(3)]]
    assert [str(error) for error in errors if error] == ["The kernel failed."] * sum(failed) and failed
    steerer.forget()
    assert steerer.answer("Who?", PASSAGES, 0) == expected


@pytest.mark.parametrize("failing", [1, 4])
def test_running_out_of_memory_fails_that_answer_alone(tiny_models, failing):
    steerer, calls = Steerer.load(**tiny_models(), backend="transformers"), []
    expected = steerer.answer(QUESTION, PASSAGES, 1, **SHORT)
    steerer.forget()

    def exhaust(*_):
        calls.append(None)
        if len(calls) == failing:
            raise torch.OutOfMemoryError

    with steerer._runner.target.weights.network.model.layers[1].register_forward_hook(exhaust):
        with pytest.raises(NotEnoughMemoryError, match="fewer passages"):
            steerer.answer(QUESTION, PASSAGES, 1, **SHORT)
        assert steerer.answer(QUESTION, PASSAGES, 1, **SHORT) == expected


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("alpha", [-1, 1])
def test_only_the_chosen_id_is_taken_out_of_a_tensor(tiny_models, alpha, temperature):
    """On a GPU, each of these would be a transfer to the host."""
    steerer, taken = Steerer.load(**tiny_models(), backend="transformers"), []
    leaving = {"cpu", "numpy", "tolist", "item", "__array__", "__int__", "__float__", "__bool__", "__index__"}

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in leaving:
                taken.append(function.__name__)
            return function(*args, **kwargs or {})

    steerer.forget()
    with Watching():
        answer = steerer.answer(QUESTION, PASSAGES, alpha, temperature=temperature, seed=0, **SHORT)
    assert taken == ["__int__"] * len(answer.tokens) and len(taken) == 12


@pytest.mark.parametrize("stop", [False, True])
def test_the_first_answer_is_written_first_and_all_are_what_they_are_alone(steerer, chunks, stop):
    options = {"method": "csks", "temperature": 1.0, "seed": 1, **SHORT}
    if stop:
        options["stop"] = (steerer.answer(QUESTION, PASSAGES, 2, **options).text[6:12],)
    alone = {alpha: steerer.answer(QUESTION, PASSAGES, alpha, **options).tokens for alpha in (2, 0, -2)}
    steerer.forget()
    chunks.clear()
    for comparison in steerer.stream_comparison(QUESTION, PASSAGES, list(alone), **options):
        first, unsteered = comparison.answers[2], comparison.answers[0]
        if not first.finish_reason:
            assert total(chunks) <= comparison.prompt_tokens and not comparison.closed_book.tokens
            assert unsteered.tokens[:-1] == alone[2][: max(len(unsteered.tokens) - 1, 0)]
    assert {alpha: answer.tokens for alpha, answer in comparison.answers.items()} == alone
    assert alone[0][:-2] != alone[2][:-2] and comparison.closed_book.finish_reason


@pytest.mark.parametrize("shut_for", [0, 5, 12])
def test_the_proxies_are_read_only_once_a_gate_opens_and_the_answer_is_the_same(steerer, monkeypatch, shut_for):
    prompt, gated = Prompt(QUESTION, tuple(PASSAGES)), rule_for("csks-gated", -2)
    read = watch(monkeypatch, steerer._runner.models.proxies.weights, "extend")

    def written(rule):
        steerer.forget()
        read.clear()
        completion = Completion(rule, -2, Sampling(), 12)
        opened = lambda e: e.c[:1] * 0 + (len(completion.tokens) >= shut_for)  # noqa: E731
        monkeypatch.setattr(rules, "_memory_gate", opened)
        before = [len(completion.tokens) for _ in steerer._runner.decode(prompt, [completion]) if not read]
        return completion.tokens, completion.log_probs, max(before, default=0)

    lazy, eager = written(gated), written(replace(gated, deferred=lambda _: None))
    assert lazy[:2] == eager[:2] and (lazy[2], eager[2]) == (shut_for, 0)


def test_a_prompt_that_was_prefilled_is_not_read_again(steerer, chunks, steps):
    deque(steerer.pipeline(Request.of(QUESTION, PASSAGES, [1], RequestOptions())).prefill(), maxlen=0)
    assert total(chunks) == steerer._runner.count(Prompt(QUESTION, tuple(PASSAGES))) and not steps
    chunks.clear()
    steerer.answer(QUESTION, PASSAGES, 1, **ONE_READING)
    assert not chunks
