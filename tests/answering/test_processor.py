from itertools import takewhile

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from csks_core import CsksError, Passage, Steerer, SteeringProcessor
from csks_core.steering.methods import DEFAULT_METHOD

QUESTIONS = [("Who runs Acme?", ["Ada runs Acme, from a plant in Leeds.", "Bo left."]), ("Where?", ["In Leeds."])]


@pytest.fixture(scope="module", params=["llama", "qwen2", "stranger"])
def own(request, tiny_models, stranger):
    """A user's model and tokenizer, the settings of the proxies, and our own loop on the same."""
    settings = (stranger if request.param == "stranger" else tiny_models(request.param)) | {"backend": "transformers"}
    target = settings.pop("target")
    loaded = AutoModelForCausalLM.from_pretrained(target), AutoTokenizer.from_pretrained(target)
    return *loaded, settings, Steerer.load(target, **settings)


def generated(model, processor, batch, **options):
    ends = list(processor._target.tokenizer.end_ids)
    rows = model.generate(**batch, eos_token_id=ends, logits_processor=[processor], max_new_tokens=8, **options)
    answers = rows[:, batch["input_ids"].shape[1] :].tolist()
    return [tuple(takewhile(lambda token: token not in ends, row)) for row in answers]


def looped(steerer, alphas, method=DEFAULT_METHOD):
    asked = zip(QUESTIONS, alphas, strict=True)
    return [steerer.answer(*one, alpha, method=method, max_new_tokens=8).tokens for one, alpha in asked]


@pytest.mark.parametrize("method", [DEFAULT_METHOD, "csks", "csks-paper", "cad"])
def test_a_padded_batch_matches_our_loop_call_after_call(own, method):
    model, tokenizer, settings, steerer = own
    processor, seen = SteeringProcessor(model, tokenizer, 0, method, **settings), set()
    for alphas in ([1.5, 1.5], [-1.5, 2], [0, -1]):
        processor.alpha = alphas
        found = generated(model, processor, processor.encode(QUESTIONS))
        assert found == looped(steerer, alphas, method)
        seen.add(found[0])
    assert len(seen) > 1


def test_samples_and_beams_keep_to_their_own_prompts(own):
    model, tokenizer, settings, steerer = own
    processor = SteeringProcessor(model, tokenizer, [1.5, -1.5], **settings)
    batch, (first, second) = processor.encode(QUESTIONS), looped(steerer, [1.5, -1.5])
    assert (
        generated(model, processor, batch, do_sample=True, top_k=1, num_return_sequences=2)
        == [first] * 2 + [second] * 2
    )
    together = generated(model, processor, batch, num_beams=3)
    processor.alpha = -1.5
    assert generated(model, processor, processor.encode(QUESTIONS[1:]), num_beams=3) == together[1:]


def test_a_prompt_of_ones_own_needs_its_closed_book_form_only_below_zero(own):
    model, tokenizer, settings, steerer = own
    prompts = (steerer.compare(QUESTIONS[0][0], read, max_new_tokens=1).prompt for read in (QUESTIONS[0][1], []))
    batch, bare = (tokenizer([prompt], return_tensors="pt") for prompt in prompts)
    processor = SteeringProcessor(model, tokenizer, 1.5, **settings)
    assert generated(model, processor, batch) == looped(steerer, [1.5, 0], "csks-gated")[:1]
    processor.alpha = -1.5
    with pytest.raises(CsksError, match="without its passages"):
        generated(model, processor, batch)
    processor.without_passages(batch["input_ids"], bare["input_ids"])
    assert generated(model, processor, batch) == looped(steerer, [-1.5, 0])[:1]


@pytest.mark.parametrize("confident", [0, 2], ids=["it knows", "it does not"])
def test_alpha_goes_by_trust_as_a_steerers_does(own, monkeypatch, confident):
    model, tokenizer, settings, steerer = own
    monkeypatch.setattr("csks_core.answering.memory.CONFIDENT", confident)
    rumour, rules = Passage("Bo runs Acme.", 0.1, "forum"), Passage("Ada runs Acme.", 1)
    asked = [("Who?", given) for given in ([rumour, rules], [rumour], [rumour], [Passage(rumour.text, 0.9)])]
    alphas = ["auto", "auto", "source", "auto"]
    processor = SteeringProcessor(model, tokenizer, alphas, "csks", **settings)
    expected = [
        steerer.answer(*one, alpha, method="csks", max_new_tokens=8) for one, alpha in zip(asked, alphas, strict=True)
    ]
    assert generated(model, processor, processor.encode(asked)) == [answer.tokens for answer in expected]
    chosen = [(choice.alpha, choice.reason, choice.low_trust) for choice in processor.choices]
    assert chosen == [(answer.alpha, answer.alpha_reason, answer.low_trust) for answer in expected]
    assert (chosen[1][0] < 0) == (not confident)


def test_what_it_cannot_steer_is_refused(own):
    model, tokenizer, settings, _ = own
    with pytest.raises(CsksError, match="needs the passages' trust"):
        generated(
            model, SteeringProcessor(model, tokenizer, "auto", **settings), tokenizer("Who?", return_tensors="pt")
        )
    with pytest.raises(CsksError, match="needs more than logits"):
        SteeringProcessor(model, tokenizer, 1, "prompt", **settings)
