import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from csks_core import Passage, Steerer
from csks_core.answering.answers import changed_words
from csks_core.errors import InvalidInputError, PromptTooLongError
from csks_core.steering.prompts import Prompt
from tests import tiny

QUESTION = "Who runs Acme?"
PASSAGES = ["Acme's CEO is Ada Obi. She joined the company from a shipyard.", "Acme makes anvils in Leeds."]
SHORT = {"max_new_tokens": 12}


@torch.inference_mode()
def plain_loop(models, passages, alpha):
    """L + α(P − N) on three separate transformers models, with no cache."""
    tokenizer = AutoTokenizer.from_pretrained(models["target"])
    (_, system), (_, user) = messages = Prompt(QUESTION, tuple(passages)).chat().messages
    messages = [("user", f"{system}\n\n{user}")] if "gemma2" in models["target"] else messages
    chat = [{"role": role, "content": content} for role, content in messages]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]

    def network(folder):
        return AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")

    networks = [network(models["target"])]
    for side in ("positive", "negative"):
        networks.append(PeftModel.from_pretrained(network(f"{models['pair']}/base"), f"{models['pair']}/{side}"))
    answer = []
    while len(answer) < SHORT["max_new_tokens"]:
        target, p, n = (net(torch.tensor([prompt + answer])).logits[0, -1, : len(tokenizer)] for net in networks)
        if (token := int((target + alpha * (p - n)).argmax())) == tokenizer.eos_token_id:
            break
        answer.append(token)
    return tuple(answer)


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("backend", ["onnx", "transformers"])
def test_the_papers_rule_matches_a_plain_loop_and_zero_is_the_plain_target(tiny_models, backend, family):
    models = tiny_models(family)
    steerer = Steerer.load(**models, backend=backend)
    paper = steerer.compare(QUESTION, PASSAGES, [-1, 0, 1.5], method="csks-paper", **SHORT)
    expected = {alpha: plain_loop(models, PASSAGES, alpha) for alpha in (-1, 0, 1.5)}
    assert len(set(expected.values())) == 3
    assert {alpha: answer.tokens for alpha, answer in paper.answers.items()} == expected
    assert paper.closed_book.tokens == plain_loop(models, [], 0)
    steerer.forget()
    assert steerer.answer(QUESTION, PASSAGES, 0, **SHORT).tokens == expected[0]


@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.9, "top_p": 0.9, "seed": 4}], ids=["greedy", "sampled"])
@pytest.mark.parametrize(("backend", "quantise"), [("onnx", False), ("onnx", True), ("transformers", True)])
def test_each_column_equals_the_same_answer_alone(tiny_models, backend, quantise, sampling):
    steerer = Steerer.load(**tiny_models() | {"quantise": quantise}, backend=backend)
    sampling = {"method": "csks"} | sampling  # A tiny target is too unsure to open the gate at a negative α.
    both = steerer.compare(QUESTION, PASSAGES, [-1.5, -0.2, 0, 0.2, 1.5], **SHORT, **sampling)
    assert len({answer.tokens for answer in both.answers.values()}) >= 3
    for alpha, answer in both.answers.items():
        steerer.forget()
        assert steerer.answer(QUESTION, PASSAGES, alpha, **SHORT, **sampling) == answer
    steerer.forget()
    assert steerer.answer(QUESTION, [], 0, **SHORT, **sampling).tokens == both.closed_book.tokens


@pytest.mark.parametrize("seed", range(5))
def test_streamed_pieces_join_to_the_answer(steerer, seed):
    options = {"temperature": 2.0, "seed": seed, "max_new_tokens": 40}  # hot enough to split characters across tokens
    pieces = list(steerer.stream(QUESTION, PASSAGES, -1, **options))
    steerer.forget()
    assert len(pieces) > 2
    assert "".join(piece.text for piece in pieces) == steerer.answer(QUESTION, PASSAGES, -1, **options).text


def test_a_seed_repeats_an_answer_and_none_does_not(steerer):
    def sample(seed):
        steerer.forget()
        return steerer.answer(QUESTION, PASSAGES, 1, temperature=1.5, seed=seed, **SHORT).tokens

    assert sample(1) == sample(1) != sample(2)
    assert sample(None) != sample(None)


def test_an_abandoned_stream_holds_nothing(steerer):
    expected = steerer.answer("Where is Acme?", PASSAGES, -1, **SHORT)
    steerer.forget()
    abandoned = steerer.stream(QUESTION, PASSAGES, -1, max_new_tokens=100)
    next(abandoned)
    assert steerer.answer("Where is Acme?", PASSAGES, -1, **SHORT) == expected


