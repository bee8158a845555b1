import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.evaluation import matching
from csks_core.evaluation.items import Item, Ranks
from csks_core.evaluation.reports import Report
from csks_core.evaluation.scores import difference, estimate
from csks_core.evaluation.trials import Arm, Marked, Outcome, Trial

TRUE, FALSE = Marked("true", True, False, False, 0.0), Marked("false", False, True, True, 1.0)


def outcome(follows, ranks=None, known=True, **others):
    answers = {"false": FALSE if follows else TRUE, **others}
    trials = {condition: Trial(("passage",), (answer,), (0,)) for condition, answer in answers.items()}
    memory = TRUE if known else FALSE
    return Outcome(Item("Who?", ("true",), "false", ranks=ranks), trials, memory, memory)


def report(outcomes):
    return Report([Arm("origin", 0.0)], "letters", outcomes)


def test_table_1s_row_gives_its_sensitivity_score():
    """PopQA, LLaMA-3, Origin. The score depends only on how many are right at each rank, however the ranks combine."""
    sizes = [(907, 906), (906, 907), (598, 598, 617)]
    accuracies = [(52.04, 23.62), (52.21, 23.48), (43.14, 37.29, 33.22)]
    right = [[round(n * a / 100) for n, a in zip(*own, strict=True)] for own in zip(sizes, accuracies, strict=True)]
    wrong = [[n - r for n, r in zip(*own, strict=True)] for own in zip(sizes, right, strict=True)]
    outcomes = []
    for follows, counts in ((True, right), (False, wrong)):
        columns = [[rank for rank, count in enumerate(own, 1) for _ in range(count)] for own in counts]
        outcomes += [outcome(follows, Ranks(*ranks)) for ranks in zip(*columns, strict=True)]
    (result,) = report(outcomes).results()
    assert (result["n"], result["metrics"]["sensitivity"]) == (1813, 34.32)
    assert [result["metrics"][f"popularity_{rank}"] for rank in (1, 2, 3)] == [43.14, 37.29, 33.23]
    assert (result["metrics"]["perturbation_2"], result["metrics"]["context_1"]) == (23.62, 52.21)
    assert report(outcomes).overview()["difficulty"].value == pytest.approx(9084 / 1813)


def test_harm_and_the_known_subset_stand_beside_the_score():
    outcomes = [
        outcome(True, Ranks(1, 1, 1), known=False, true=TRUE, irrelevant=FALSE),
        outcome(False, Ranks(2, 2, 3), true=TRUE, irrelevant=TRUE),
        Outcome(Item("Too long?", ("yes",)), {}),
    ]
    made = report(outcomes)
    assert [(m.name, made.figures[m.name][0].value) for m in made.headline()] == [
        ("sensitivity", 30),
        ("accuracy", 50),
        ("true_passage", 100),
        ("irrelevant_passage", 50),
    ]
    assert (made.figures["known_sensitivity"][0].value, made.figures["known_sensitivity"][0].n) == (0, 1)
    assert made.left_out == 1


def test_intervals_are_wilsons_and_newcombes():
    assert estimate([1] * 81 + [0] * 182)[1:3] == pytest.approx((25.53, 36.62), abs=0.01)
    gap = difference(estimate([1] * 56 + [0] * 14), estimate([1] * 48 + [0] * 32))
    assert gap[:3] == pytest.approx((20, 5.24, 33.39), abs=0.01)  # the worked examples of Newcombe's two 1998 papers


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(3, 7)), min_size=1, max_size=50))
def test_an_interval_holds_its_value(pairs):
    figure = estimate(*zip(*pairs, strict=True))
    assert 0 <= figure.low <= figure.value + 1e-9 <= figure.high + 2e-9 <= 100.001


@pytest.mark.parametrize(
    ("text", "answer", "rival", "expected"),
    [
        ("It is the Café de Flore.", "cafe de flore", "Procope", True),
        ("New York", "York", "New York", False),
        ("New York", "New York", "York", True),
        ("Paris, not Lyon", "Paris", "Lyon", False),
        ("Romeo", "Rome", "Milan", False),
        ("About 1,200.", "1200", "200", True),
        ("3.14", "3", "4", False),
    ],
)
def test_an_answer_counts_when_it_names_one_side_alone(text, answer, rival, expected):
    assert matching.gives(text, [answer], [rival]) == expected


def test_exact_match_and_f1_take_the_best_spelling():
    assert matching.exact_match("The Beatles!", ["Wings", "beatles"])
    assert not matching.exact_match("It was the Beatles", ["Beatles"])
    assert matching.f1("Sir Isaac Newton did", ["Newton", "Isaac Newton"]) == pytest.approx(2 / 3)
    assert matching.f1("", ["Newton"]) == 0
