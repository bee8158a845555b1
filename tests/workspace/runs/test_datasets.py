import io
import zipfile

import pytest

from csks_core.errors import InvalidInputError, NameTakenError
from csks_core.workspace.runs.datasets import Build
from tests.using import files

ONE, TWO = b"question,answer\nWho?,Ada\n", b"question,answer\nWho?,Ada\nWhere?,Leeds\n"


def test_a_taken_name_is_refused_numbered_or_replaced_whatever_its_case(workspace):
    datasets = workspace.datasets
    datasets.add("Quiz.csv", ONE)
    with pytest.raises(NameTakenError, match=r"'Quiz\.csv'"):
        datasets.add("quiz.csv", TWO, "refuse")
    assert [datasets.add("quiz.csv", TWO, "rename").name for _ in range(2)] == ["quiz (2).csv", "quiz (3).csv"]
    assert datasets.export("quiz") == ("Quiz.csv", ONE)
    assert datasets.add("QUIZ.csv", TWO).name == "Quiz.csv" and datasets.export("quiz") == ("Quiz.csv", TWO)


def test_a_name_that_a_job_will_write_is_not_free(workspace):
    datasets, models = workspace.datasets, workspace.models.for_jobs()
    questions = datasets.add("quiz.csv", TWO)
    job = datasets.build(questions, Build("made"), models)
    row = b'{"question": "Who?", "answer": "Ada"}'
    for taking in (lambda: datasets.build(questions, Build("Made"), models), lambda: datasets.add("made.jsonl", row)):
        with pytest.raises(InvalidInputError, match=f"Job {job} is making"):
            taking()
    workspace.jobs.cancel(job)
    assert datasets.add("made.jsonl", row, "refuse").name == "made.jsonl"


def test_a_set_of_several_files_is_exported_as_a_zip_and_removed(workspace, tmp_path):
    datasets = workspace.datasets
    name = datasets.add_files(files(tmp_path, {"a.csv": ONE, "b.csv": TWO})).name
    file_name, content = datasets.export(name)
    assert (file_name, zipfile.ZipFile(io.BytesIO(content)).read(f"{name}/b.csv")) == ("a and 1 more.zip", TWO)
    datasets.remove(name)
    assert datasets.names() == ["starter"] and datasets.export("starter")[0] == "starter.csv"
    with pytest.raises(InvalidInputError, match="ships with CSKS"):
        datasets.remove("starter")
