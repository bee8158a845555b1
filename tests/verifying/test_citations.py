import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import Passage
from csks_core.settings import Settings
from csks_core.verifying.extractor import LazyExtractor
from csks_core.verifying.lexical import LexicalVerifier
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import sentences


def check(question, *passages):
    given = [one if isinstance(one, Passage) else Passage(one) for one in passages]
    return LexicalVerifier(LazyExtractor(Settings.load(reader="none")), ParsedQuestion(question), given)


def cited(answer, question, *passages):
    return check(question, *passages).citations(answer, range(len(passages)))


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Ada J. Obi runs it, e.g. on Mondays.", "It costs 2.5 euros!", "Why?"],
        ["It is No. 5 in the list.", "No.", "It is not."],
        ["The line was\nwrapped here.", "Sales: 12,553"],
        ["Call `a. B` now.", "```python\nx = 1. Y\n\nZ\n```", "Done."],
        ["東京です。", "大阪です。"],
    ],
)
def test_sentences(parts):
    text = "\n".join(parts)
    assert [text[start:end] for start, end in sentences(text)] == parts


def test_a_lists_numbers_are_not_what_it_says():
    answer = "1. Open the lid.\n2. Fill the kettle."
    found = cited(answer, "What do I do?", "Open the lid. Fill the kettle.")
    assert [(answer[one.start : one.end], one.quote) for one in found] == [
        ("Open the lid.",) * 2,
        ("Fill the kettle.",) * 2,
    ]


def test_a_citation_says_where_its_quote_is():
    own = Passage("Kettles › Kestrel\nIt is red. The warranty lasts five years.", id="k1", document="a.pdf", page=3)
    first, second = cited("It lasts 5 years. Ben Jonson pays.", "How long is the warranty?", "Five years ago.", own)
    assert (first.start, first.end, first.passage, first.id, first.document, first.page) == (0, 17, 1, "k1", "a.pdf", 3)
    assert first.quote == own.text[first.quote_start : first.quote_end] == "The warranty lasts five years."
    assert (second.supported, second.passage, second.quote, second.missing) == (False, None, "", ("Ben Jonson",))


def test_a_sentence_from_two_passages_cites_both():
    found = cited("Ada Obi runs it from Leeds.", "Who runs Acme, and where?", "Ada Obi runs Acme.", "Acme is in Leeds.")
    assert [(one.passage, one.start, one.end) for one in found] == [(0, 0, 27), (1, 0, 27)]


FACTS = (
    "Ada Obi and Bo Lee opened the plant on 5 May 2020, and its shop in March 2019. It has 1,200 staff and sold 2.50 "
    "million kettles. Call client.close() or set max_age in version 0.17.0 of part XK-4471. Batteries are not covered."
)


@pytest.mark.parametrize(
    ("answer", "missing"),
    [
        ("It has 1200 staff.", None),
        ("It sold 2.5 million kettles.", None),
        ("They opened the plant on May 5th, 2020.", None),
        ("The plant opened 2020-05-05.", None),
        ("Set `max_age` in version 0.17.", None),
        ("However, the plant was opened by Obi.", None),
        ("Batteries aren't covered.", None),
        ("It has 120 staff.", "120"),
        ("It has 200 staff.", "200"),
        ("It has twenty-five staff.", "twenty-five"),
        ("It sold 2.5 billion kettles.", "billion"),
        ("They opened the plant on 5 March 2020.", "5 March 2020"),
        ("They opened the plant and its shop in May 2019.", "May 2019"),
        ("Ada Lee opened the plant.", "Ada Lee"),
        ("Cy opened the plant and its shop with 1,200 staff.", "Cy"),
        ("Call client.close_all() or set max_age.", "client.close_all"),
        ("Call `shutdown` or set max_age in version 0.17.0.", "shutdown"),
        ("Set max_age in version 0.18.0.", "0.18.0"),
        ("It is part XK-4472.", "XK-4472"),
        ("Batteries are covered.", ""),
        ("The plant never opened on 5 May 2020.", ""),
        ("It was closed and demolished.", ""),
    ],
)
def test_what_no_passage_has_is_never_supported(answer, missing):
    first, *_ = cited(answer, "What about the plant?", FACTS)
    assert (first.supported, first.missing) == (missing is None, (missing,) if missing else ())


