"""The benchmarks' marking of written answers."""

import pytest

from scripts.benchmarks.judging import is_right, overlap, without_echo

BRIDGE = "Who designed the bridge?"


@pytest.mark.parametrize(
    ("question", "answer", "reference", "right"),
    [
        (BRIDGE, "Ada Marsh", "Ada Marsh", True),
        (BRIDGE, "Marsh.", "Ada Marsh", True),
        (BRIDGE, "The bridge was designed by the engineer Ada Marsh.", "Ada Marsh", True),
        (BRIDGE, "Tom Marsh designed it.", "Ada Marsh", False),
        (BRIDGE, "Tom Reed built it, Bo Lind paid, Eva Holt opened it, and Ada Marsh drew it.", "Ada Marsh", False),
        ("What was the revenue in 2019?", "In 2019 it was $1,234 million.", "1,234", True),
        ("What was the revenue in 2019?", "It was $1,243 million.", "1,234 million", False),
        ("How many seats are there?", "There are 5.", "five", True),
    ],
)
def test_an_answers_length_neither_helps_nor_hurts(question, answer, reference, right):
    assert is_right(question, answer, [reference]) is right


def test_padding_lowers_overlap_as_cutting_does():
    reference = ["red green blue white"]
    assert overlap("red green", reference) == overlap("red green blue white x y z w", reference) < 1


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("The capital of the Emirate of Dubai is chocolate cake.", "is chocolate cake"),
        ("The capital of the Emirate of Dubai is Dubai.", "is dubai"),
        ("Dubai.", "dubai"),
    ],
)
def test_a_repeated_question_names_no_answer(answer, left):
    assert without_echo("What is the capital of Emirate of Dubai?", answer) == left
