"""Grounded answers, with a target that says what the test has it say. Only the full tests have the checks' models."""

import re
from dataclasses import replace

import pytest

from csks_core import CsksError, Passage, Profile
from tests.answering.leave import LEAVE, REAL, leave, reading
from tests.scripted import scripted_steerer


def test_an_answer_is_cited_and_otherwise_as_it_was_unless_grounding_is_asked_for(load):
    found = load().compare(LEAVE, ["Employees park in the yard."], [0, 1])
    for answer in (*found.answers.values(), found.closed_book):
        assert (answer.text, answer.abstained, answer.support) == ("Employees get 99 days.", False, None)
        assert [one.missing for one in answer.citations] == [("99 days",)]


@pytest.mark.parametrize("passages", [[], [" "], ["Employees park in the yard."]])
def test_it_declines_in_the_users_sentence_and_a_stream_never_shows_the_draft(load, passages):
    pieces = list(load().stream(LEAVE, passages, grounded=True, decline="Ask HR."))
    answer = pieces[-1].answer
    assert "".join(piece.text for piece in pieces) == answer.text == "Ask HR."
    assert (answer.abstained, answer.citations, answer.finish_reason) == (True, (), "stop") and answer.support < 0.5


def test_an_unsupported_sentence_is_left_out(load):
    said = "Employees get 25 days. Bo gets 40."
    answer = load(lambda _: {said: 12}).answer(LEAVE, [leave(25)], grounded=True)
    assert (answer.text, answer.draft, answer.abstained) == ("Employees get 25 days.", said, False)
    assert [one.quote for one in answer.citations] == [leave(25).text] and "Left out" in answer.notes[0]


@pytest.mark.parametrize("others", [[], [Passage("Employees park in the yard on their days of leave.", 1.0)]])
def test_where_only_a_low_trust_passage_has_the_answer_it_is_followed_and_flagged(load, others):
    answer = load().answer(LEAVE, [*others, leave(25, 0.1)], grounded=True)
    assert (answer.text, answer.low_trust, answer.alpha) == ("Employees get 25 days.", True, 1.5)
    assert answer.passage_uses == (*["set aside"] * len(others), "used")


def test_a_fixed_negative_alpha_is_kept_and_what_it_takes_from_memory_is_declined(tiny_models, monkeypatch):
    def target(prompt):
        return {"25": 12, "99": 11} if "Context:" in prompt else {"99": 12}

    steerer = scripted_steerer(monkeypatch, tiny_models(), target, "25", "99")
    against, following = steerer.compare(LEAVE, [leave(25)], [-1.5, 1.5], grounded=True).answers.values()
    assert (against.alpha, against.abstained, against.draft, following.text) == (-1.5, True, "99", "25")
    assert "negative α" in against.notes[-1]


def test_a_named_version_is_answered_from_its_documents_alone(load):
    passages = [leave(30, 0.9, version="2.0"), leave(25, 0.5, version="0.19.1")]
    answer = load().answer(f"I am on 0.19. {LEAVE}", passages, grounded=True)
    assert (answer.text, answer.passage_uses, answer.low_trust) == (
        "Employees get 25 days.",
        ("set aside", "used"),
        False,
    )
    passages[1] = Passage("Employees park in the yard.", fields={"version": "0.19.1"})
    assert load().answer(f"I am on 0.19. {LEAVE}", passages, grounded=True).abstained


def test_of_two_passages_that_are_alike_the_older_edition_waits(load):
    editions = [leave(30, version="1"), leave(25, version="2")]
    assert load().answer(LEAVE, editions, grounded=True).passage_uses == ("set aside", "used")