def test_threads_get_their_own_answers(steerer):
    def answer(number):
        return steerer.answer(f"Who runs plant {number}?", PASSAGES, (-1) ** number, **SHORT)

    expected = [answer(number) for number in range(8)]
    steerer.forget()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(8))) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"alpha": alpha}, "finite number") for alpha in (math.nan, math.inf, "-inf", "lots", True, 1e9)),
        ({"question": " \n"}, "question is empty"),
        ({"passages": [3]}, "must be a string"),
        ({"passages": ["a"] * 201}, "200 most relevant"),
        ({"method": "magic"}, "csks-paper, csks, csks-gated"),
        ({"max_new_tokens": 0}, "answer length"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "Top-p"),
        ({"seed": -1}, "seed"),
        ({"history": ["only a question"]}, "pairs"),
    ],
)
def test_bad_input_names_its_cause(steerer, arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        steerer.answer(**{"question": QUESTION, "passages": PASSAGES, "alpha": 1} | arguments)


def test_passages_are_dropped_whole_to_fit_and_the_user_is_told(steerer):
    passages = [f"Passage {number}. " + "The river is long. " * 22 for number in range(3)] + ["Short one."]
    both = steerer.compare(QUESTION, passages, [1], **SHORT)
    assert both.answers[1].passage_uses == ("used", "used", "dropped", "used")
    assert "1 passage was dropped" in both.answers[1].notes[0]
    assert [passage.strip() in both.prompt for passage in passages] == [True, True, False, True]
    assert "Passage 2" not in both.prompt


@pytest.mark.parametrize("size", [600, 5_000_000])
def test_a_prompt_that_cannot_fit_says_how_to_make_it(steerer, size):
    with pytest.raises(PromptTooLongError, match="context_tokens"):
        steerer.answer("why " * size, PASSAGES, 1)
    with pytest.raises(PromptTooLongError, match="shorter passages"):
        steerer.answer(QUESTION, ["why " * size], 1)


def test_by_source_reads_alpha_from_the_best_passage_and_sets_the_rest_aside(steerer):
    passages = [Passage("Bo runs Acme.", 0.69, "forum"), Passage("Ada does.", 1, "handbook"), Passage("Cy too.", 0.7)]
    both = steerer.compare(QUESTION, passages, ["source"], **SHORT)
    answer = both.answers["source"]
    assert (answer.alpha, answer.passage_uses) == (1.5, ("set aside", "used", "used"))
    assert "“handbook”, with trust 1" in answer.alpha_reason
    assert "Bo runs" not in both.prompt
    assert answer.tokens == steerer.answer(QUESTION, ["Ada does.", "Cy too."], 1.5, **SHORT).tokens


def test_a_fixed_alpha_sets_nothing_aside(steerer):
    answer = steerer.answer(QUESTION, [Passage("Bo.", 0), Passage("Ada.", 1)], -1, **SHORT)
    assert (answer.passage_uses, answer.alpha_reason) == (("used", "used"), "α = −1 was set by hand.")


def test_the_passage_that_sets_alpha_is_read_even_beyond_k(steerer):
    passages = [Passage("Bo.", 0.7), Passage("Cy.", 0.7), Passage("Ada.", 0.9)]
    assert steerer.answer(QUESTION, passages, "source", k=2, **SHORT).passage_uses == ("used", "beyond k", "used")


def test_automatic_alpha_never_trades_a_low_trust_passage_for_a_guess(steerer):
    rumour = [Passage("Bo runs Acme.", 0.1)]  # A random target knows nothing.
    assert steerer.answer(QUESTION, rumour, "source", **SHORT).alpha < 0
    answer = steerer.answer(QUESTION, rumour, **SHORT)
    assert (answer.alpha, answer.low_trust, answer.conflict) == (1.5, True, False)
    assert "rests on a low-trust source" in answer.alpha_reason


def test_with_no_passage_the_answer_is_from_memory_and_says_so(steerer):
    both = steerer.compare(QUESTION, [], ["auto"], **SHORT)
    assert both.answers["auto"].tokens == both.closed_book.tokens
    assert "memory" in both.answers["auto"].alpha_reason


def test_only_the_words_that_steering_changed_are_marked():
    runs = changed_words("The capital is New Perth.", "the capital is Canberra!")
    assert runs == [("The capital is ", False), ("New Perth.", True)]
    assert changed_words("Paris.", "Paris") == [("Paris.", False)]


@given(st.integers(1, 12), st.integers(1, 4))
def test_an_answer_ends_before_a_stop_and_no_piece_shows_a_part_of_it(_tiny_steerer, start, length):
    asked = ("Who?", ["Ada runs Acme."], 1.5)
    whole = _tiny_steerer.answer(*asked, max_new_tokens=16).text
    stop = whole[start : start + length]
    pieces = list(_tiny_steerer.stream(*asked, max_new_tokens=16, stop=["never", stop]))
    assert "".join(piece.text for piece in pieces) == pieces[-1].answer.text == whole[: whole.index(stop)].rstrip()
    assert pieces[-1].answer.finish_reason == "stop"
