import csv
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from sqlalchemy import update

from csks_core import Answer
from csks_core.passages import Passage
from csks_core.settings import Settings
from csks_core.verifying.findings import Claim
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question, Reply
from storage.tables import QuestionRow

ASKED = {"messages": [{"role": "user", "content": "Who runs Acme?"}], "documents": ["Ada runs Acme."], "max_tokens": 6}


def logged(workspace, question, steered="Ada", unsteered="Ada", found=True, abstained=False, **more):
    passages = (Passage("Ada runs Acme.", 0.9, "handbook", document="rules.md"),)
    read = {"passages": passages, "passage_uses": ("used" if found else "not relevant",), "read": (None,)}
    answer = Answer(steered, (), "stop", float(found), abstained=abstained, **read, **more)
    reply = Reply(Question(question), "finished", steered=answer, unsteered=Answer(unsteered, (), "stop"))
    return workspace.history_of(OWNER).log(reply)


def test_chat_completions_are_logged_only_when_that_is_set_and_only_for_so_long(api, workspace):
    plain = api.post("/chat/completions", json=ASKED).json()
    assert plain["history_id"] is None and workspace.history_of(OWNER).find() == []
    for compare in (False, True):
        workspace.api_log.configure(True, 7, compare)
        reply = api.post("/chat/completions", json=ASKED).json()
        entry = api.get(f"/history/{reply['history_id']}").json()
        assert (
            entry["steered"] == reply["choices"][0]["message"]["content"] == plain["choices"][0]["message"]["content"]
        )
        assert (entry["via"], bool(entry["unsteered"]), entry["citations"]) == ("chat", compare, reply["citations"])
    assert '"history_id": 3' in api.post("/chat/completions", json=ASKED | {"stream": True}).text
    assert Settings.load(home=workspace.home.folder).log_api_days == 7

    asked = logged(workspace, "In the page")
    with workspace.home.database.writing() as session:
        for age, ids in ((8, [1, asked]), (6, [2])):
            then = datetime.now(UTC) - timedelta(age)
            session.execute(update(QuestionRow).where(QuestionRow.id.in_(ids)).values(asked_at=then))
    workspace.api_log.configure(False, 7, True)
    assert [entry.id for entry in workspace.history_of(OWNER).find()] == [asked, 3, 2]


