import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx2

from csks_core.passages import Passage
from csks_core.workspace.answering.replies import Question, Reply
from csks_core.workspace.corpus.search import Query
from csks_core.workspace.server_link import ServerLink
from retrieval.readers import READERS
from retrieval.sections import Content, Section
from tests.using import CSKS, serving


def use_every_command(csks):
    added = csks("ingest", "docs", "missing.pdf", "--source", "wiki", "--trust", "0.9", "--json", status=1)["documents"]
    assert [(d["name"], d["status"], d["passages"], bool(d["error"])) for d in added] == [
        ("docs/ceo.txt", "added", 1, False),
        ("docs/plant.md", "added", 1, False),
        ("docs/x.bin", "skipped", 0, False),
        ("missing.pdf", "failed", 0, True),
    ]
    (hit,) = csks("search", "plant", "-k", "1", "--mode", "keyword", "--json")["passages"]
    assert (hit["document"], hit["source"], hit["trust"], hit["score"] > 0) == ("docs/plant.md", "wiki", 0.9, True)

    ask = ("ask", "Who runs Acme?", "--max-new-tokens", "8")
    reply = csks(*ask, "--alpha", "-1.5", "--json")
    assert (reply["alpha"], reply["alpha_reason"], len(reply["passages"])) == (-1.5, "α = −1.5 was set by hand.", 2)
    assert all(isinstance(reply[column], str) for column in ("steered", "unsteered", "closed_book"))
    csks("sources", "trust", "wiki", "0.5")
    assert csks(*ask, "--alpha", "source", "--json")["alpha"] == 0
    assert "Steered (α = +1)" in csks(*ask, "--context", "Bo does.", "--sweep", "--follow-up")
    assert len(csks("history", "list", "--json")["history"]) == 3
    assert "finite number" in csks(*ask, "--alpha", "nan", status=1)
    assert "no documents in the collection 'other'" in csks(*ask, "--collection", "other", status=1)

    assert csks("documents", "fields", "ceo.txt", "Version=2", "--json")["documents"][0]["fields"] == {"version": "2"}
    assert csks("documents", "trust", "plant.md", "0.2", "--json")["documents"][0]["trust"] == 0.2
    assert csks("documents", "trust", "plant.md", "--json")["documents"][0]["trust"] == 0.5
    for source in ("forum", "wiki"):
        assert csks("documents", "move", "plant.md", source, "--json")["documents"][0]["source"] == source
    for command in (("search", "Acme"), ask):
        (hit,) = csks(*command, "--where", "version=2", "--json")["passages"]
        assert (hit["document"], hit["fields"]) == ("docs/ceo.txt", {"version": "2"})
    assert csks("reindex", "--json") == {"documents": 2, "passages": 2}
    assert csks("documents", "remove", "ceo.txt", "--json")["documents"][0]["name"] == "docs/ceo.txt"
    assert [hit["document"] for hit in csks("search", "Acme", "--json")["passages"]] == ["docs/plant.md"]


def test_every_command_works_with_no_server(csks):
    use_every_command(csks)


def test_every_command_works_beside_a_server_which_sees_the_changes_at_once(csks, settings):
    with serving(settings, [sys.executable, Path(__file__).parents[2] / "app.py"]) as server:
        use_every_command(csks)
        subprocess.run([*CSKS, "ingest", "docs/ceo.txt"], check=True, env=os.environ)
        assert [hit.text for hit in server.call("search", Query("Ada", mode="keyword"), Passage)] == ["Ada runs Acme."]
        assert "already runs" in csks("serve", "--port", "0", status=1)

        replies = server.call("ask", Question("Who?", 1.0, "Ada."), Reply)
        next(reply for reply in replies if reply.steered.text)
        replies.close()
        assert httpx2.get(f"{server.url}/healthz").status_code == 200

        csks("backup", "backup.zip")
        csks("documents", "remove", "ceo.txt")
        assert csks("restore", "backup.zip", "--replace", "--json")["documents"] == 2
        assert [hit.text for hit in server.call("search", Query("Ada", mode="keyword"), Passage)] == ["Ada runs Acme."]
        assert f"It runs at {server.url}" in csks("doctor")
    assert csks("search", "Ada", "--mode", "keyword", "--json")["passages"][0]["document"] == "ceo.txt"


def test_the_address_of_a_killed_server_is_passed_over(csks, workspace):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ServerLink(f"http://127.0.0.1:{unused.getsockname()[1]}", {}).publish(workspace.settings.home)
        assert csks("ask", "Who?", "--context", "Ada.", "--max-new-tokens", "2", "--json")["alpha"] == 1


def test_remove_refuses_a_name_that_fits_several(csks):
    for source in ("wiki", "forum"):
        csks("ingest", "docs/ceo.txt", "--source", source)
    assert "source forum" in csks("documents", "remove", "ceo.txt", status=1)
    assert len(csks("documents", "list", "--json")["documents"]) == 2
    csks("documents", "remove", "ceo.txt", "--source", "forum")
    assert [document["source"] for document in csks("documents", "list", "--json")["documents"]] == ["wiki"]


def test_trust_without_a_source_is_the_documents_own(csks):
    csks("ingest", "docs/plant.md")
    csks("ingest", "docs/ceo.txt", "--trust", "0.1")
    assert [document["trust"] for document in csks("documents", "list", "--json")["documents"]] == [0.1, 0.7]


def test_a_follow_up_reads_from_where_the_last_question_did(csks):
    def read(*arguments):
        return [hit["text"] for hit in csks("ask", *arguments, "--max-new-tokens", "1", "--json")["passages"]]

    for name, version in (("ceo.txt", 1), ("plant.md", 2)):
        csks("ingest", f"docs/{name}", "--collection", "acme", "--meta", f"version={version}")
    assert read("Acme", "--collection", "acme", "--where", "version=1") == ["Ada runs Acme."]
    assert read("Why?", "--follow-up") == ["Ada runs Acme."]
    assert read("Tell me more", "--follow-up", "--where", "version=2") == ["Acme's plant is in Leeds."]
    assert read("Who?", "--context", "Bo does.") == read("Why?", "--follow-up") == ["Bo does."]
    assert "[version=2]" in csks("search", "plant", "--collection", "acme")


def test_a_folders_code_is_read_on_request_and_a_warning_stays_on_its_document(csks, tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".txt", lambda _: Content([Section("Text.")], ["Page 2 is a scan."]))
    (tmp_path / "docs" / "app.toml").write_text("port = 80")
    for flags, status in (((), "skipped"), (("--include-code",), "added")):
        assert csks("ingest", "docs", *flags, "--json")["documents"][0]["status"] == status
    assert "1 warning" in csks("documents", "list")
    assert "Warning: Page 2 is a scan." in csks("documents", "show", "ceo.txt")


def test_the_curve_is_set_and_reset(csks):
    assert csks("sources", "curve", "1:2", "0:-1", "--json")["curve"][0] == {"trust": 0, "alpha": -1}
    assert len(csks("sources", "curve", "--reset", "--json")["curve"]) == 5


def test_a_document_cannot_command_the_terminal(csks):
    assert "\x1b" not in csks("ask", "Who?", "--context", "Ada \x1b]0;owned\x07", "--max-new-tokens", "1")


def test_serve_explains_a_taken_port_and_an_open_address(csks):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in csks("serve", "--port", str(taken.getsockname()[1]), status=1)
    assert "not a loopback address" in csks("serve", "--host", "0.0.0.0", status=1)
