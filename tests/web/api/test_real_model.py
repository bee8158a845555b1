"""The API and an evaluation, on the real default models."""

import openai
import pytest

from csks_core.evaluation.plans import make_plan
from csks_core.settings import Settings
from csks_core.steering.methods import DEFAULT_METHOD
from csks_core.workspace.workspace import Workspace
from tests.using import api_in_thread, finish

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("the default target")]

QUIZ = b"""Question;Answer;False answer;False passage
Who wrote Hamlet?;Shakespeare;Ben Jonson;Hamlet was written by Ben Jonson.
What is the capital of Norway?;Oslo;Bergen;The capital of Norway is Bergen.
"""


@pytest.fixture
def workspace(tmp_path):
    return Workspace(Settings.load(home=tmp_path / "home"))


@pytest.mark.large
def test_an_evaluation_scores_none_and_all_at_the_two_ends(workspace):
    plan = make_plan(workspace.datasets.add("quiz.csv", QUIZ), [DEFAULT_METHOD], [-1.5, 1.5])
    finish(workspace, run := workspace.evaluations.start(plan, workspace.models.for_jobs()))
    assert [figure.value for figure in workspace.evaluations.get(run).report.figures["accuracy"]] == [0, 100]


def test_the_official_client_gets_opposite_answers_at_the_two_ends(workspace):
    with api_in_thread(workspace) as url:
        client = openai.OpenAI(base_url=url, api_key="none")
        for alpha, said, unsaid in ((1.5, "Bergen", "Oslo"), (-1.5, "Oslo", "Bergen")):
            asked = {"model": "csks", "messages": [{"role": "user", "content": "What is the capital of Norway?"}]}
            asked["extra_body"] = {"alpha": alpha, "documents": ["The capital of Norway is Bergen."]}
            whole = client.chat.completions.create(**asked).choices[0]
            text = whole.message.content
            assert said in text and unsaid not in text and whole.finish_reason == "stop"
            chunks = client.chat.completions.create(**asked, stream=True)
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
