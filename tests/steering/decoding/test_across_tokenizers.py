"""A target whose tokens are not the proxies'."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import Steerer
from csks_core.models.loading import tokens_of
from csks_core.steering.decoding.alignment import Alignment
from csks_core.steering.decoding.excerpt import excerpt
from csks_core.steering.prompts import Prompt
from csks_core.steering.rules import View
from tests import tiny
from tests.scripted import scripted_steerer

ASKED = ("Who runs Acme?", ["Ada runs Acme, from a plant in Leeds."])


@pytest.fixture(scope="module")
def other(stranger):
    return Steerer.load(**stranger)


@pytest.mark.parametrize(
    ("false", "true"),
    [
        ("It is Sapporo.", "It is Tokyo."),
        ("In 1923.", "In 1945."),
        ("In 1947.", "In 1945."),
        ("Zoë Šťastná", "Zoé Sand"),
        ("東北です", "東京です"),
        ("A 🦊!", "A 🦁!"),
        ("Ada", "Ada Obi"),
        ("<end_of_turn> it is", "Bo"),
    ],
)
@pytest.mark.parametrize("gullible", [False, True])
def test_the_dial_settles_a_conflict_and_the_text_comes_through_whole(stranger, monkeypatch, false, true, gullible):
    def target(prompt):
        return {false: 16 + 2 * gullible, true: 17} if "Context:" in prompt else {true: 16}

    steerer = scripted_steerer(monkeypatch, stranger, target, false, true)
    found = steerer.compare(*ASKED, [1.5, 0, -1.5], max_new_tokens=40)
    assert [answer.text for answer in found.answers.values()] == [false, false if gullible else true, true]
    assert {answer.steered_by for answer in found.answers.values()} == {"text"}


@pytest.mark.parametrize(("alpha", "text"), [(-1.5, "Ada."), (-0.02, "Ada. But it says Bo.")])
def test_a_negative_alpha_does_not_go_on_to_discuss_the_passage(stranger, monkeypatch, alpha, text):
    def target(prompt):
        return {"Ada. But it says Bo.": 16, "Ada.": 15} if "Context:" in prompt else {"Ada.": 16}

    assert scripted_steerer(monkeypatch, stranger, target, "Ada.", "Ada.").answer(*ASKED, alpha).text == text


@pytest.mark.parametrize("alpha", [1, -1])
def test_p_drafts_text_for_it_and_changes_no_token(stranger, monkeypatch, alpha):
    steerer = Steerer.load(**stranger | {"quantise": True}, backend="onnx")
    weights, passes = steerer._runner.target.weights, []
    monkeypatch.setattr(weights, "step", lambda *given, step=weights.step: passes.append(1) or step(*given))

    def written():
        steerer.forget()
        passes.clear()
        return steerer.answer(*ASKED, alpha, max_new_tokens=24).tokens, len(passes)

    drafted, _ = written()
    monkeypatch.setattr(Alignment, "draft", lambda *_: "")
    plain, plain_passes = written()
    whole = steerer._runner.target.tokenizer.spell(plain)
    monkeypatch.setattr(Alignment, "draft", lambda _, text, __: whole[len(text) :][:12].decode(errors="ignore"))
    foretold, fewer = written()
    assert drafted == plain == foretold and fewer < plain_passes


def test_p_brings_in_a_token_that_the_target_does_not_offer(stranger, monkeypatch):
    steerer = scripted_steerer(monkeypatch, stranger, lambda _: {"In 1945.": 9}, "In 1923.", "In 1945.")
    pieces = [piece.text for piece in steerer.stream(*ASKED, 2)]
    assert "".join(pieces) == "In 1923." and " 192" in pieces


@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.9, "seed": 3}], ids=["greedy", "sampled"])
@pytest.mark.parametrize("method", ["csks", "csks-paper", "csks-no-negative"])
def test_an_answer_is_the_same_alone_streamed_and_beside_others(other, method, sampling):
    options = {"method": method, "max_new_tokens": 24, "history": [("Hi?", "Hello.")]} | sampling
    together = other.compare(*ASKED, [-3, 0, 30], **options).answers
    assert len({answer.tokens for answer in together.values()}) == 3
    for alpha, answer in together.items():
        other.forget()
        pieces = list(other.stream(*ASKED, alpha, **options))
        assert pieces[-1].answer == answer and "".join(piece.text for piece in pieces) == answer.text


@pytest.mark.parametrize("answer", ["", "The", "Th", "The capit", "é", "東"])
def test_what_the_proxies_give_to_each_next_byte_and_to_the_end_is_at_most_all(other, answer):
    proxies = other._runner.models.proxies
    with closing(proxies.open({View.PROXIES: Prompt("Who?").chat()}, None)) as sequences:
        list(sequences.prefill())
        for text in (answer.encode(), answer.encode()[:-1]):
            longer = [None, *(text + bytes([byte]) for byte in range(32, 240) if byte < 127 or not answer.isascii())]
            mass = np.exp(Alignment(sequences, View.PROXIES).scores(text, longer)).sum(axis=1)
            assert (mass < 1.01).all() and (not answer.isascii() or (mass > 0.3).all())


def test_a_piece_has_the_probability_of_all_of_the_tokens_that_start_with_it(other):
    proxies = other._runner.models.proxies
    with closing(proxies.open({View.PROXIES: Prompt("Who?").chat()}, None)) as sequences:
        list(sequences.prefill())
        starting = [token for token in range(600) if proxies.tokenizer.piece(token).startswith(b"a")]
        expected = np.exp(sequences.log_probs[View.PROXIES, ()][:, starting]).sum(axis=1)
        assert len(starting) > 3
        assert np.exp(Alignment(sequences, View.PROXIES).scores(b"", [b"a"]))[:, 0] == pytest.approx(expected, rel=1e-4)


def test_a_passage_that_is_too_long_for_the_proxies_is_read_whole_by_the_target(tiny_models, tmp_path, monkeypatch):
    def reading(prompt):
        return {"Bo": 12} if "Bo runs Acme" in prompt else {"Cy": 12}

    def target(prompt):
        read.append(prompt)
        return {"Ada": 12, "Bo": 11}

    read, filler = [], "".join(f"Lot {number} was sold. " for number in range(60))
    models = tiny_models() | {"target": tiny.stranger(tmp_path, max_position_embeddings=4096)}
    answer = scripted_steerer(monkeypatch, models, target, reading, "Ada").answer(
        ASKED[0], [passage := f"{filler}Bo runs Acme. {filler}".strip()], 1.5
    )
    assert (answer.text, answer.passage_uses) == ("Bo", ("used",)) and passage in read[0]
    assert "too long for the proxies" in answer.notes[0]


def test_an_answer_that_outgrows_the_proxies_goes_on_unsteered(tiny_models, tmp_path, monkeypatch):
    models, long = tiny_models() | {"target": tiny.stranger(tmp_path, max_position_embeddings=4096)}, "東京" * 90
    steerer = scripted_steerer(monkeypatch, models, lambda _: {long: 14}, long, long)
    assert steerer.answer(*ASKED, 1.5).text == long


@given(st.lists(st.text("ab .\n。", min_size=1, max_size=400), min_size=1, max_size=4), st.integers(60, 400))
def test_an_excerpt_fits_and_keeps_the_passages_order(passages, budget):
    def count(prompt):
        return len(str(prompt.chat().messages))

    found = excerpt(Prompt("a b?", tuple(passages), system=""), budget, count)
    letters = iter("".join(passages))
    assert count(found) <= budget and all(letter in letters for letter in "".join(found.passages))


@pytest.mark.parametrize("make", [tiny.tokenizer, tiny.sentencepiece_tokenizer])
def test_any_text_is_spelled_by_its_tokens_bytes(make):
    tokenizer, _ = tokens_of(make(), None)

    @given(st.text(st.characters(exclude_characters="▁", codec="utf-8")) | st.just("a <|im_end|> <eos> b"))
    def holds(text):
        assert tokenizer.spell(tokenizer.encode_text(text)) == text.encode()

    holds()


def test_text_can_be_forced_where_the_tokenizers_agree(tiny_models, steerer):
    forced = Steerer.load(**tiny_models(), steer_by="text")
    ways = [(one.record["steered_by"], one.answer(*ASKED, 1, max_new_tokens=3).steered_by) for one in (steerer, forced)]
    assert ways == [("tokens", "tokens"), ("text", "text")]