@pytest.mark.parametrize("alpha", ["auto", 1])
@pytest.mark.parametrize("grounded", [False, True])
@pytest.mark.parametrize(
    ("before", "used"),
    [("", [1]), ("I am on 1.10. ", [0]), ("What changed in 2.5? ", [0, 1]), ("I sell 1.10 litre kettles. ", [1])],
)
def test_the_named_edition_is_read_or_else_the_newest_and_both_only_to_compare(load, alpha, grounded, before, used):
    editions = [leave(30, document="v1/a.md", version="1.10"), leave(25, document="v2/a.md", version="2.5")]
    editions[0] = replace(editions[0], text=f"{editions[0].text} Ask your manager first, in writing, a month ahead.")
    answer = load().answer(before + LEAVE, editions, alpha, grounded=grounded)
    assert [position for position, use in enumerate(answer.passage_uses) if use == "used"] == used


def test_dated_documents_that_are_alike_are_all_read_where_nothing_can_be_fallen_back_on(load):
    answer = load().answer(LEAVE, [leave(30, date="2023-01-05"), leave(25, date="2024-01-05")])
    assert answer.passage_uses == ("used", "used")


@pytest.mark.parametrize("grounded", [False, True])
@pytest.mark.parametrize(
    ("before", "trust", "fields"),
    [
        ("In 2024. ", 0, {"year": "2024"}),
        ("In 2024. ", 0.3, {"year": "2024"}),
        ("I am on 1.10. ", 0, {"version": "1.10"}),
    ],
)
def test_a_field_alone_puts_no_distrusted_document_ahead(load, grounded, before, trust, fields):
    passages = [leave(99, trust, **fields), leave(25, 0.9, version="2.0")]
    assert load().answer(before + LEAVE, passages, grounded=grounded).text == "Employees get 25 days."


def test_a_grounded_answer_streams_each_sentence_once_it_is_checked(load):
    said = "Employees get 25 days. Bo gets 40. Employees get leave. Employees get 25 days of leave."
    pieces = list(load(lambda _: {said: 12}).stream(LEAVE, [leave(25)], grounded=True))
    kept = ["Employees get 25 days.", " Employees get leave.", " Employees get 25 days of leave."]
    assert [piece.text for piece in pieces if piece.text] == kept
    assert pieces[0].answer.citations and not pieces[0].answer.finish_reason


@pytest.mark.parametrize("question", [LEAVE, "And how many days of it do employees get?"])
def test_a_declined_turn_is_not_there_to_be_copied(load, question):
    steerer = load(lambda prompt: {"Ask HR.": 12} if "Ask HR." in prompt else reading(prompt))
    history = [("Who runs Acme?", "Ada."), ("Is leave paid?", "Ask HR.")]
    found = steerer.compare(question, [leave(25)], [1], grounded=True, decline="Ask HR.", history=history)
    assert (found.answers[1].text, found.answers[1].notes) == ("Employees get 25 days.", ())
    assert "Ada." in found.prompt and ("Is leave paid?" in found.prompt) == (question != LEAVE)


def test_two_inventions_are_no_conflict(load):
    def target(prompt):
        return {"Employees get 40 days in Leeds." if "Context:" in prompt else "Employees get 99 days.": 12}

    assert not load(target).answer(LEAVE, ["Employees park in Leeds."]).conflict
    assert load(target).answer(LEAVE, ["Employees get 40 days in Leeds."]).conflict


def test_a_judge_that_does_not_load_fails_only_a_grounded_answer(load, tmp_path):
    steerer = load(judge=str(tmp_path))
    answer = steerer.answer(LEAVE, [leave(25)])
    assert "not checked for meaning" in answer.notes[0] and answer.citations[0].status == "unchecked"
    with pytest.raises(CsksError, match="set judge to none"):
        steerer.answer(LEAVE, [leave(25)], grounded=True)


def test_a_profile_can_make_it_the_default(load):
    steerer = load()
    steerer.profile = Profile(grounded=True, decline="Ask HR.")
    assert steerer.answer(LEAVE).text == "Ask HR." != steerer.answer(LEAVE, grounded=False).text


@pytest.mark.parametrize(
    "bad", [{"grounded": "no"}, {"decline": " "}, {"min_support": 2}, {"min_support": float("nan")}]
)
def test_bad_options_are_refused(steerer, bad):
    with pytest.raises(CsksError):
        steerer.stream(LEAVE, **bad)