def test_entries_are_filtered_paged_marked_counted_and_made_a_set(api, workspace):
    claims = tuple(Claim(answer=name, document=f"{name}.md", source="wiki", trust=0.7) for name in ("a", "b"))
    logged(workspace, "Who runs Acme?", unsteered="Bo", conflict=True)
    logged(workspace, "Who leads Acme?", steered="Cy", unsteered="cy.", disagreement=claims)
    logged(workspace, "Where is the pier?", found=False)
    logged(workspace, "WHERE is the pier?", found=False, abstained=True)
    logged(workspace, "Who owns Acme?", conflict=True)

    def ids(**filters):
        return [entry["id"] for entry in api.get("/history", params=filters).json()["history"]]

    flags = {"changed": [1], "found_nothing": [4, 3], "abstained": [4], "conflict": [5, 1], "disagreement": [2]}
    assert {flag: ids(flag=flag) for flag in flags} == flags and ids(flag=["conflict", "changed"]) == [1]
    assert (ids(words="acme who", collection=" Default"), ids(via="chat"), ids(user="ada")) == ([5, 2, 1], [], [])
    ahead = (datetime.now(UTC) + timedelta(hours=3)).strftime("%Y-%m-%dT%H:%M:%S")
    assert (ids(since=ahead), len(ids(since=f"{ahead}+05:00")), ids(until="2020-01-01")) == ([], 5, [])
    pages = [api.get("/history", params={"limit": 2}).json()]
    while pages[-1]["next"]:
        pages.append(api.get("/history", params={"limit": 2, "before": pages[-1]["next"]}).json())
    assert [[entry["id"] for entry in page["history"]] for page in pages] == [[5, 4], [3, 2], [1]]

    assert "No mark gives" in api.post("/history/dataset").json()["error"]["message"]
    marks = {1: {"wrong": False}, 2: {"right_answer": "Ada|Lovelace"}, 3: {"wrong": True}, 5: {"right_answer": "ada"}}
    wrong = [api.post(f"/history/{id_}/feedback", json=mark).json()["wrong"] for id_, mark in marks.items()]
    assert wrong == [False, True, True, False] and ids(flag="wrong") == [3, 2]
    seen = api.get("/history/overview", params={"days": 1}).json()
    assert [seen["counts"][name] for name in ("all", "compared", "changed", "marked", "wrong")] == [5, 3, 1, 4, 2]
    assert [(one["question"].lower(), one["times"]) for one in seen["unanswered"]] == [("where is the pier?", 2)]
    disputed = [(one["document"], one["with_memory"], one["with_documents"]) for one in seen["disputed"]]
    assert disputed == [("rules.md", 2, 0), ("a.md", 0, 1), ("b.md", 0, 1)]

    items = workspace.datasets.open(api.post("/history/dataset").json()["name"]).items
    assert [item.answers for item in items] == [("ada",), ("Ada", "Lovelace"), ("Ada",)]
    assert (items[0].true_passages, items[0].source) == (("Ada runs Acme.",), "handbook")
    rows = list(csv.DictReader(workspace.history_of(OWNER).csv_lines(flags=["disagreement"])))
    assert [(row["wrong"], len(row["disagreement"].splitlines())) for row in rows] == [("True", 2)]
    assert not api.post("/history/3/feedback", json={}).json()["wrong"] and ids(flag="marked") == [5, 2, 1]
    assert (api.delete("/history/3").status_code, api.get("/history/3").status_code) == (204, 404)


def test_a_question_that_is_marked_as_having_no_answer_has_none_in_the_set(api, workspace):
    declined, guessed = logged(workspace, "Why?", "No idea.", abstained=True), logged(workspace, "When?")
    marks = {declined: {"wrong": False}, guessed: {"right_answer": "No answer"}}
    assert [api.post(f"/history/{id_}/feedback", json=mark).json()["wrong"] for id_, mark in marks.items()] == [0, 1]
    assert [item.answers for item in workspace.datasets.add_marked(workspace.history_of(OWNER).marked()).items] == [
        (),
        (),
    ]


def test_what_is_no_filter_or_no_mark_is_refused(api, workspace):
    logged(workspace, "Who?")
    for query in ("flag=odd", "limit=0", "since=0001-01-01T00:00:00%2B05:00", "since=soon", "page=2"):
        assert api.get(f"/history?{query}").json()["error"]["param"].startswith(query.partition("=")[0])
    for mark in ({"wrong": True, "better": "steered"}, {"right_answer": "a" * 10_001}, {"better": "mine"}):
        assert api.post("/history/1/feedback", json=mark).status_code == 400


@pytest.mark.embedded
def test_entries_from_before_the_filters_are_described_as_new_ones_are(workspace):
    logged(workspace, "Who?", unsteered="Bo", conflict=True)
    workspace.history_of(OWNER).mark(logged(workspace, "Where?", found=False), None, "Leeds")
    workspace.history_of(OWNER).mark(logged(workspace, "When?"), "steered")
    migration = import_module("storage.migrations.versions.0006_teams_and_monitoring")
    with workspace.home.database.reading() as session:
        for row in session.query(QuestionRow).all():
            steered = row.reply["steered"]
            cited = [{"hit": steered["passages"][0], "use": steered["passage_uses"][0]}]
            row.reply = row.reply | {"passages": cited, "conflict": steered["conflict"]}  # as format 1 had them
            described = migration._described(row)
            assert described == {name: getattr(row, name.replace("row", "id")) for name in described}
