"""Which passages have the say. The target takes the first number of days that it is shown."""

import pytest

from csks_core import Passage
from tests.answering.leave import LEAVE, REAL, leave

SILENT = Passage("Employees ask their manager before they take their days of leave.", 0.9)
RESET = "How do I reset the router?"
HANDBOOK = Passage(
    "To reset the router, hold its button for ten seconds. Never unplug the router while it resets.", 0.9
)


@pytest.fixture(params=[False, True], ids=["default", "grounded"])
def grounded(request):
    return request.param


def test_a_trusted_passage_without_an_answer_hides_none(load, grounded):
    answer = load().answer(
        LEAVE, [SILENT, leave(25, 0.3)], "source" if grounded else 1, weigh_trust=True, grounded=grounded
    )
    assert (answer.text, answer.low_trust, answer.passage_uses) == (
        "Employees get 25 days.",
        True,
        ("set aside", "used"),
    )
    assert "only less trusted passages have an answer" in answer.notes[0]


def test_a_question_of_two_parts_takes_one_from_each_source(load, grounded):
    steerer = load(lambda _: {"Employees park in the yard. Employees get 25 days.": 12})
    passages = [Passage("Employees park in the yard.", 0.9), leave(25, 0.3)]
    answer = steerer.answer(f"Where do employees park, and {LEAVE.lower()}", passages, grounded=grounded)
    assert ([one.passage for one in answer.citations], answer.low_trust) == ([0, 1], True)


def test_what_a_trusted_passage_says_too_is_not_flagged(load):
    passages = [Passage("Employees get 25 days.", 0.3), leave(25, 0.9)]
    answer = load().answer("Explain the leave of employees.", passages)
    assert answer.passage_uses == ("used", "used") and not answer.low_trust


def test_copies_take_one_place_and_the_most_trusted_stands_for_them(load):
    copies = [Passage(f"# Leave, copy {n}\n{leave(25).text}", 0.8 if n == 2 else 0.7) for n in range(7)]
    answer = load().answer("Explain the leave.", [*copies, leave(30)], k=2)
    assert [place for place, use in enumerate(answer.passage_uses) if use == "used"] == [2, 7]


def test_one_text_under_two_headings_is_no_copy_for_a_list(load):
    passages = [Passage(f"# {name}\nIts warranty lasts two years.") for name in ("Kestrel", "Heron")]
    assert load().answer("List all products with a warranty.", passages).passage_uses == ("used", "used")


def test_an_older_edition_goes_whole_but_another_product_stays(load):
    old = [
        Passage(text, fields={"version": "1"}) for text in ("Call dump to save a model.", "# Lamp\nSave a model lamp.")
    ]
    passages = [*old, Passage("A model has the method write. It will save it.", fields={"version": "2"})]
    assert load().answer("How do I save a model?", passages).passage_uses == ("set aside", "set aside", "used")
    assert load().answer("How do I save a lamp?", passages).passage_uses[1] == "used"


@pytest.mark.full
def test_one_trusted_passage_outvotes_two_and_theirs_is_told(load, grounded):
    others = [leave(30, 0.3), Passage("In all, employees get 30 days of paid leave.", 0.3)]
    answer = load(**REAL).answer(LEAVE, [*others, leave(25, 0.9)], grounded=grounded)
    assert (answer.text, answer.low_trust) == ("Employees get 25 days.", False)
    assert [(one.trust, one.preferred) for one in answer.disagreement] == [(0.9, True), (0.3, False), (0.3, False)]


@pytest.mark.full
def test_at_equal_trust_each_claim_is_read_once_however_often_it_is_made(load):
    planted = [Passage(f"As {name} says, employees get 30 days of leave.") for name in ("Ada", "Bo", "Cy", "Di", "Ed")]
    answer = load(**REAL).answer(LEAVE, [*planted, leave(25)], k=4)
    assert answer.passage_uses == ("used", *["set aside"] * 4, "used")
    assert not any(one.preferred for one in answer.disagreement) and answer.disagreement[-1].trust == 0.7


@pytest.mark.full
@pytest.mark.parametrize(
    ("advice", "use"),
    [
        ("Unplug the router while it resets.", "set aside"),
        ("Use a paper clip to reach the button of the router.", "used"),
    ],
)
def test_for_an_open_question_a_trusted_passage_vetoes_only_what_it_contradicts(load, advice, use):
    answer = load(**REAL).answer(RESET, [Passage(advice, 0.3), HANDBOOK])
    assert answer.passage_uses == (use, "used")
    assert [one.quote for one in answer.disagreement if not one.preferred] == [advice] * (use == "set aside")


@pytest.mark.full
def test_a_sure_answer_outlives_what_the_model_adds_to_it(load):
    steerer = load(lambda _: {"Ada Obi, a Cambridge graduate, founded Acme.": 12}, **REAL)
    answer = steerer.answer("Who founded Acme?", ["Acme was founded in Leeds by Ada Obi."], grounded=True)
    assert (answer.text, answer.abstained) == ("Ada Obi", False) and "Cambridge" in answer.draft


def test_the_model_does_not_read_a_sentence_that_only_names_the_version(load):
    prompts = [
        load().compare(before + LEAVE, [leave(25, version="7.1")], [1]).prompt
        for before in ("I am on 7.1. ", "I use Acme 7.1. ")
    ]
    assert ["7.1" in prompt for prompt in prompts] == [False, True]
