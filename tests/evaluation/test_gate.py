from xml.etree import ElementTree

import pytest

from csks_core.errors import BadDataError
from csks_core.evaluation.gate import Checked, Gate, earlier_answers


def answer(right, regressed=False):
    return Checked("<Who>\x00?", "row 1", "Ada", "Bo & \x1b", right, None if right else "gone", "Ada", regressed)


@pytest.mark.parametrize(
    ("answers", "least", "passed", "marks"),
    [
        ([answer(True), answer(False)], 50, True, ["skipped"]),
        ([answer(True), answer(False)], 50.1, False, ["failure"]),
        ([answer(False), answer(False, regressed=True)], None, False, ["skipped", "failure"]),
    ],
)
def test_junit_has_a_failure_exactly_where_the_gate_fails(answers, least, passed, marks):
    gate = Gate(answers, least)
    (suite,) = ElementTree.fromstring(gate.junit("set"))
    assert (gate.passed, [one.tag for one in suite.findall("*/*")]) == (passed, marks)
    assert (suite.get("failures"), suite[0].get("name")) == (str(marks.count("failure")), "<Who>?")


@pytest.mark.parametrize("rows", [[{}], [1], None])
def test_a_baseline_of_another_shape_is_refused(rows):
    with pytest.raises(BadDataError, match="csks test"):
        earlier_answers(rows)