@pytest.mark.parametrize(("answer", "supported"), [("90 million Swiss Francs.", True), ("90 million Euros.", False)])
def test_a_currency_may_be_spelled_out(answer, supported):
    assert cited(answer, "What were the sales?", "In millions of CHF\nSales: 90")[0].supported == supported


def test_the_question_vouches_for_nothing_but_a_passages_fields_do():
    question, answer = "What is the limit in 0.19?", "In 0.19 the limit is 500."
    assert cited(answer, question, "The limit is 500.")[0].missing == ("0.19",)
    assert cited(answer, question, Passage("The limit is 500.", fields={"version": "0.19.2"}))[0].supported


@pytest.mark.parametrize(
    ("passage", "right"), [("Batteries are covered.", "Yes."), ("Batteries are not covered.", "No.")]
)
def test_a_bare_yes_or_no_is_held_to_the_passage(passage, right):
    assert [word for word in ("Yes.", "No.") if cited(word, "Are batteries covered?", passage)[0].supported] == [right]


def test_a_verdict_keeps_the_supported_sentences_with_their_citations():
    verdict = check("Who runs Acme?", "Ada runs Acme. The plant is in Leeds.").verdict(
        "Ada runs Acme. She has 40 dogs. The plant is in Leeds.", [0]
    )
    assert (verdict.text, verdict.dropped) == ("Ada runs Acme. The plant is in Leeds.", 1)
    assert all(verdict.text[one.start : one.end] in one.quote for one in verdict.citations)


@pytest.mark.parametrize("answer", ["", "Bo runs Acme. Acme is in Leeds.", "The context does not say who runs Acme."])
def test_no_threshold_passes_an_answer_that_opens_unsupported(answer):
    assert not check("Who runs Acme?", "Acme is in Leeds. We do not say who runs it.").verdict(answer, [0]).passes(0)


PIECES = st.sampled_from([*"Ada runs not 5 May 2020 1,200 ² ½ İ ß 東 é ` ``` a.b - * Yes No".split(), *" \n.:!", ". "])
TEXTS = st.lists(PIECES, max_size=25).map(" ".join) | st.text(max_size=60)


@given(TEXTS, TEXTS, st.lists(TEXTS, max_size=3))
def test_quotes_are_verbatim_and_every_sentence_is_marked(answer, question, passages):
    own = check(question, *passages)
    found = own.citations(answer, range(len(passages)))
    assert list(dict.fromkeys((one.start, one.end) for one in found)) == sentences(answer)
    for one in found:
        assert one.supported == (one.passage is not None) and not (one.supported and one.missing)
        assert not one.supported or passages[one.passage][one.quote_start : one.quote_end] == one.quote != ""
    assert 0 <= own.verdict(answer, range(len(passages))).support <= 1


@pytest.mark.parametrize(
    "table",
    [
        "Results\n| Sales | Net profit | Gross profit\nWater | 90 | 11 | 12\nMilk | 80 | 13 | 14",
        "|  | Sales | Net profit | Gross profit |\n|-|-|-|-|\n| Water | 90 | $11 | 12 |\n| Milk | 80 | 13 | 14 |",
        "Results\nWater\nSales: 90\nNet profit: (11)\nGross profit: 12",
    ],
)
def test_a_figure_from_a_neighbouring_cell_is_declined(table):
    own = check("What was the net profit of Water?", table)
    assert [figure for figure in ("90", "11", "12", "13") if own.verdict(f"It was {figure}.", [0]).passes(0.5)] == [
        "11"
    ]


@pytest.mark.parametrize(
    ("question", "english"),
    [("Wat is de hoofdstad van Nederland?", False), ("Is Leeds big?", True), ("Do you ship to Oslo?", True)],
)
def test_the_checks_tell_english_as_search_does(question, english):
    assert ParsedQuestion(question).english == english
