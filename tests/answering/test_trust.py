import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import Passage, TrustCurve
from csks_core.answering import knowledge
from csks_core.answering.trust import most_trusted, parse_alpha
from csks_core.errors import InvalidInputError


@pytest.mark.parametrize(("trust", "alpha"), [(0, -1.5), (0.15, -1.25), (0.5, 0), (0.7, 1), (0.85, 1.25), (1, 1.5)])
def test_the_default_curve(trust, alpha):
    assert TrustCurve()(trust) == alpha


@given(st.dictionaries(st.integers(0, 100), st.integers(-8, 8), min_size=2), st.floats(0, 1))
def test_a_curve_meets_its_points_and_stays_within_them(points, trust):
    curve = TrustCurve(tuple((percent / 100, quarters / 4) for percent, quarters in points.items()))
    assert all(curve(at) == alpha for at, alpha in curve.points)
    assert min(points.values()) / 4 <= curve(trust) <= max(points.values()) / 4


def test_a_curve_is_read_as_a_person_types_it():
    assert TrustCurve.parse([["1", "+2"], ["", None], [" 0,25", "−1,5"]]).points == ((0.25, -1.5), (1, 2))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 1]], "at least two"),
        ([[0, 1], [0, 2]], "two points at trust 0"),
        ([[0, 1], [2, 1]], "from 0"),
        ([[0, 1], [1, ""]], "two numbers"),
        ([[0, 1], [1, "inf"]], "finite"),
    ],
)
def test_a_bad_curve_is_explained(rows, message):
    with pytest.raises(InvalidInputError, match=message):
        TrustCurve.parse(rows)


@pytest.mark.parametrize("trust", [-0.1, 1.1, math.nan, "high", True])
def test_a_trust_is_from_zero_to_one(trust):
    with pytest.raises(InvalidInputError, match="from 0"):
        Passage("text", trust)


@given(st.integers(31, 100))
def test_a_gap_of_exactly_three_tenths_is_kept(percent):
    assert most_trusted([Passage("a", (percent - less) / 100) for less in (0, 30, 31)], range(3)) == [0, 1]


@pytest.mark.parametrize(("typed", "alpha"), [(" AUTO", "auto"), ("−1,5", -1.5), ("+2", 2), (1, 1)])
def test_alpha_is_read_as_a_person_types_it(typed, alpha):
    assert parse_alpha(typed) == alpha


def confidence(question, pieces):
    return knowledge.confidence(question, list(pieces), [math.log(p) for p in pieces.values()])


def test_only_the_telling_words_decide_what_the_target_knows():
    wording = {"The": 0.3, " capital": 0.4, " city": 0.2, " is": 0.5}
    assert confidence("What is the capital?", wording | {" Can": 0.9, "berra": 0.9, ".": 0.1}) == pytest.approx(0.81)
    assert confidence("Who runs Acme?", {"Acme": 0.99, " is": 0.9, " run": 0.9, " by": 0.9, " Jo": 0.02}) < 0.03


def test_neither_a_refusal_nor_a_circle_is_knowledge():
    assert confidence("What is the capital of Oz?", {"The capital of Oz is": 1, " the city of Oz": 1}) == 0
    assert confidence("Who runs Acme?", {"I": 1, " don't": 1, " have": 1, " Data": 1}) == 0


@pytest.mark.parametrize(
    ("remembered", "read", "passage", "expected"),
    [
        ("The capital is Canberra.", "Perth", "The capital is Perth.", True),
        ("The capital is Canberra.", "Canberra, by the lake.", "Canberra lies by the lake.", False),
        ("It has eight.", "8", "It has 8.", False),
        ("It has eight.", "10", "It has 10.", True),
    ],
)
def test_a_conflict_is_two_different_answers(remembered, read, passage, expected):
    assert knowledge.disagree("What is the capital?", remembered, read, [passage]) is expected
