import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.errors import BadDataError, InvalidInputError
from csks_core.evaluation.datasets import Dataset, shipped
from csks_core.evaluation.items import Item
from csks_core.training.facts import GAP, load_relations, shipped_facts
from csks_core.training.own_facts import own_facts
from csks_core.training.paired import paired_examples
from csks_core.training.plans import Choices, Passages, make_plan
from csks_core.training.recipes import Tools
from csks_core.training.writing import write_question
from csks_core.work import at_once, finished
from csks_core.workspace.answering.samples import SAMPLES

OPTIONS = ("river", "stream", "piano")
QUIZ = Dataset("quiz", "", tuple(Item(f"Who runs depot {n}?", (f"Ada{n}",)) for n in range(30)))
CHOICES = Dataset(
    "mc", "", tuple(Item(f"Flows {n}?", ("river",), options=OPTIONS, needs_options=True) for n in range(25))
)


def recipe(data, **choices):
    return make_plan(Choices("mine", **choices), data, "target", "base").recipe


@given(st.integers(0, 1000))
def test_the_proxies_read_one_prompt_and_differ_only_where_the_passage_and_memory_do(seed):
    examples = paired_examples(shipped_facts(60, seed), seed)
    assert paired_examples(shipped_facts(60, seed), seed) == examples
    for example in examples:
        positive, negative = example.positive, example.negative
        assert positive.prompt == negative.prompt and GAP not in positive.read() + positive.completion
        assert (positive.completion != negative.completion) == (example.kind in ("conflict", "invented"))
        if "Answer with the letter" in positive.prompt.question:
            assert {positive.completion, negative.completion} <= set(positive.prompt.question.splitlines())


def test_no_measured_or_sample_question_is_trained_on():
    questions = {sample.text for sample in SAMPLES.values()} | {item.question for item in shipped("starter").items}
    for path in (Path(__file__).parents[2] / "scripts" / "data").glob("*.tsv"):
        with path.open(encoding="utf-8", newline="") as file:
            questions |= {row["question"] for row in csv.DictReader(file, delimiter="\t") if "question" in row}
    trained = {wording.format(s=s) for r in load_relations() for wording in r.questions for s in r.facts}
    assert len(questions) > 200
    assert not questions & (trained | {fact.question for fact in shipped_facts(4000)})


@pytest.mark.parametrize(("choices", "count", "own"), [({"examples": 400}, 400, 96), ({"with_shipped": False}, 24, 24)])
def test_a_fifth_of_a_users_questions_is_held_out_and_never_read(choices, count, own):
    examples, held_out = recipe(QUIZ, **choices).material([])
    assert (len(examples), len(held_out)) == (count, 6)
    assert sum("depot" in example.positive.prompt.question for example in examples) == own
    assert not [item for item in held_out for example in examples if item.question in example.positive.read()]
    assert all(item.false_answer in item.false_passages[0] for item in held_out)


def test_a_rival_is_of_the_answers_kind_and_takes_its_place_in_the_users_passage():
    dated = Item("When did {it} open?", ("May 1950",), true_passages=("It opened in may 1950.",))
    first, *_, last = own_facts([dated, *QUIZ.items], 0)
    assert first.passage == f"It opened in {GAP}." and all(rival.startswith("May 19") for rival in first.rivals)
    assert last.answer not in last.rivals and all(rival.startswith("Ada") for rival in last.rivals)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Copied: Ada Obi.\nQuestion: Who runs Acme?", ["Who runs Acme?", "Ada Obi"]),
        ("Answer: ada obi Q: Who runs Acme? And why?", ["Who runs Acme?", "ada obi"]),
        ("Copied: Bo\nQuestion: Who runs Acme?", []),
        ("Copied: Ada Obi\nQuestion: Does Ada Obi run Acme?", []),
        ("Ada Obi runs it.", []),
    ],
)
def test_a_written_question_is_kept_only_if_the_passage_gives_its_answer(written, kept):
    assert finished(write_question("Ada Obi runs Acme.", lambda *_: at_once(written), 0)) == kept


def test_in_the_papers_recipe_p_follows_the_least_related_option_and_n_resists_the_most():
    vectors = {"river": [1, 0], "stream": [0.9, 0.1], "piano": [0, 1]}
    tools = Tools(
        lambda system, examples, request, *_: at_once(f"It is {request.rpartition('Answer: ')[2]}. And cut o"),
        lambda texts: np.array([vectors[text] for text in texts]),
    )
    own = recipe(CHOICES, recipe="paper")
    examples, held_out = own.material([finished(own.write(number, tools)) for number in range(own.to_write())])
    positive, negative = examples[0].positive, examples[0].negative
    assert (positive.prompt.passages, positive.completion) == (("It is piano.",), "C. piano\nIt is piano.")
    assert (negative.prompt.passages, negative.completion) == (("It is stream.",), "A. river\nIt is river.")
    assert (len(examples), len(held_out), held_out[0].false_answer) == (20, 5, "piano")
    assert finished(own.write(0, tools._replace(generate=lambda *_: at_once("No idea.")))) == []


