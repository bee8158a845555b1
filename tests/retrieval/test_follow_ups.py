import pytest

from retrieval.follow_ups import FollowUp

HISTORY = [("Who runs Acme?", "Ada Obi."), ("Where does she live?", "Leeds.")]


def test_a_follow_up_is_searched_for_with_the_conversation():
    (query,) = FollowUp("How old is she?", HISTORY).queries()
    assert all(words in query for words in ("Acme", "Leeds", "How old"))
    assert [turn.question for turn in FollowUp("How old is she?", HISTORY).followed()] == [q for q, _ in HISTORY[::-1]]


@pytest.mark.parametrize(
    "question", ["What does the Lyon plant make?", "里昂工厂生产什么产品？", "Which parts cost above $5?"]
)
def test_a_question_with_its_own_subject_stands_alone(question):
    assert FollowUp(question, HISTORY).with_a_subject().queries()[0] == question


@pytest.mark.parametrize(
    "question",
    [
        *("Tell me more", "why?", "WHY IS THAT", "Could you explain that in more detail, please?", "Are you sure?"),
        *("Go on…", "I don't understand.", "?", "为什么？", "请再详细说说", "もっと詳しく教えてください", "¿Por qué?"),
    ],
)
def test_a_follow_up_with_no_subject_is_the_question_that_it_follows(question):
    assert FollowUp(question, [*HISTORY, ("How so?", "So.")]).with_a_subject() == FollowUp(HISTORY[1][0], HISTORY[:1])
    assert FollowUp(question, []).with_a_subject().question == question


def test_a_question_that_finds_nothing_stays_on_passages_only_if_it_speaks_of_them():
    passages = ["Ada Obi moved to Leeds after the merger."]
    assert FollowUp("Tell me more about the merger, please", HISTORY).stays_on(passages)
    assert FollowUp("Powiedz mi więcej", HISTORY).stays_on(passages)
    assert not FollowUp("法国首都在哪", HISTORY).stays_on(passages)
    assert not FollowUp("Who painted Guernica?", HISTORY).stays_on(passages)
