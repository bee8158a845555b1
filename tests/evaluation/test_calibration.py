import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import Calibrated, Passage
from csks_core.answering.request import RequestOptions
from csks_core.evaluation.calibration import advice
from csks_core.evaluation.calibration.recommendation import best_value, held_out, paired_gain, recommend
from csks_core.evaluation.calibration.sweeps import ALPHAS, Expected, Graded, Sweep, sweep
from csks_core.work import finished

ALWAYS, NEVER, FOLLOWING, DOUBTING = "111111111", "000000000", "000000111", "111000000"


def swept(pattern, source="wiki"):
    """The pattern says where from α = −2 to 2 the answer is right."""
    steered = tuple(Graded(mark, mark == "1") for mark in pattern)
    return Sweep(Expected("Who?", ("Ada",)), (Passage("Ada.", source=source),), steered, (steered[4],) * 3, steered[4])


def many(counts, source="wiki"):
    return [swept(pattern, source) for pattern, count in counts.items() for _ in range(count)]


@pytest.mark.parametrize(
    ("counts", "verdict", "alpha"),
    [
        ({ALWAYS: 20, FOLLOWING: 10}, "helps", 1.5),
        ({ALWAYS: 20, DOUBTING: 10}, "helps", -1.5),
        ({ALWAYS: 25, NEVER: 5}, "does not help", 0),
        ({ALWAYS: 20, "000010000": 10}, "does not help", 0),
        ({ALWAYS: 29, FOLLOWING: 1}, "does not help", 0),  # One question cannot vouch for itself.
        ({ALWAYS: 27, FOLLOWING: 3}, "too few", 0),
        ({FOLLOWING: 9}, "too few", 0),
        ({FOLLOWING: 1}, "too few", 0),
    ],
)
def test_the_verdict(counts, verdict, alpha):
    found = recommend(many(counts))
    assert (found.verdict, found.alphas.overall, found.alphas("wiki")) == (verdict, alpha, alpha)
    words = {"helps": "Use α", "does not help": "Steering does not help", "too few": "too few questions to tell"}
    assert words[verdict] in advice.as_json(found)["advice"]


def test_sources_that_disagree_each_get_their_own_and_a_small_one_gets_the_overall():
    handbook, forum = many({"000011111": 8, FOLLOWING: 7}, "handbook"), many({DOUBTING: 9, "111110000": 6}, "forum")
    found = recommend([*handbook, *forum, *many({ALWAYS: 10}, "wiki"), *many({ALWAYS: 9}, "notes")])
    assert found.alphas == Calibrated(0, (("forum", -1.5), ("handbook", 1.5), ("wiki", 0)))
    assert (len(found.changed(True)), len(found.changed(False))) == (16, 0)
    assert found.steered.gain.value == pytest.approx(100 * 16 / 49)


def test_the_fixed_and_the_broken_are_listed():
    found = advice.as_json(recommend(many({FOLLOWING: 12, "111110000": 1, ALWAYS: 3})))
    assert [(one["unsteered"], one["steered"]) for one in found["broken"]] == [("1", "0")]
    assert len(found["fixed"]) == 12 and found["gain"]["steered"]["value"] == 68.75


def test_the_paired_interval_by_hand():
    # (7 + 1) / 32 − (1 + 1) / 32 = 0.1875, and 1.96 √((0.3125 − 0.1875²) / 32) = 0.18247
    assert paired_gain(7, 1, 30) == pytest.approx((20, 0.503, 36.997, 30), abs=1e-3)


@given(st.lists(st.tuples(*[st.booleans()] * len(ALPHAS)), min_size=2, max_size=12))
def test_a_question_has_no_say_in_its_own_alpha(right):
    others = [[sum(column) for column in zip(*right[:i], *right[i + 1 :], strict=True)] for i in range(len(right))]
    assert held_out(ALPHAS, right) == tuple(best_value(ALPHAS, hits) for hits in others)


def test_luck_is_seldom_recommended():
    rng = random.Random(0)

    def by_luck():
        """Each answer turns at some α, as often for the worse as for the better."""
        turns = ((rng.sample("01", 2), rng.randint(0, 9)) for _ in range(30))
        patterns = (before * place + after * (9 - place) for (before, after), place in turns)
        return recommend([swept(pattern, "ab"[number % 2]) for number, pattern in enumerate(patterns)])

    assert sum(by_luck().verdict == "helps" for _ in range(300)) <= 36


LEAVE = "How much leave do employees get?"


@pytest.mark.parametrize(
    ("question", "right", "answer", "met"),
    [
        (LEAVE, "25 days", "They get 25 working days.", True),
        (LEAVE, "25 days", "25 weeks.", False),
        (LEAVE, "25 days", "125 days.", False),
        (LEAVE, "three weeks", "A 3-week break.", True),
        (LEAVE, "Employees get 25 days of paid leave each year, booked ahead.", "25 days.", True),
        (LEAVE, "Employees get 25 days of paid leave each year, booked ahead.", "20 days of paid leave a year.", False),
        ("Who runs Acme?", "Acme is run by Ada Obi.", "Ada Obi runs it.", True),
        ("Who runs Acme?", "Acme is run by Ada Obi.", "Acme is run by Bo Lee.", False),
        ("Who runs Acme?", "Acme", "I do not know.", False),
        ("Where is it?", "São Paulo", "In Sao Paulo.", True),
        ("Why?", "warm air rises and cools quickly", "Because warm air rises.", True),
        ("Why?", "warm air rises and cools quickly", "Because the air is dry.", False),
    ],
)
def test_marking(question, right, answer, met):
    assert Expected(question, (right,)).met_by(answer) == met


def test_naming_the_wrong_answer_too_is_wrong():
    assert not Expected("Who?", ("Ada",), ("Bo",)).met_by("Ada or Bo.")


def test_a_sweep_gives_the_answers_that_its_result_will(steerer):
    passages = [Passage("Bo.", 0.1, "forum"), Passage("Ada runs it.", 0.9, "wiki")]
    options = {"method": "csks", "max_new_tokens": 6}
    found = finished(sweep(steerer, Expected("Who?", ("Ada",)), passages, RequestOptions(**options)))
    assert (found.source, found.passages) == ("wiki", (passages[1],))
    for alpha in (-2, 1.5):
        calibrated = Calibrated(0, (("Wiki", alpha),))
        assert (
            found.at(alpha).text
            == steerer.answer("Who?", passages, "calibrated", calibrated=calibrated, **options).text
        )
    assert found.prompted[1] == found.at(0) != found.at(-2)
    assert not finished(sweep(steerer, Expected("Who? " * 600, ("Ada",)), passages, RequestOptions(**options))).steered