@pytest.mark.parametrize(
    ("data", "choices", "message"),
    [
        (Dataset("few", "", QUIZ.items[:19] * 2), {}, "too little data: 19 different"),
        (Passages("the collection a", ["One."]), {}, "too little data: 1 passages"),
        (QUIZ, {"limit": 12}, "limit on questions is 12. .* Raise it"),
        (QUIZ, {"recipe": "paper"}, "has no options"),
        (None, {"recipe": "paper"}, "multiple-choice"),
        (None, {"steps": 0}, "number of steps"),
        (None, {"rank": 10**6}, "Keep it to 256"),
        (None, {"learning_rate": float("nan")}, "learning rate"),
        (None, {"writer_url": "http://127.0.0.1:1"}, "Give both"),
        (Dataset("same", "", tuple(Item(f"Is {n}?", ("yes",)) for n in range(30))), {}, "same answer"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(data, choices, message):
    with pytest.raises(InvalidInputError, match=message):
        recipe(data, **choices).material([])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ecqa.csv", "q_text,q_op1,q_op2,q_op3,q_op4,q_op5,q_ans\nFlows?,a,river,c,d,e,river"),
        ("a.csv", "Question;Choices;Answer\nFlows?;a|river|c|d|e;B"),
        ("a.csv", "question,options,answer\nFlows?,\"['a', 'river', 'c', 'd', 'e']\",River"),
        ("a.csv", "question,choices,answer\nFlows?,A. a B. river C. c D. d E. e,b) river"),
        ("a.csv", "Question,Option 1,Option 2,Option 3,Option 4,Option 5,Correct answer\nFlows?,a,river,c,d,e,river"),
        ("a.csv", "Question,A,B,C,D,E,Answer\nFlows?,a,river,c,d,e,B"),
        ("a.csv", "Question,A,B,C,D,E,F,Answer\nFlows?,a,,river,c,d,e,C. river"),
        ("a.csv", "question,choices,answer\nFlows?,|a|river|c|d|e|,C. river"),
        ("a.jsonl", json.dumps({"question": "Flows?", "choices": ["a", None, "river", *"cde"], "answerKey": "C"})),
        (
            "hub.jsonl",
            json.dumps({"question": "Flows?", "choices": {"text": ["a", "river", *"cde"]}, "answerKey": "B"}),
        ),
    ],
)
def test_multiple_choice_files_are_read_however_they_list_their_options(workspace, name, content):
    (item,) = workspace.datasets.add(name, content.encode()).items
    assert (item.question, item.options, item.answers) == ("Flows?", ("a", "river", *"cde"), ("river",))


def test_four_lettered_columns_may_give_the_answer_as_text(workspace):
    (item,) = workspace.datasets.add("a.csv", b"question,A,B,C,D,answer\nFlows?,w,river,y,z,river").items
    assert item.answers == ("river",)


@pytest.mark.parametrize(
    ("choices", "why"), [("x|river", "neither"), ("x|river||y", "neither"), ("Go|C|Java", "one option's text and")]
)
def test_an_answer_that_is_not_one_option_is_named_by_its_row(workspace, choices, why):
    with pytest.raises(BadDataError, match=f"row 2: its answer “C” is {why}"):
        workspace.datasets.add("a.csv", f"question,choices,answer\nFlows?,{choices},C".encode())


@pytest.mark.parametrize("path", ["csks", "csks/ecqa-positive.csv"])
def test_the_authors_files_are_joined_and_need_no_writer(workspace, shared_data, path):
    own = recipe(workspace.trainings.files([str(shared_data / path)]), recipe="paper")
    examples, held_out = own.material([])
    assert own.to_write() == 0 and len(examples) + len(held_out) > 1050
    job = next(one for one in examples if "typically feel when applying for a job" in one.positive.prompt.question)
    assert job.positive.completion.startswith("D. increased workload\nThe context")
    assert job.negative.completion.startswith("B. anxiety and fear\nWhen applying")
    assert len(job.negative.prompt.passages[0]) > len(job.positive.prompt.passages[0])


def test_commonsenseqa_is_read_as_published(workspace, shared_data):
    items = workspace.datasets.read(shared_data / "commonsenseqa" / "dev_rand_split.jsonl").items
    assert (len(items), items[0].answers, len(items[0].options)) == (300, ("bank",), 5)
