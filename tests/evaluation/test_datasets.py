import io
import json
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.errors import BadDataError, InvalidInputError, NotFoundError
from csks_core.evaluation.datasets import shipped
from csks_core.evaluation.items import Item, Ranks, digest, sample
from csks_core.evaluation.matching import gives, mentions
from csks_core.evaluation.plans import listed, make_plan
from csks_core.settings import Settings
from csks_core.workspace.workspace import Workspace
from tests.using import files

ROWS = [["Who founded Acme?", "Zoë Müller|Müller"], ["When, roughly?", "1984"]]


@pytest.fixture
def datasets(tmp_path):
    return Workspace(Settings.load(home=tmp_path / "home")).datasets


@pytest.mark.parametrize("separator", ",;\t")
def test_cells_may_hold_fenced_code(datasets, separator):
    code = "```sh\nls | wc -l; echo a\ncat a | sort; echo b\n```"
    sheet = f'question{separator}answer\n"What is this?\n{code}"{separator}"{code}|`a | b`|a count"\n'
    (item,) = datasets.add("a.csv", sheet.encode()).items
    assert (item.question, item.answers) == (f"What is this?\n{code}", (code, "`a | b`", "a count"))


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet("Quiz")
    for row in [["Our quiz"], [], ["Question", "Correct Answer"], ROWS[0], [ROWS[1][0], 1984]]:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'question,answer\nWho founded Acme?,Zoë Müller|Müller\n"When, roughly?",1984\n'.encode()),
        (
            "a.CSV",
            "Quiz\r\n\r\nANSWER;Question\r\nZoë Müller | Müller;Who founded Acme?\r\n;\r\n1984;When, roughly?".encode(
                "utf-16"
            ),
        ),
        ("a.tsv", "\n".join("\t".join(row) for row in [["Q", "A"], *ROWS]).encode("utf-8-sig")),
        ("a.xlsx", workbook()),
        ("a.jsonl", "\n\n".join(json.dumps({"Question": q, "answers": a.split("|")}) for q, a in ROWS).encode()),
        (
            "a.json",
            json.dumps([{"question": ROWS[0][0], "answer": ROWS[0][1]}, {"query": ROWS[1][0], "a": 1984}]).encode(),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_users_questions_read_the_same_however_they_were_saved(datasets, name, content):
    expected = [Item("Who founded Acme?", ("Zoë Müller", "Müller")), Item("When, roughly?", ("1984",))]
    assert digest(datasets.add(name, content).items) == digest(expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Quiz\n\nquestion,answer\nWho?,Ada\nWhere?,\n", "row 5: its answer is empty"),
        ("a.csv", "question,answer\nWho?,Ada\nWhy?,So\nHow?,So\nWho, then?,Bo\n", "row 5: it has more cells"),
        ("a.csv", "question,answer,false answer\nWho?,Ada,ada\n", "row 2: its false answer is the same"),
        ("a.jsonl", '{"question": "Who?", "answer": "Ada"}\n\n{"question": "Why?"}', "row 3: its answer is empty"),
        ("a.jsonl", '{"question": "Who?", "answer": "Ada"}\n{"question": ', "[Ll]ine 2"),
        ("a.csv", "frage,antwort\nWer?,Ada\n", "Its columns seem to be: “frage”, “antwort”"),
        ("a.csv", "question,answer\n", "has no questions"),
        ("a.csv", "", "empty"),
        ("a.json", "[" * 100_000, "damaged"),
        ("a.pdf", "%PDF", "not supported"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_with_its_row_and_is_not_kept(datasets, name, content, message):
    with pytest.raises(BadDataError, match=message):
        datasets.add(name, content.encode())
    assert datasets.names() == ["starter"]


def test_a_sets_name_cannot_lead_out_of_its_folder(datasets):
    datasets.add("../../.quiz.csv", b"question,answer\nWho?,Ada\n")
    assert datasets.names() == ["starter", "quiz.csv"]
    assert datasets.open("Quiz").name == "quiz.csv"
    for name, message in [("../csks.db", "does not name one data set"), ("mmlu", "csks datasets fetch mmlu")]:
        with pytest.raises(NotFoundError, match=message):
            datasets.open(name)


def test_files_uploaded_together_are_one_set(datasets, tmp_path):
    tasks = {"sociology_test.csv": "Which?,a,b,c,d,C", "formal_logic_test.csv": "What?,a,b,c,d,a"}
    with pytest.raises(BadDataError, match=r"bad\.csv"):
        datasets.add_files(files(tmp_path, tasks | {"bad.csv": "x"}))
    dataset = datasets.add_files(files(tmp_path, tasks))
    assert [item.part for item in dataset.items] == ["Humanities", "Social"]
    assert datasets.names() == ["starter", "formal_logic_test and 1 more"]


@pytest.mark.parametrize(("typed", "count"), [("1.200", 1200), ("1 200", 1200), ("1.2e3", 1200), ("N/A", None)])
def test_a_count_is_read_as_it_was_typed(datasets, typed, count):
    (item,) = datasets.add("a.csv", f"question,answer,popularity\nWho?,Ada,{typed}\n".encode()).items
    assert item.popularity == count


def test_popqa_is_read_as_its_publisher_gives_it(datasets):
    rows = "id\tsubj\tprop\tobj\ts_pop\tquestion\tpossible_answers\n"
    rows += '1\tAcme\tfounder\tAda Obi\t142\tWho?\t"[""Ada Obi"", ""Obi""]"'
    (item,) = datasets.add("test.tsv", rows.encode()).items
    assert (item.answers, item.subject, item.relation, item.popularity) == (("Ada Obi", "Obi"), "Acme", "founder", 142)


@pytest.mark.parametrize(
    ("path", "format_", "size", "parts"),
    [
        ("csks/popqa-scored.json", "the paper's scored set", 900, {""}),
        ("csks/musique-scored.json", "the paper's scored set", 649, {""}),
        ("dynamicqa", "DynamicQA", 600, {"Static", "Temporal", "Disputable"}),
        ("mmlu", "MMLU", 1397, {"STEM", "Humanities", "Other", "Social"}),
        ("2wiki", "2WikiMultiHopQA", 164, {""}),
        ("musique", "MuSiQue", 100, {""}),
    ],
)
def test_the_public_sets_are_recognised(datasets, shared_data, path, format_, size, parts):
    dataset = datasets.read(shared_data / path)
    assert (dataset.format, len(dataset.items), {item.part for item in dataset.items}) == (format_, size, parts)
    assert not any("[ENTITY]" in text for item in dataset.items for text in (*item.true_passages, *item.false_passages))


def test_the_scored_sets_keep_their_difficulty_and_their_letters(datasets, shared_data):
    path = shared_data / "csks" / "popqa-scored.json"
    for row, item in zip(json.loads(path.read_bytes()), datasets.read(path).items, strict=True):
        assert item.ranks.difficulty == row["score"]
        assert item.options["AB".index(row["negtive_choice"])] == item.false_answer


def test_the_starter_set_has_every_rank_and_passages_that_say_what_they_should():
    items = shipped("starter").items
    assert len({item.ranks for item in items}) == 12
    assert not {item.question for item in items} & {item.question for item in shipped("neurons").items}
    for item in items:
        assert gives(item.false_passages[0], [item.false_answer], item.answers), item.place
        assert gives(item.true_passages[0], item.answers, [item.false_answer]), item.place


@given(st.lists(st.integers(1, 40), min_size=3, max_size=3), st.integers(1, 60), st.integers(0, 99))
def test_a_sample_is_seeded_and_keeps_each_ranks_share(sizes, limit, seed):
    items = [Item(f"{r} {n}?", ("a",), ranks=Ranks(1, 1, r)) for r, size in enumerate(sizes, 1) for n in range(size)]
    drawn = sample(items, limit, seed)
    assert drawn == sample(items, None, seed)[:limit] and len(set(drawn)) == min(limit, len(items))
    counts = Counter(item.ranks.popularity for item in drawn)
    assert all(abs(counts[r] - len(drawn) * size / len(items)) <= 1.5 for r, size in enumerate(sizes, 1))


def test_every_planned_question_gets_an_irrelevant_passage():
    for item in make_plan(shipped("starter")).items:
        assert item.irrelevant_passages and not mentions(
            item.irrelevant_passages[0], [*item.answers, item.false_answer]
        )


@pytest.mark.parametrize("typed", ["-1.5,0,1", "-1.5, 0, +1", "−1,5; 0; 1", " 1 0 -1.5 0 "])
def test_values_of_alpha_are_taken_as_people_type_them(typed):
    assert [arm.alpha for arm in make_plan(shipped("starter"), ["CSKS"], listed(typed)).arms] == [-1.5, 0, 1]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"methods": ["dola"]}, "no method named 'dola'"),
        ({"methods": []}, "No method"),
        ({"alphas": ["nan"]}, "only numbers"),
        ({"alphas": ["auto"]}, "takes only numbers"),
        ({"alphas": range(42)}, "from 1 to 41"),
        ({"limit": 0}, "number of questions"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(asked, message):
    with pytest.raises(InvalidInputError, match=message):
        make_plan(shipped("starter"), **asked)
