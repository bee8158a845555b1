"""What is checked without a model. With no judge, a sentence whose words and values are all there is `unchecked`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csks_core import Passage
from csks_core.settings import Settings
from csks_core.verifying.checks import ModelVerifier
from csks_core.verifying.claims import finished_part
from csks_core.verifying.findings import Claim
from csks_core.verifying.models import CheckModels
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import sentences


def check(question, *passages):
    given = [one if isinstance(one, Passage) else Passage(one) for one in passages]
    return ModelVerifier(CheckModels(Settings.load(reader="none", judge="none")), ParsedQuestion(question), given)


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
    first, second = cited(
        "It lasts 5 years. It is paid by Ben Jonson.", "How long is the warranty?", "Five years ago.", own
    )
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
        ("It sold 2.5 billion kettles.", "2.5 billion"),
        ("They opened the plant on 5 March 2020.", "5 March 2020"),
        ("They opened the plant and its shop in May 2019.", "May 2019"),
        ("The plant was opened by Cy Lee.", "Cy Lee"),
        ("Call client.close_all() or set max_age.", "client.close_all"),
        ("Call `shutdown` or set max_age in version 0.17.0.", "shutdown"),
        ("Set max_age in version 0.18.0.", "0.18.0"),
        ("It is part XK-4472.", "XK-4472"),
        ("```python\n# Shut down with Care, after 300 s\nown = client.close()\nprint(own)\n```", None),
        ("```python\nclient.close(force_all=True)\n```", "force_all"),
        ("According to passage 2, it has 1200 staff [3].", None),
        ("It was closed and demolished.", ""),
    ],
)
def test_what_no_passage_has_is_never_supported(answer, missing):
    first, *_ = cited(answer, "What about the plant?", FACTS)
    assert (first.unchecked, first.missing) == (missing is None, (missing,) if missing else ())
    assert not first.supported


@pytest.mark.parametrize(("answer", "supported"), [("90 million Swiss Francs.", True), ("90 million Euros.", False)])
def test_a_currency_may_be_spelled_out(answer, supported):
    assert cited(answer, "What were the sales?", "In millions of CHF\nSales: 90")[0].unchecked == supported


@pytest.mark.parametrize(("title", "missing"), [("Sales (in millions)", ()), ("Sales", ("$708 million",))])
def test_a_tables_title_may_give_its_scale_and_a_code_may_have_a_space(title, missing):
    assert cited("IFRS9 sales were $708 million.", "Sales?", f"{title}\n| IFRS 9 | $708 |")[0].missing == missing


def test_the_question_vouches_for_nothing_but_a_passages_fields_do():
    question, answer = "What is the limit in 0.19?", "In 0.19 the limit is 500."
    assert cited(answer, question, "The limit is 500.")[0].missing == ("0.19",)
    assert cited(answer, question, Passage("The limit is 500.", fields={"version": "0.19.2"}))[0].unchecked


@pytest.mark.parametrize(
    "said", ["Here's an example:", "Sure!", "Would you like to know more?", "The passages do not say.", "**Steps:**"]
)
def test_a_sentence_that_claims_nothing_has_no_mark(said):
    assert cited(said, "Who runs Acme?", "Here is an example. Ada runs Acme.") == ()


def test_a_lead_in_that_invents_is_marked_and_one_whose_code_is_left_out_goes_with_it():
    own = check("How do I stop it?", "Call stop_all() to stop it.")
    assert own.citations("Call `halt_all` like this:", [0])[0].missing == ("halt_all",)
    said = "Call stop_all() to stop it. For example:\n```\n%s()\n```"
    assert own.verdict(said % "halt_all", [0]).text == "Call stop_all() to stop it."
    assert own.verdict(said % "stop_all", [0]).text == said % "stop_all"


def test_where_documents_disagree_no_other_value_is_passed():
    own = check("How much leave is there?", "Leave is 20 days. Leave is 25 days. Leave is 30 days.")
    listed = [Claim(answer=answer, trust=0.7) for answer in ("20 days", "25 days")]
    assert not own.verdict("Leave is 30 days.", [0], listed).text
    assert own.verdict("Leave is 25 days. Leave is 30 days.", [0], listed).text == "Leave is 25 days."


def test_a_verdict_keeps_the_supported_sentences_with_their_citations():
    verdict = check("Who runs Acme?", "Ada runs Acme. The plant is in Leeds.").verdict(
        "Ada runs Acme. She has 40 dogs. The plant is in Leeds.", [0]
    )
    assert (verdict.text, verdict.dropped) == ("Ada runs Acme. The plant is in Leeds.", 1)
    assert all(verdict.text[one.start : one.end] in one.quote for one in verdict.citations)


@pytest.mark.parametrize(
    "answer", ["", "It is run by Bo. Acme is in Leeds.", "The context does not say who runs Acme."]
)
def test_no_threshold_passes_an_answer_that_opens_unsupported(answer):
    assert not check("Who runs Acme?", "Acme is in Leeds. We do not say who runs it.").verdict(answer, [0]).passes(0)


PIECES = st.sampled_from([*"Ada runs not 5 May 2020 1,200 ² ½ İ ß 東 é ` ``` a.b - * Yes No".split(), *" \n.:!", ". "])
TEXTS = st.lists(PIECES, max_size=25).map(" ".join) | st.text(max_size=60)


@given(TEXTS, TEXTS, st.lists(TEXTS, max_size=3))
def test_quotes_are_verbatim_and_marks_are_on_whole_sentences(answer, question, passages):
    own = check(question, *passages)
    found = own.citations(answer, range(len(passages)))
    assert {(one.start, one.end) for one in found} <= set(sentences(answer))
    for one in found:
        assert one.unchecked == (one.passage is not None) and not (one.unchecked and one.missing)
        assert not one.unchecked or passages[one.passage][one.quote_start : one.quote_end] == one.quote != ""
    assert 0 <= own.verdict(answer, range(len(passages))).support <= 1


PARTS = [
    "Ada runs Acme.",
    "Dr. Obi runs it.",
    "It has 40 dogs.",
    "See:",
    "1.",
    "No.",
    "5",
    "runs",
    "`Ada. Acme`",
    "```",
]


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", "\n", "\n\n", "\n- "])), max_size=8))
def test_what_is_kept_of_a_growing_answer_is_never_taken_back(parts):
    own, answer = check("Why Acme?", "Ada runs Acme. Dr. Obi runs it. No. 5 runs."), "".join(map("".join, parts))
    whole = own.verdict(answer, [0]).text
    assert all(whole.startswith(own.verdict(finished_part(answer[:end]), [0]).text) for end in range(len(answer)))


@pytest.mark.parametrize(
    ("question", "english"),
    [("Wat is de hoofdstad van Nederland?", False), ("Is Leeds big?", True), ("Do you ship to Oslo?", True)],
)
def test_the_checks_tell_english_as_search_does(question, english):
    assert ParsedQuestion(question).english == english
