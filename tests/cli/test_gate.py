import json
from xml.etree import ElementTree

from tests.findings import NEW, OLD, dispute
from tests.using import ask, write


def test_a_settled_finding_and_a_deleted_document_each_turn_the_build_red_with_their_cause(csks, workspace, tmp_path):
    workspace.home.change_settings(relevance_floor=0)
    finding, question = dispute(workspace), "How much leave do staff get?"
    (listed,) = csks("findings", "list", "--json")["findings"]
    assert (listed["kind"], listed["quotes"], listed["trusts"]) == ("disagreement", [OLD, NEW], [0.9, 0.5])
    # A random model says what it says, and something else once its prompt is another.
    said = ask(workspace, question, max_new_tokens=None).steered.text
    write(
        tmp_path, {"set.jsonl": json.dumps({"question": question, "answer": " ".join(said.split()[:6]), "quote": OLD})}
    )
    first = csks("test", "set.jsonl", "--fail-under", "100", "--json")
    assert (first["passed"], first["answers"][0]["answer"]) == (True, said)
    write(tmp_path, {"first.json": json.dumps(first)})

    csks("findings", "settle", str(finding.id), "second")
    assert "overruled by new.txt" in csks("documents", "show", "old.txt")
    assert "the passage was overruled" in csks("test", "set.jsonl", "--baseline", "1", status=1)

    csks("documents", "remove", "old.txt")
    printed = csks("test", "set.jsonl", "--baseline", "first.json", "--junit", "out.xml", status=1)
    assert f"Regression: {question}" in printed and "Before:" in printed
    assert ElementTree.parse(tmp_path / "out.xml").find(".//failure").get("message") == "the passage is gone"
    compared = csks("runs", "diff", "1", "3", "--json")
    assert [one["right"] for one in compared["answers"]] == [[True, False]] and "documents" in compared["differs"]
    assert "right:" in csks("runs", "diff", "1", "3")


def test_a_gate_that_cannot_run_does_not_exit_as_one_that_failed(csks, tmp_path):
    write(tmp_path, {"set.csv": "question,answer\nWho?,Ada\n", "other.json": "[]"})
    for arguments in (
        ["none.csv"],
        ["set.csv", "--collection", "none"],
        ["set.csv", "--baseline", "other.json"],
        ["set.csv", "--fail-under", "101"],
    ):
        assert "Error:" in csks("test", *arguments, status=2)
