import pytest

from csks_core.verifying.editions import is_later, named_in

DOCUMENTS = [{"version": v} for v in ("0.1", "0.19.2", "2")] + [
    {"date": "2023-05-01"},
    {"year": "2022"},
    {"price": "2"},
]


@pytest.mark.parametrize(
    ("questions", "values"),
    [
        (["I am on 0.19. Is there a timeout?"], ["0.19.2"]),
        (["In v0.19.2?"], ["0.19.2"]),
        (["What about version 2?"], ["2"]),
        (["And 2.x?"], ["2"]),
        (["I am on 0.19.", "Is there a timeout?"], ["0.19.2"]),
        (["I am on 0.19.", "And on 0.1?"], ["0.1"]),
        (["Can 2 users pay $0.19, or 0.1%?"], []),
        (["I am on 0.20."], []),
        (["What was the rate in 2022?"], ["2022"]),
        (["In May 2023?"], ["2023-05-01"]),
        (["In the second quarter of 2023?"], ["2023-05-01"]),
        (["In Q3 2023?"], []),
        (["In 2022?", "Who runs it?"], []),
    ],
)
def test_what_a_question_names(questions, values):
    assert [value for _, value in named_in(questions, DOCUMENTS).matches] == values


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ({"version": "0.9"}, {"version": "v0.19"}),
        ({"version": "1", "date": "2024"}, {"version": "2", "date": "2020"}),
        ({"version": "2", "date": "9 March 2023"}, {"version": "2.0", "date": "2023-11-01"}),
        ({"period": "Q4 2022"}, {"effective_date": "January 2023"}),
    ],
)
def test_which_is_later(earlier, later):
    assert is_later(later, earlier) and not is_later(earlier, later)


@pytest.mark.parametrize("other", [{}, {"date": "2023"}, {"date": "soon"}, {"version": "3"}])
def test_what_cannot_be_ordered_is_not(other):
    assert not is_later({"date": "2023-05-01"}, other) and not is_later(other, {"date": "2023-05-01"})
