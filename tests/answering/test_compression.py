import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import Steerer
from csks_core.answering.compression import Compressor, compressed, joined
from csks_core.passages import Passage
from tests.scripted import scripted_steerer

FILLER = " ".join(f"The canteen on floor {number} serves soup at noon." for number in range(8))
TABLE = """Half-year results
| | 2023 | 2022 |
| --- | --- | --- |
| | CHF m | CHF m |
| Sales | 46,293 | 45,580 |
| Expenses: | | |
| Marketing | 8,100 | 8,000 |
| Research | 812 | 805 |
| Research grants | 12 | 9 |"""


def read(question, *texts, earlier=()):
    """With a reranker that is sure of the sentences that have "port"."""

    def score(_, sentences):
        return [9.0 if "port" in re.split("[.:] ", sentence)[-1] else -9.0 for sentence in sentences]

    return list(map(joined, texts, compressed(score, question, earlier, list(map(Passage, texts)))))


def test_a_sentence_keeps_its_heading_what_it_refers_to_and_what_follows():
    text = f"Manual > Network\n{FILLER} The gateway is old. It listens on port 81. Keep that closed. {FILLER}"
    kept = "Manual > Network\nThe gateway is old. It listens on port 81. Keep that closed."
    assert read("Which port is used?", text) == [kept]


def test_every_passage_keeps_a_sentence_so_that_its_trust_still_counts():
    found = read("Which port is used?", f"{FILLER} The port is 81.", f"Lunch\n{FILLER}")
    assert found == ["The port is 81.", "Lunch\nThe canteen on floor 0 serves soup at noon."]


@pytest.mark.parametrize("announced", ["- 81\n- 82\n- 83", "```python\nfirst = 81\n\nsecond = 82\n```"])
def test_a_list_or_code_stays_whole_with_the_line_that_announces_it(announced):
    kept = f"The port is set so:\n{announced}"
    assert read("Which port is used?", f"{FILLER}\n{kept}\n{FILLER}") == [kept]


def test_a_list_items_later_sentence_keeps_the_one_that_names_the_item():
    item = "- listen - Where to listen. Defaults to port 81."
    text = f"{FILLER} Two settings exist.\n- colour - Of the logo. Red by default.\n{item}"
    assert read("Which port is used?", text) == [f"Two settings exist.\n{item}"]


def test_a_table_keeps_its_headers_and_the_rows_that_are_named():
    lines = TABLE.split("\n")
    kept = [line for line in lines if not line.startswith(("| Sales", "| Marketing"))]
    assert read("What was the research in 2022?", TABLE, FILLER)[0].split("\n") == kept


@pytest.mark.parametrize("question", ["Which was the largest of research and the rest?", "What was the profit?"])
def test_a_table_is_whole_where_rows_are_compared_or_none_is_named(question):
    assert read(question, TABLE, f"{FILLER} The port is 81.")[0] == TABLE


def test_a_record_is_whole():
    record = "Servers\nName: Kestrel\nOwner: Ada\nRack: 4\nIts port: 81"
    assert read("Which port is used?", record, FILLER)[0] == record


@pytest.mark.parametrize(
    "question",
    ["Summarise the port.", "Why is the port shut?", "What is this about?", "Give the main points", "Welcher Port?"],
)
def test_a_summary_or_an_open_question_keeps_everything(question):
    assert read(question, text := f"{FILLER} The port is 81.") == [text]


def test_where_no_sentence_answers_all_is_kept():
    assert read("Which soup is served?", FILLER) == [FILLER]


PIECES = ["The port is 81. ", "It is shut. ", "\n", "\n\n", "| a | 1 |\n", "| --- |\n", "```\n", "- ", "Use:", "# é😀"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), max_size=3))
def test_spans_are_in_order_within_their_text(texts):
    texts = [*texts, f"{FILLER} The port is 81."]
    found = compressed(
        lambda _, own: [9.0 - len(one) % 3 * 9 for one in own], "Which port is a?", (), list(map(Passage, texts))
    )
    for text, spans in zip(texts, found, strict=True):
        edges = [0, *(edge for span in spans or () for edge in span), len(text)]
        assert all(first <= second for first, second in pairwise(edges))
        assert bool(joined(text, spans).strip()) == bool(text.strip())


def test_the_reranker_reads_a_bounded_number_of_sentences(settings, monkeypatch):
    counts = []
    monkeypatch.setattr(Compressor, "_score", lambda _, q, own: counts.append(len(own)) or [9.0] * len(own))
    found = Compressor(settings)("Which port is used?", (), [Passage(FILLER * 200)] * 200)
    assert counts == [150] and found[2:] == [None] * 198


def test_a_programs_passages_are_cut_only_if_it_asks_and_citations_point_into_the_whole(tiny_models, monkeypatch):
    said, text = "The port is 81.", f"{FILLER} The port is 81."
    monkeypatch.setattr(Compressor, "_score", lambda _, q, own: [9.0 if "port" in one else -9.0 for one in own])
    steerer = scripted_steerer(monkeypatch, tiny_models(), lambda _: {said: 12}, said, said)
    whole, cut = (
        steerer.compare("Which port?", [text], [1], max_new_tokens=20, **own) for own in ({}, {"compress": True})
    )
    assert "canteen" in whole.prompt and whole.answers[1].read == (None,) and "canteen" not in cut.prompt
    answer, span = cut.answers[1], (len(FILLER) + 1, len(text))
    assert answer.read == ((span,),) and answer.passages[0].text == text
    assert [(one.quote_start, one.quote_end) for one in answer.citations] == [span]


@pytest.mark.full
def test_the_real_reranker_keeps_the_sentence_that_answers_in_other_words(tiny_models):
    text = f"{FILLER} Ada Obi has been the company's chief executive since 2019."
    steerer = Steerer.load(**tiny_models(), backend="onnx")
    (spans,) = steerer.answer("Who is the CEO of the company?", text, 0, compress=True, max_new_tokens=1).read
    assert joined(text, spans) == text[len(FILLER) + 1 :]
