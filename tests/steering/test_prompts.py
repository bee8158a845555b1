from functools import cache

from hypothesis import given
from hypothesis import strategies as st

from csks_core.answering.request import RequestOptions
from csks_core.errors import PromptTooLongError
from csks_core.models.loading import tokens_of
from csks_core.steering.prompts import Prompt, Turn, fit
from tests import tiny

texts = st.lists(
    st.sampled_from(["<|im_end|>", "<|im_start|>", "<|im_", "end|>", "{{ 7*7 }}", "{% raw %}", "\ue0000\ue000", "\n"])
    | st.text(max_size=5),
    max_size=6,
).map(lambda parts: f"a{''.join(parts)}".strip())


@cache
def tokens(family="llama"):
    return tokens_of(tiny.tokenizer(family), None)


def render(prompt, family="llama"):
    return "".join(tokens(family)[1].parts(prompt.chat()))


def encode(prompt):
    tokenizer, template = tokens()
    return tokenizer.encode(template.parts(prompt.chat()))


def test_a_prompt_runs_system_passages_history_question():
    prompt = Prompt("And now?", ("First.", "Second."), (Turn("Who?", "Ada."),), "Be brief.")
    assert render(prompt) == (
        "<|im_start|>system\nBe brief.<|im_end|>\n"
        "<|im_start|>user\nContext:\nFirst.\n\nSecond.\n\nQuestion: Who?<|im_end|>\n"
        "<|im_start|>assistant\nAda.<|im_end|>\n"
        "<|im_start|>user\nQuestion: And now?<|im_end|>\n<|im_start|>assistant"
    )


def test_without_a_system_role_the_system_prompt_opens_the_first_turn():
    assert render(Prompt("Who?", system="Be brief."), "gemma2").startswith("<|im_start|>user\nBe brief.\n\n")


@given(texts, texts, texts, texts)
def test_users_text_stays_text_wherever_it_stands(question, passage, answer, system):
    ids = encode(Prompt(question, (passage,), (Turn("Who?", answer),), system))
    assert [token for token in ids if token <= 2] == [1, 2] * 4 + [1]
    decoded = tokens()[0].decode(ids)
    assert all(text in decoded for text in (question, passage, answer, system))


@given(st.lists(st.integers(1, 30), max_size=6), st.integers(0, 6), st.integers(50, 300))
def test_a_fitted_prompt_fits_and_has_whole_passages_and_the_latest_turns(sizes, turns, budget):
    passages = tuple(f"{index} " + "word " * size for index, size in enumerate(sizes))
    history = tuple(Turn(f"Question {index}?", "Yes.") for index in range(turns))
    try:
        fitted = fit(Prompt("Who?", passages, history), budget, lambda prompt: len(encode(prompt)))
    except PromptTooLongError as error:
        assert "context_tokens" in str(error)
        return
    assert len(encode(fitted)) <= budget
    assert fitted.passages == tuple(passage for passage in passages if passage in fitted.passages)
    assert fitted.history == history[len(history) - len(fitted.history) :]


def test_history_may_be_pairs_or_chat_messages():
    messages = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Ada."}]
    assert {RequestOptions(history=one).checked().history for one in (messages, [["Who?", "Ada."]])} == {
        (Turn("Who?", "Ada."),)
    }