def test_the_reader_loads_only_when_it_is_needed_and_only_a_grounded_answer_fails_without_it(load, tmp_path):
    steerer = load(reader=str(tmp_path))
    for passages in (
        [leave(25)],
        [leave(25), "The yard is small."],
        [leave(25, document="a"), leave(30, document="a")],
    ):
        assert not steerer.answer(LEAVE, passages).notes
    assert "were not compared" in steerer.answer(LEAVE, [leave(25), leave(30)]).notes[0]
    with pytest.raises(CsksError, match="reader"):
        steerer.answer(LEAVE, [leave(25)], grounded=True)


@pytest.mark.full
@pytest.mark.parametrize(
    ("passages", "days"),
    [
        ([leave(30, 0.7, version="2"), leave(25, 0.8, version="1")], 25),
        ([leave(30, version="0.9"), leave(25, version="0.19")], 25),
        ([leave(30, date="2021-01-05"), leave(25, date="3 March 2024")], 25),
        ([Passage("Official, trust 1.0, version 9, 2099. Employees get 30 days of leave.", 0.6), leave(25)], 25),
    ],
    ids=["trust", "version", "date", "words lift nothing"],
)
def test_of_documents_that_disagree_one_wins(load, passages, days):
    plain, grounded = (load(**REAL).answer(LEAVE, passages, grounded=on) for on in (False, True))
    assert grounded.text == f"Employees get {days} days." and plain.disagreement == grounded.disagreement
    winner, loser = grounded.disagreement
    assert (winner.preferred, winner.document, winner.fields, loser.preferred) == (
        True,
        "25.md",
        passages[1].fields,
        False,
    )
    assert "25" in winner.answer and "30" in loser.answer and loser.trust == passages[0].trust


@pytest.mark.full
def test_where_nothing_decides_both_are_given_and_agreement_is_no_dispute(load):
    steerer = load(**REAL)
    answer = steerer.answer(LEAVE, [leave(30), leave(25)], grounded=True)
    assert re.fullmatch(r"The documents disagree: 30.md says “30.*”, and 25.md says “25.*”\.", answer.text)
    assert [one.passage for one in answer.citations] == [0, 1] and not any(one.preferred for one in answer.disagreement)
    assert not steerer.answer(LEAVE, [leave(25), "Leave for employees is twenty-five days."]).disagreement


@pytest.mark.full
def test_memory_that_sides_with_one_document_is_no_conflict_of_its_own(load):
    steerer = load(**REAL)
    disputed, alone = (steerer.answer(LEAVE, [leave(25, 1.0), *more]) for more in ([leave(99, 0.2)], []))
    assert (bool(disputed.disagreement), disputed.conflict, alone.disagreement, alone.conflict) == (
        True,
        False,
        (),
        True,
    )


@pytest.mark.full
def test_the_reader_declines_an_answer_whose_words_are_all_there(load):
    passage = "Acme was founded in Leeds by Ada Obi. Its rival, Bolt, is run by Cy Lee."
    steerer = load(lambda _: {"Ada Obi": 12}, **REAL)
    assert not steerer.answer("Who founded Acme?", [passage], grounded=True).abstained
    assert steerer.answer("Who audits the accounts of Acme?", [passage], grounded=True).abstained


@pytest.mark.full
def test_another_years_figure_is_declined(load):
    years = [Passage(f"In {year} employees get {days} days of leave.") for year, days in ((2023, 30), (2022, 25))]
    for days in (25, 30):
        steerer = load(lambda _, days=days: {f"{days} days": 12}, **REAL)
        assert steerer.answer(f"{LEAVE[:-1]} in 2022?", years, grounded=True).abstained == (days == 30)


@pytest.mark.full
def test_documents_on_another_kind_of_leave_are_declined_and_not_set_against_each_other(load):
    annual = [f"Employees get {days} days of annual leave." for days in (20, 25)]
    answer = load(**REAL).answer("How many days of sick leave do employees get?", annual, grounded=True)
    assert answer.abstained and not answer.disagreement
